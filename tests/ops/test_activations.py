"""The activations: each library's meaning, their limits, and their derivatives in the tails."""

import math

import jax
import mpmath
import numpy as np
import pytest
import torch
from torch.nn import functional as F

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.spellings import assert_like_torch

mp = mpmath.mp.clone()
mp.prec = 200

# Every corner of the functions below is among these.
X = [-25.0, -6.0, -3.0, -2.0, -1.0, -0.5, -0.25, 0.0, 0.25, 0.5, 1.0, 2.0, 3.0, 6.0, 7.5, 25.0]

IN_TORCH = {
    "gelu": lambda x: F.gelu(x),
    "gelu tanh": lambda x: F.gelu(input=x, approximate="tanh"),
    "elu": lambda x: F.elu(x) + F.elu(x, 0.5, False),
    "celu": lambda x: F.celu(x, alpha=2.0) + torch.celu(x, -4.0),
    "selu": lambda x: F.selu(x, inplace=False),
    "mish": lambda x: F.mish(x) + F.silu(x, inplace=False),
    "logsigmoid": lambda x: F.logsigmoid(x),
    "tanhshrink": lambda x: F.tanhshrink(x) + F.softsign(x),
    "softplus": lambda x: F.softplus(x) + F.softplus(x, 3.0, 2.0) + F.softplus(x, beta=-0.5),
    "relu": lambda x: F.relu(x) + 2 * F.relu6(x) + F.rrelu(x, upper=0.5),
    "leaky_relu": lambda x: F.leaky_relu(x) + F.leaky_relu(x, negative_slope=3),
    "threshold": lambda x: F.threshold(x, 0.5, -7.0),
    "hardtanh": lambda x: F.hardtanh(x) + 2 * F.hardtanh(x, -2.0, max_val=0.25),
    "hardswish": lambda x: F.hardswish(x),
    "shrink": lambda x: F.hardshrink(x) + 2 * F.softshrink(x, 1.0) + 4 * F.softshrink(x, 0.0),
}


@pytest.mark.parametrize("name", IN_TORCH)
def test_pytorchs_spellings_have_its_values_and_gradients(name):
    assert_like_torch(IN_TORCH[name], X)


def test_hardsigmoid_has_pytorchs_gradient():
    # PyTorch's slope is 1/6 rounded to float32, in any dtype.
    assert_like_torch(lambda x: F.hardsigmoid(x), X, rtol=1e-7)


def test_integers_keep_their_dtype():
    def function(x):
        return F.relu(x) + F.relu6(x) + F.hardtanh(x, -2.5, 3.5) + F.threshold(x, 1.5, 9.0)

    assert_like_torch(function, X, dtype="int16", gradients=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jax.nn.gelu(x) + 2 * jax.nn.gelu(x, False),
        lambda x: jax.nn.elu(x, 2.0) + jax.nn.celu(x, alpha=0.5) + jax.nn.selu(x),
        lambda x: jax.nn.mish(x) + jax.nn.log_sigmoid(x) + jax.nn.soft_sign(x) + jax.nn.swish(x),
        lambda x: jax.nn.leaky_relu(x, 0.25) + 2 * jax.nn.hard_tanh(x) + 4 * jax.nn.relu6(x),
        lambda x: jax.nn.hard_sigmoid(x) + jax.nn.hard_swish(x) + jax.nn.relu(x),
    ],
)
def test_jaxs_spellings_have_its_values_and_gradients(function):
    x, kernel = np.float32(X), lw.kernel(function)
    value, gradient = jax.jit(jax.vmap(jax.value_and_grad(function)))(x)
    np.testing.assert_allclose(kernel(x), value, rtol=2e-6, atol=2e-6)
    np.testing.assert_allclose(lw.grad(kernel)(x), gradient, rtol=2e-6, atol=5e-6)


