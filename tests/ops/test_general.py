"""The further elementary functions, and the tests and repairs of values."""

import cmath
import math

import jax
import mpmath
import numpy as np
import pytest
import torch

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.spellings import assert_like_python, assert_like_torch, every_pair

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INF, NAN = math.inf, math.nan
EDGES = np.array([-INF, -2.5, -1, 0.0, 1e-9, 1, 1 + 1e-6, 1 + 1e-10, 3, 1e30, INF, NAN])
FINITE = np.array([-2.5, -1, 0, 0.5, 1, 3])


def in_numpy(a, b):
    tests = np.isclose(a, b), np.isclose(a, b, 0.5, 0, True), np.isposinf(a), np.isneginf(a)
    repaired = np.nan_to_num(a), np.nan_to_num(a, True, 1, posinf=2, neginf=3)
    chosen = np.fmax(a, b), np.fmin(a, b), np.heaviside(a, b), np.positive(a)
    return *tests, *repaired, *chosen, np.isreal(a), *np.divmod(a, b)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_numpys_spellings(library, dtype):
    a, b = every_pair((FINITE if "int" in dtype else EDGES).astype(dtype))
    if "int" in dtype and library.name.startswith("torch"):
        pytest.skip("PyTorch promotes integers to other floats")
    results = lw.kernel(in_numpy)(library.array(a), library.array(b))
    for actual, expected in zip(results, in_numpy(a, b), strict=True):
        assert_same_bits(library.numpy(actual), expected)


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (lambda a, b: torch.fmax(a, b), EDGES),
        (lambda a, b: torch.fmin(a, b), EDGES),
        (lambda a, b: torch.nan_to_num(a, posinf=4.0) - torch.nan_to_num(b, 2.0, 0, 0), EDGES),
        (lambda a, b: torch.rsub(a, b, alpha=3) + torch.sgn(a) + torch.positive(b), FINITE),
        (lambda a, b: torch.masked_fill(torch.clone(a), b > 0, 7) * b, FINITE),
        (lambda a, b: torch.logit(a / 2, 0.125) + torch.special.logit(b / 8 + 0.5), FINITE),
        (lambda a, b: torch.logaddexp2(a, b) + torch.sinc(a) + torch.frac(b), FINITE),
        (lambda a, b: torch.ldexp(a, b) + torch.float_power(a + 3, b), FINITE),
    ],
)
def test_pytorchs_spellings_have_its_values_and_gradients(function, values):
    assert_like_torch(function, *every_pair(values))


def test_pytorchs_step_and_closeness():
    def function(a, b):
        return torch.heaviside(a, b) + torch.isclose(a, b, atol=0.5, equal_nan=True)

    assert_like_torch(function, *every_pair(EDGES), gradients=False)
    assert_like_torch(function, *every_pair(FINITE), dtype="int32", gradients=False)


def test_pythons_closeness_is_symmetric(library):
    def function(a, b):
        return math.isclose(a, b), math.isclose(a, b, rel_tol=0.7), cmath.isclose(a, b, abs_tol=1)

    assert_like_python(library, function, *every_pair(EDGES))
    with pytest.raises(ValueError, match="non-negative"):
        lw.kernel(lambda x, tolerance: math.isclose(x, 1, abs_tol=tolerance))(EDGES, -1.0)


def test_integers_are_taken_by_value():
    assert lw.isclose(np.uint8([1, 200]), 300, atol=100).tolist() == [False, True]
    x = np.int8([0, 1])
    assert_same_bits(lw.kernel(lambda x: np.sinc(x))(x), np.array([1.0, 0.0]))


def test_float_power_widens_except_under_jax():
    x = np.float32([0.1, 3e38])
    assert_same_bits(lw.float_power(x, 2), x.astype(float) ** 2)
    assert lw.float_power(np.int8([2]), np.int8([-3])).tolist() == [0.125]
    assert lw.float_power(np.complex64([1j]), x[:1]).dtype == np.complex128
    with jax.enable_x64():
        assert lw.float_power(jax.numpy.asarray(x), 2).dtype == np.float32


def test_nan_to_num_takes_parts_and_catches_an_overflow_of_a_half_type():
    z = np.array([complex(NAN, -INF), 1 + 2j], np.complex64)
    assert_same_bits(lw.nan_to_num(z), np.nan_to_num(z))
    x = np.float16([300, 2, -300])
    squared = lw.kernel(lambda x: lw.nan_to_num(x * abs(x)))
    assert_same_bits(squared(x), np.nan_to_num(x * abs(x)))
    with pytest.raises(lw.KernelError, match="copy=False"):
        lw.kernel(lambda x: np.nan_to_num(x, copy=False))(x)


