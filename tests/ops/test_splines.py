"""SciPy's splines inside a kernel, against SciPy itself."""

import numpy as np
import pytest

import lanewise as lw

interpolate = pytest.importorskip("scipy.interpolate")

KNOTS = np.array([0.0, 0.5, 1.25, 2, 3.5, 4, 5.5, 6])
HEIGHTS = np.array([1.0, 3, -1, 0.5, 2, 2.5, -2, 1])
X = np.array([*np.linspace(-1, 7, 23), *KNOTS])


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, 1e-12, 1e-12)


@pytest.mark.parametrize(
    ("degree", "der", "ext"), [(1, 0, 0), (3, 0, 1), (2, 0, 3), (5, 2, 0), (3, 3, 1)]
)
@pytest.mark.parametrize("hold", [np.array, list])
def test_splev(degree, der, ext, hold):
    t, c, k = interpolate.splrep(KNOTS, HEIGHTS, k=degree)
    tck = [hold(t.tolist()), hold(c.tolist()), k]
    kernel = lw.kernel(lambda x: interpolate.splev(x, tck, der, ext))
    assert_close(kernel(X), kernel.__wrapped__(X))


def test_splev_raises_outside_its_range():
    tck = interpolate.splrep(KNOTS, HEIGHTS)
    kernel = lw.kernel(lambda x: interpolate.splev(x, tck, ext=2))
    assert_close(kernel(KNOTS), HEIGHTS)
    with pytest.raises(ValueError, match="outside"):
        kernel(X)


@pytest.mark.parametrize("name", ["CubicSpline", "PchipInterpolator", "make_interp_spline"])
def test_objects(name):
    spline, x = getattr(interpolate, name)(KNOTS, HEIGHTS), np.append(X, np.nan)
    kernel = lw.kernel(lambda x: (spline(x), spline(x, 2), spline(x, 4), spline(x, 0, False)))
    for spline.extrapolate in (True, "periodic"):
        assert_close(kernel(x), kernel.__wrapped__(x))
    assert_close(lw.grad(lw.kernel(spline))(X[1:22]), spline(X[1:22], 1))


def test_on_each_library(library):
    spline = interpolate.CubicSpline(KNOTS, HEIGHTS)
    assert_close(library.numpy(lw.kernel(spline)(library.array(X))), spline(X))


def test_other_splines_are_refused():
    for spline in (
        interpolate.CubicSpline(KNOTS, np.ones((8, 2))),
        interpolate.make_interp_spline(KNOTS, np.ones((8, 2))),
        interpolate.BPoly(np.ones((2, 7)), KNOTS),
        interpolate.PPoly(np.ones((2, 7)), KNOTS[::-1]),
    ):
        with pytest.raises(lw.KernelError):
            lw.kernel(spline)(X)
