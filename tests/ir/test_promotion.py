"""The dtype of a result is the one that the operands' own library gives."""

import itertools
import operator

import numpy as np
import pytest

from lanewise.ir.dtypes import BY_NAME, FLOAT32, find_dtype
from lanewise.ir.promotion import NUMPY, Strength, Typed, jax_rules, torch_rules
from tests.support.libraries import DTYPE_NAMES, LIBRARIES, numpy_dtype

NUMBERS = (True, 1, 1.0, 1j)

pytestmark = pytest.mark.filterwarnings("ignore")


def weak(number):
    return Typed(find_dtype(type(number)), Strength.WEAK)


def ours(rules, operands, dividing=False):
    try:
        typed = rules.floating(operands, dividing=True) if dividing else rules.promote(operands)
    except TypeError:
        return None
    return typed.dtype if typed.strength else rules.default(typed.dtype)


@pytest.mark.parametrize("function", [operator.mul, operator.truediv])
def test_numpy(function):
    arrays = [(np.ones(1, numpy_dtype(x)), Typed(BY_NAME[x], Strength.STRONG)) for x in DTYPE_NAMES]
    for (a, x), (b, y) in itertools.product(arrays, [*arrays, *((n, weak(n)) for n in NUMBERS)]):
        # ml_dtypes widens bfloat16 beside a Python number, which for us is always weak.
        keeps = x.dtype == "bfloat16" and type(b) in (int, float)
        expected = "bfloat16" if keeps else function(a, b).dtype.name
        if x.dtype == "bfloat16" and type(b) is complex:
            expected = "complex64"
        assert ours(NUMPY, [x, y], function is operator.truediv) == expected, (x, y)


def test_numpy_floating_functions_of_integers():
    names = [name for name in DTYPE_NAMES if "complex" not in name and name != "bfloat16"]
    for a, b in itertools.product(names, repeat=2):
        operands = [Typed(BY_NAME[name], Strength.STRONG) for name in (a, b)]
        assert NUMPY.floating(operands).dtype == np.hypot(np.ones(1, a), np.ones(1, b)).dtype


def test_pytorch():
    torch = pytest.importorskip("torch")
    tensors = [
        (LIBRARIES["torch"].array(np.ones(shape), name), Typed(BY_NAME[name], strength))
        for name in DTYPE_NAMES
        for shape, strength in (((1,), Strength.STRONG), ((), Strength.ZERO_D))
    ]
    for (a, x), (b, y) in itertools.product(tensors, [*tensors, *((n, weak(n)) for n in NUMBERS)]):
        try:
            expected = find_dtype(torch.result_type(a, b))
        except RuntimeError:
            expected = None
        assert ours(torch_rules(FLOAT32), [x, y]) is expected, (x, y)


@pytest.mark.parametrize("x64", [False, True])
def test_jax(x64):
    jax = pytest.importorskip("jax")
    rules = jax_rules(x64)
    names = [name for name in DTYPE_NAMES if rules.available(BY_NAME[name]) == name]
    arrays = [(np.ones(1, numpy_dtype(x)), Typed(BY_NAME[x], Strength.STRONG)) for x in names]
    with jax.enable_x64(x64):
        for (a, x), (b, y) in itertools.product(
            arrays, [*arrays, *((n, weak(n)) for n in NUMBERS)]
        ):
            assert ours(rules, [x, y]) == jax.numpy.result_type(a, b), (x, y)
            quotient = jax.eval_shape(jax.numpy.true_divide, a, b)
            assert ours(rules, [x, y], dividing=True) == quotient.dtype, (x, y)
