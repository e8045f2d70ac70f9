"""SciPy's continuous distributions inside a kernel, against SciPy itself."""

import numpy as np
import pytest

import lanewise as lw

stats = pytest.importorskip("scipy.stats")

X = np.array([-np.inf, -1, 0, 0.125, 0.5, 0.75, 1, 2.5, np.inf, np.nan])
SCALE = np.array([[1.0], [2], [0], [-1]])


@pytest.mark.parametrize(
    ("name", "shapes"), [("norm", ()), ("expon", ()), ("logistic", ()), ("weibull_min", (2,))]
)
def test_each_method(name, shapes):
    methods = ("pdf", "logpdf", "cdf", "sf", "logsf", "ppf", "isf")
    methods = [getattr(getattr(stats, name), method) for method in methods]

    def function(x, scale):
        return [method(x, *shapes, 0.5, scale=scale) for method in methods]

    with np.errstate(all="ignore"):
        expected = function(X, SCALE)
    np.testing.assert_allclose(lw.kernel(function)(X, SCALE), expected, 1e-13)


def test_a_frozen_one_and_its_derivative():
    frozen, x = stats.norm(1, 2), X[1:-2]
    np.testing.assert_allclose(lw.grad(lw.kernel(lambda x: frozen.cdf(x)))(x), frozen.pdf(x))


def test_wrong_parameters():
    assert np.isnan(lw.kernel(lambda x: stats.lognorm.cdf(x, -1))(X)).all()
    with pytest.raises(lw.KernelError, match="takes s, loc, scale"):
        lw.kernel(lambda x: stats.lognorm.cdf(x))(X)