INF = math.inf
# The values at -inf, -0, 0 and inf, and the derivatives at -inf and inf.
LIMITS = {
    lw.gelu: (-0.0, -0.0, 0.0, INF, 0, 1),
    lw.kernel(lambda x: lw.gelu(x, approximate="tanh")): (-0.0, -0.0, 0.0, INF, 0, 1),
    lw.mish: (-0.0, -0.0, 0.0, INF, 0, 1),
    lw.hardswish: (-0.0, -0.0, 0.0, INF, 0, 1),
    lw.elu: (-1, -0.0, 0.0, INF, 0, 1),
    lw.tanhshrink: (-INF, -0.0, 0.0, INF, 1, 1),
    lw.softsign: (-1, -0.0, 0.0, 1, 0, 0),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", LIMITS, ids=lambda kernel: kernel.__name__)
def test_limits(function, dtype):
    x, limits = np.array([-INF, -0.0, 0.0, INF, math.nan], dtype), LIMITS[function]
    assert_same_bits(function(x), np.array([*limits[:4], math.nan], dtype))
    ends = np.array([-INF, INF, np.finfo(dtype).min, np.finfo(dtype).max], dtype)
    assert lw.grad(function)(ends).tolist() == [*limits[4:]] * 2
    assert lw.grad(lw.grad(function))(ends).tolist() == [0] * 4


def test_a_nan_passes_through_the_piecewise_ones():
    def every(x):
        plain = lw.relu, lw.relu6, lw.leaky_relu, lw.hardtanh, lw.hardsigmoid, lw.hardshrink
        return [f(x) for f in plain] + [lw.softshrink(x), lw.threshold(x, 0, 1)]

    assert np.isnan(lw.kernel(every)(np.float32([np.nan]))).all()


def softplus(x):
    return mp.log1p(mp.exp(x))


# Each function, its definition, and where its lower tail ends in float32 and in float64.
SMOOTH = {
    "gelu": (lw.gelu, lambda x: x * mp.ncdf(x), -13, -37),
    "gelu tanh": (
        lw.kernel(lambda x: lw.gelu(x, approximate="tanh")),
        lambda x: x / (1 + mp.exp(-mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))),
        -9.8,
        -21.05,
    ),
    "mish": (lw.mish, lambda x: x * mp.tanh(softplus(x)), -88, -709),
    "tanhshrink": (lw.tanhshrink, lambda x: x - mp.tanh(x), -1e-9, -1e-9),
    "softsign": (lw.softsign, lambda x: x / (1 + abs(x)), -1e9, -1e9),
    "softplus": (lw.kernel(lambda x: lw.softplus(x, 3)), lambda x: softplus(3 * x) / 3, -7, -7),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", SMOOTH)
def test_derivatives_are_accurate_in_the_tails(name, dtype):
    function, exact, *ends = SMOOTH[name]
    x = np.array([ends[dtype == "float64"], -8.5, -4.1, -0.3, 1e-3, 0.6, 2.9, 7.9, 22], dtype)
    expected = [float(mp.diff(exact, float(each))) for each in x]
    np.testing.assert_allclose(lw.grad(function)(x), expected, rtol=8 * np.finfo(dtype).eps)


def test_softplus_does_not_magnify_the_rounding_of_its_product():
    x = np.random.default_rng(0).uniform(-28, -1, 200).astype(np.float32)
    expected = [float(softplus(3 * mp.mpf(float(each))) / 3) for each in x]
    np.testing.assert_allclose(lw.softplus(x, 3), expected, rtol=3 * 2.0**-23)
    assert lw.softplus(np.float32([3e38, -3e38]), beta=4).tolist() == [np.float32(3e38), 0]
    assert lw.softplus(21.0) > 21


def test_prelu_broadcasts_its_weight_and_learns_it():
    x = torch.randn(2, 3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    weight = torch.tensor([0.1, 0.2, 0.3], dtype=torch.float64, requires_grad=True)
    actual, expected = lw.prelu(x, weight[:, None]), F.prelu(x, weight)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), weight) for y in (actual, expected)))
    spelled = lw.kernel(lambda x, weight: F.prelu(x, weight))
    torch.testing.assert_close(spelled(x, weight[0]), F.prelu(x, weight[0]))
    with pytest.raises(lw.KernelError, match="axis 1"):
        spelled(x, weight)


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda x: F.relu(x, inplace=True), lw.KernelError, "out="),
        (lambda x: F.silu(x, True), lw.KernelError, "out="),
        (lambda x, inplace=True: F.elu(x, 1.0, inplace), lw.KernelError, "out="),
        (lambda x: F.rrelu(x, training=True), lw.KernelError, "random"),
        (lambda x: F.elu(x, beta=2), lw.KernelError, "takes .input, alpha=1.0, inplace=False."),
        (lambda x: lw.gelu(x, approximate="fast"), ValueError, "'none' or 'tanh'"),
        (lambda x, alpha=0.0: lw.celu(x, alpha), ZeroDivisionError, "alpha"),
        (lambda x, low=2.0: lw.hardtanh(x, low), ValueError, "min_val"),
        (lambda x: lw.softshrink(x, -1), ValueError, "lambd"),
        (lambda x: lw.elu(x, 1j), TypeError, "elu takes"),
    ],
)
def test_refusals(function, error, words):
    with pytest.raises(error, match=words):
        lw.kernel(function)(np.ones(2))
