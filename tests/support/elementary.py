"""Checks a real built-in against MPFR, signs of zero, infinities and NaNs included."""

import math

import numpy as np
import pytest

import lanewise as lw

gmpy2 = pytest.importorskip("gmpy2")


def is_right(result, exact, bound, info):
    """Whether a result is within the bound, with the sign, infinity or NaN that it should have."""
    if gmpy2.is_nan(exact):
        return math.isnan(result)
    if math.isnan(result) or gmpy2.is_signed(exact) != np.signbit(result):
        return False
    if abs(exact) >= gmpy2.exp2(info.maxexp):
        return math.isinf(result)
    if exact == 0:
        return result == 0
    size = gmpy2.exp2(info.maxexp) if math.isinf(result) else abs(result)
    ulp = gmpy2.exp2(max(gmpy2.get_exp(exact) - 1, info.minexp) - info.nmant)
    return abs(size - abs(exact)) < bound * ulp


def assert_accurate(name, *arguments, oracle=None, bound=1, kernel=None):
    """The kernel and the oracle are our function and MPFR's of this name, unless they are given."""
    results = (kernel or getattr(lw, name))(*arguments)
    assert results.dtype == arguments[0].dtype
    info, oracle = np.finfo(results.dtype), oracle or getattr(gmpy2, name)
    rows = zip(results.tolist(), *(argument.tolist() for argument in arguments), strict=True)
    with gmpy2.context(precision=160):
        wrong = [
            (inputs, result)
            for result, *inputs in rows
            if not is_right(result, gmpy2.mpfr(oracle(*map(gmpy2.mpfr, inputs))), bound, info)
        ]
    assert not wrong
