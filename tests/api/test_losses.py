"""The losses and their gradients, against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import lanewise as lw

INPUT = np.array([[-3.0, -0.5, 0.25], [1.0, 1.125, 4.0]])
TARGET = np.array([0.5, -0.5, 1.0])
WEIGHT = np.array([[2.0], [-0.5]])


def huber(d, delta):
    return d * d / 2 if abs(d) <= delta else delta * (abs(d) - delta / 2)


def clamp(d, bound):
    return max(-bound, min(d, bound))


WIDTH = Fraction(3, 4)
# Each loss's options, its exact term and that term's derivative.
LOSSES = [
    ("mse_loss", {}, lambda d: d * d, lambda d: 2 * d),
    ("huber_loss", {}, lambda d: huber(d, 1), lambda d: clamp(d, 1)),
    ("huber_loss", {"delta": 0.75}, lambda d: huber(d, WIDTH), lambda d: clamp(d, WIDTH)),
    ("smooth_l1_loss", {"beta": 0}, abs, lambda d: (d > 0) - (d < 0)),
    (
        "smooth_l1_loss",
        {"beta": 0.75},
        lambda d: huber(d, WIDTH) / WIDTH,
        lambda d: clamp(d / WIDTH, 1),
    ),
]
NAMES = ["mse_loss", "huber_loss", "smooth_l1_loss"]


def exactly(function):
    return np.vectorize(lambda d: float(function(Fraction(d))))(INPUT - TARGET)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize(("name", "options", "term", "slope"), LOSSES)
def test_values(library, name, options, term, slope, reduction):
    x, y, weight = map(library.array, (INPUT, TARGET, WEIGHT))
    loss = {"none": np.asarray, "sum": np.sum, "mean": np.mean}[reduction](exactly(term))
    gradient = exactly(slope) * WEIGHT / (INPUT.size if reduction == "mean" else 1)
    calls = [(name, (x, y), loss), (f"{name}_backward", (weight, x, y), gradient)]
    for function, operands, expected in calls:
        result = getattr(lw, function)(*operands, reduction=reduction, **options)
        np.testing.assert_allclose(library.numpy(result), expected, rtol=1e-15, strict=True)
        out = library.array(np.zeros_like(expected), "float32")
        assert getattr(lw, function)(*operands, reduction=reduction, out=out, **options) is out
        np.testing.assert_array_equal(library.numpy(out), expected.astype(np.float32))


@pytest.mark.parametrize(("name", "options", "term", "slope"), LOSSES)
def test_autograd_gives_what_the_backward_function_does(torch_library, name, options, term, slope):
    x, y = (torch_library.array(each).requires_grad_() for each in (INPUT, TARGET))
    getattr(lw, name)(x, y, **options).backward()
    expected = exactly(slope) / INPUT.size
    np.testing.assert_allclose(torch_library.numpy(x.grad), expected, rtol=1e-15)
    np.testing.assert_allclose(torch_library.numpy(y.grad), -expected.sum(0), atol=1e-15)


@pytest.mark.parametrize("name", NAMES)
def test_a_nan_reaches_the_loss_and_its_gradient(torch_library, name):
    x = torch_library.array([np.nan, 1.0]).requires_grad_()
    loss = getattr(lw, name)(x, 0.0)
    loss.backward()
    assert loss.isnan()
    assert x.grad.isnan().tolist() == [True, False]
    assert getattr(lw, f"{name}_backward")(1.0, x, 0.0).isnan().tolist() == [True, False]


def test_integers_give_floats_and_do_not_wrap(library):
    x, y = library.array([1, 200], "uint8"), library.array([3, 0], "uint8")
    gradient = library.numpy(lw.mse_loss_backward(1, x, y, reduction="sum"))
    assert gradient.dtype == library.numpy(x / 2).dtype
    assert gradient.tolist() == [-4, 400]
    assert library.numpy(lw.mse_loss(x, y)) == 20002


def test_half_precision_terms_are_not_rounded_or_overflowed(library):
    x = library.array([300.0] + [0.0] * 8, "float16")
    loss = library.numpy(lw.mse_loss(x, 0.0))
    assert (loss.dtype, loss) == (np.float16, 10000)


def test_lists_numbers_and_empty_arrays():
    assert lw.mse_loss([1, 2], 0) == 2.5
    assert lw.huber_loss_backward(4, [1, -5], [[0], [0]]).tolist() == [[1, -1], [1, -1]]
    assert np.isnan(lw.mse_loss(np.zeros(0), 1.0))
    assert lw.mse_loss_backward(1.0, np.zeros((0, 2)), np.ones(2)).shape == (0, 2)


def test_masked_terms_are_not_counted():
    x = np.ma.array([1.0, 5.0, 3.0], mask=[False, True, False])
    assert lw.mse_loss(x, 0.0) == 5
    assert lw.mse_loss_backward(1.0, x, 0.0).tolist() == [1, None, 3]


@pytest.mark.parametrize("suffix", ["", "_backward"])
@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("mse_loss", {"reduction": "average"}, ValueError, "reduction is 'mean', 'sum' or 'none'"),
        ("huber_loss", {"delta": 0}, ValueError, "delta must be above 0"),
        ("huber_loss", {"delta": np.nan}, ValueError, "delta must be above 0"),
        ("huber_loss", {"delta": "1"}, TypeError, "delta must be a real number"),
        ("smooth_l1_loss", {"beta": -1.0}, ValueError, "beta must be 0 or more"),
        ("smooth_l1_loss", {"out": np.zeros(7)}, ValueError, "'out' has shape"),
    ],
)
def test_bad_options(name, suffix, options, error, message):
    operands = (1.0, INPUT, TARGET) if suffix else (INPUT, TARGET)
    with pytest.raises(error, match=message):
        getattr(lw, name + suffix)(*operands, **options)


@pytest.mark.parametrize("name", NAMES)
def test_bad_operands(name):
    with pytest.raises(TypeError, match="a loss takes bool, integer and floating dtypes"):
        getattr(lw, name)(INPUT * 1j, TARGET)
    with pytest.raises(ValueError, match="'target' has shape"):
        getattr(lw, f"{name}_backward")(1.0, INPUT, np.ones(4))


GAPS = [1.0, 2.0, np.nan, np.nan]


@pytest.mark.parametrize(
    ("module", "make"),
    [
        ("pandas", lambda pd: pd.array(GAPS, "Float64")),
        ("pandas", lambda pd: pd.Index(GAPS)),
        ("xarray", lambda xr: xr.Variable("a", GAPS)),
        ("dask.array", lambda da: da.ma.masked_invalid(da.from_array(np.array(GAPS), 2))),
    ],
)
def test_the_gradient_of_a_mean_counts_the_terms_that_the_mean_does(module, make):
    data = make(pytest.importorskip(module))
    assert float(lw.mse_loss(data, 0.0)) == 2.5
    assert np.asarray(lw.mse_loss_backward(1.0, data, 0.0)[:2], float).tolist() == [1, 2]


def test_it_counts_over_named_axes_and_refuses_a_dataset():
    xr = pytest.importorskip("xarray")
    a, b = xr.Variable("a", np.full(3, 9.0)), xr.Variable("b", np.zeros(3))
    assert (lw.mse_loss_backward(1.0, a, b) == 2).all()
    with pytest.raises(TypeError, match="each variable of a Dataset"):
        lw.mse_loss_backward(1.0, xr.Dataset({"v": a}), 0.0)