def test_sgn_of_complex_numbers_of_any_size():
    z = np.array([0, 3 + 4j, -(3 + 4j) * 2.0**1021, (3 - 4j) * 2.0**-1074, -2j])
    np.testing.assert_allclose(lw.sgn(z), [0, 0.6 + 0.8j, -0.6 - 0.8j, 0.6 - 0.8j, -1j], rtol=3e-16)


cbrt = lw.kernel(lambda x: np.cbrt(x))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values(dtype):
    whole = np.arange(-255.0, 256)
    for function, inputs, expected in (
        (cbrt, [[-INF, -0.0, 0, INF, NAN, 2.0**-147]], [-INF, -0.0, 0, INF, NAN, 2.0**-49]),
        (cbrt, [whole**3], whole),
        (lw.sinc, [[-0.0, 1e-40, 1, -2, 3, 1e30, INF, NAN]], [1, 1, 0, 0, 0, 0, NAN, NAN]),
        (lw.logit, [[-1, -0.0, 0, 0.5, 1, 2, INF, NAN]], [NAN, -INF, -INF, 0, INF, NAN, NAN, NAN]),
        (lw.logaddexp2, [[3, INF, -INF, INF], [3, INF, -INF, -INF]], [4, INF, -INF, INF]),
        (lw.logaddexp2, [[-INF, 1, NAN, 1, NAN], [2, INF, 1, NAN, INF]], [2, INF, NAN, NAN, NAN]),
    ):
        assert_same_bits(function(*np.array(inputs, dtype)), np.array(expected, dtype))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_special_values(dtype):
    parts = [-INF, -1.0, -0.0, 0.0, 1.0, INF, NAN]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    tolerance = {"rtol": 4 * np.finfo(dtype).eps}
    for function, base in ((lw.log2, 2), (lw.log10, 10)):
        actual, expected = function(z), np.log(z)
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(actual), part(expected) / math.log(base), **tolerance)
        assert (np.signbit(actual.imag) == np.signbit(expected.imag))[expected.imag == 0].all()
    angles = np.array([complex(x.real * math.log(2), x.imag * math.log(2)) for x in z.tolist()])
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(lw.exp2(z)), part(np.exp(angles)), **tolerance)
    ends = np.array([complex(INF, 1), complex(-INF, 1), 0, complex(NAN, 1), complex(1, INF)], dtype)
    np.testing.assert_array_equal(lw.sigmoid(ends).real, [1, 0, 0.5, NAN, NAN])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_derivatives_of_sinc_at_and_beside_zero(dtype):
    x = np.array([0, 1e-20, -1e-4, 0.3, 0.499, 0.5, -0.99, 1, 1.2, -7.3, 1000.25], dtype)
    derivative = lw.sinc
    for order in (1, 2, 3):
        derivative = lw.grad(derivative)
        with mpmath.workprec(300):
            expected = [float(mpmath.diff(mpmath.sincpi, each, order)) for each in x.tolist()]
        tolerance = 16 * np.finfo(dtype).eps
        np.testing.assert_allclose(derivative(x), expected, rtol=tolerance, atol=1e-60)


def test_the_derivatives_of_cbrt_and_logit_at_their_poles():
    assert lw.grad(cbrt)(np.array([-8.0, 0.0, INF])).tolist() == [1 / 12, INF, 0]
    np.testing.assert_allclose(lw.grad(lw.grad(cbrt))(-8.0), 1 / 144, rtol=1e-15)
    np.testing.assert_array_equal(lw.grad(lw.logit)([0, 0.5, 1, 2]), [INF, 4, INF, NAN])


def test_operands_may_be_pytorchs_keywords():
    def function(a, b):
        parts = torch.frexp(input=a)
        return (
            *(parts.mantissa, a.frexp().exponent, a.fmax(other=b), torch.heaviside(a, values=b)),
            *(torch.float_power(b, exponent=2), torch.isclose(other=b, input=a, rtol=0.5)),
            *(torch.logit(input=a, eps=0.25), torch.special.legendre_polynomial_p(x=a, n=2)),
        )

    a, b = map(torch.tensor, every_pair(FINITE))
    torch.testing.assert_close(lw.kernel(function)(a, b), function(a, b))
    torch.testing.assert_close(lw.kernel(lambda a: torch.frexp(a))(a), tuple(torch.frexp(a)))


def test_operands_may_be_numpys_keywords():
    a, b = every_pair(EDGES)
    close = lw.kernel(lambda a, b: np.isclose(b=b, a=a, rtol=0.5))(a, b)
    assert_same_bits(close, np.isclose(a, b, rtol=0.5))


def test_jaxs_spellings_take_integers_as_jax_does():
    def function(x):
        return jax.numpy.sinc(x), jax.nn.relu6(x=x), jax.nn.relu(x=x)

    x = jax.numpy.array([-3, 0, 2, 9], "int32")
    for actual, expected in zip(lw.kernel(function)(x), function(x), strict=True):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, atol=1e-7)
