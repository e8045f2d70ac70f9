"""The built-ins' options, Python integers at the edge of a dtype, and refusals."""

import math
import operator

import numpy as np
import pytest

import lanewise as lw

BYTES = np.array([-128, -1, 0, 9, 127], np.int8)


def test_alpha_and_value_scale_the_right_operand():
    a, b = np.array([1, 2], np.int32), np.array([100, -100], np.int8)
    assert lw.add(a, b, alpha=1000).tolist() == [100_001, -99_998]
    assert lw.sub(a, b, alpha=0.5).tolist() == [-49, 52]
    assert lw.addcmul(a, b, b, value=-2).tolist() == [-19_999, -19_998]
    assert lw.addcdiv(a, b, 7, value=2, rounding_mode="floor").tolist() == [29, -28]
    assert lw.addcdiv(a * 0.5, b, 7, rounding_mode="trunc").tolist() == [14.5, -13]


def test_an_alpha_of_one_is_not_multiplied_in():
    infinite = np.array([complex(math.inf, 5)])
    assert lw.add(infinite, infinite, alpha=1).tolist() == [complex(math.inf, 10)]
    assert lw.add(np.array([True]), np.array([True]), alpha=1).dtype == bool


def test_lerp_is_exact_at_its_ends():
    start, end = np.float32([1e30, 0.1]), np.float32([1e-30, 0.7])
    assert lw.lerp(start, end, 0.0).tolist() == start.tolist()
    assert lw.lerp(start, end, 1.0).tolist() == end.tolist()
    assert lw.lerp(np.float32(2), 10, 0.25) == 4


@pytest.mark.parametrize("number", [128, -129, 2**63, 2**70, -(2**70)])
def test_an_integer_that_does_not_fit_is_refused_before_anything_is_written(library, number):
    x, out = library.array(BYTES), library.array(BYTES)
    lw.add(x, 0, out=out)
    with pytest.raises(OverflowError, match="does not fit in int8"):
        lw.add(x, number, out=out)
    with pytest.raises(OverflowError, match="does not fit in int8"):
        lw.kernel(lambda x: x * number)(x, out=out)
    if abs(number) < 2**63:
        with pytest.raises(OverflowError, match="does not fit in int8"):
            lw.kernel(lambda x, n: x + (n if x > 0 else 1))(x, number, out=out)
    assert library.numpy(out).tolist() == BYTES.tolist()


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_take_integers_by_value(name):
    unsigned = np.array([0, 5, 2**63, 2**64 - 1], np.uint64)
    for x in (BYTES, unsigned, np.array([-(2**63), 2**63 - 1])):
        for number in (9, -1, 128, -129, 2**63, 2**64 - 1, 2**64, -(2**80)):
            compare = getattr(operator, name)
            assert getattr(lw, name)(x, number).tolist() == [compare(v, number) for v in x.tolist()]
            assert getattr(lw, name)(number, x).tolist() == [compare(number, v) for v in x.tolist()]
    signed = np.array([-1, 5, 2**63 - 1, -1])
    assert getattr(lw, name)(signed, unsigned).tolist() == compare(signed, unsigned).tolist()


def test_true_division_and_clamps_take_integers_by_value():
    assert lw.div(BYTES, 1000).tolist() == [v / 1000 for v in BYTES.tolist()]
    assert lw.clamp(BYTES, -(2**70), 2**70).tolist() == BYTES.tolist()
    assert lw.clamp(BYTES.view(np.uint8), min=-5, max=130).tolist() == [128, 130, 0, 9, 127]
    with pytest.raises(OverflowError):
        lw.clamp(BYTES, min=700)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: lw.neg(np.array([True])), TypeError, "neg takes integer, floating and complex"),
        (lambda: lw.sub(np.array([True]), True), TypeError, "sub takes"),
        (lambda: lw.bitwise_not(np.ones(1)), TypeError, "takes bool and integer dtypes"),
        (lambda: lw.floor(np.array([1j])), TypeError, "floor takes"),
        (lambda: lw.lt(np.array([1j]), 1), TypeError, "lt takes"),
        (lambda: lw.lgamma(np.array([1j])), TypeError, "lgamma takes"),
        (lambda: lw.addcdiv(BYTES, BYTES, BYTES), TypeError, "rounding_mode"),
        (lambda: lw.div(BYTES, 2, rounding_mode="up"), ValueError, "'trunc' or 'floor'"),
        (lambda: lw.clamp(BYTES), ValueError, "`min`, `max` or both"),
        (lambda: lw.polygamma(21, BYTES), ValueError, "from 0 to 20"),
        (lambda: lw.polygamma(1.5, BYTES), TypeError, "an integer"),
        (lambda: lw.cast(BYTES, "float128"), TypeError, "one of the dtypes"),
    ],
)
def test_refusals_name_the_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
