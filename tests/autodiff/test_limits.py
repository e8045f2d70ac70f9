"""The built-ins' derivatives at zeros, infinities and singular points.

Each is its limit there, or 0 if it has none. To cover a family, add it to `FAMILIES`, and its
smooth functions to `FORMULAS`.
"""

import inspect
import math
from itertools import product

import numpy as np
import pytest

import lanewise as lw
from lanewise.ops.catalogue import load
from tests.support.exact_functions import FORMULAS, mp

INF, NAN = math.inf, math.nan
FAMILIES = (
    *("arithmetic", "ordering", "anatomy", "exponential", "trigonometric", "special"),
    *("activations", "rectifiers", "probability", "integrals"),
)
FAMILIES += ("activations", "rectifiers", "general")
FAMILIES += ("probability", "zeta", "bessel")
RECORDS = {op.name: op for family in FAMILIES for op in load(family).RECORDS}
POINTS = (0.0, -0.0, 1.0, -1.0, -2.0, 0.5, INF, -INF)
CALLS = {
    "polygamma": lambda x: lw.polygamma(3, x),
    "multigammaln": lambda x: lw.multigammaln(x, 2),
    "clamp": lambda x, a, b: lw.clamp(x, a, b),
}


def _of_power(i, a, b):
    if a in (0, INF) and b == 0:
        return 0
    if math.copysign(1, a) < 0 and b in (1, -1, 2, -2):
        # The function is real on this line alone.
        with np.errstate(all="ignore"):
            by_exponent = np.power(a, b) * -INF if a == 0 and b < 0 else 0
            return by_exponent if i else b * np.power(a, b - 1)
    return None


def _at_a_pole(i, x):
    """The sign of a zero tells its side. There are poles all the way to -inf."""
    return -math.copysign(INF, x) if x == 0 else 0 if x == -INF else None


# What the approaches below cannot tell, by operand and point. Where a function jumps, it is 0.
STATED = {
    "pow": _of_power,
    "rsqrt": lambda i, x: -INF if x == 0 else None,
    "xlogy": lambda i, x, y: 0 if x == y == 0 else None,
    "atan2": lambda i, y, x: 0 if x == y == 0 else None,
    "lgamma": _at_a_pole,
    "trigamma": _at_a_pole,
}


def kernel_and_count(name):
    kernel = lw.kernel(CALLS[name]) if name in CALLS else getattr(lw, name)
    return kernel, sum(x.default is x.empty for x in inspect.signature(kernel).parameters.values())


def approaches(point):
    """Pairs of a near and a nearer place, from each side and at each rate in each operand."""
    for sides in product((1, -1), repeat=len(point)):
        for rates in [(1,)] if len(point) == 1 else [(1, 3), (3, 1)]:
            yield [
                [_near(*each, bits) for each in zip(point, sides, rates, strict=True)]
                for bits in (24, 48)
            ]


def _near(x, side, rate, bits):
    step = mp.ldexp(mp.mpf(3) / 7, -bits * rate)
    return math.copysign(1, x) / step if math.isinf(x) else x + side * step


def limit(near, nearer):
    if abs(nearer - near) <= 1e-3 * abs(nearer):
        return float(nearer)
    return math.copysign(INF, mp.sign(nearer)) if abs(nearer) > abs(near) else 0.0


def slope(function, place, i):
    step = mp.ldexp(1, -200)
    above, below = ([x + sign * step * (j == i) for j, x in enumerate(place)] for sign in (1, -1))
    return (function(*above) - function(*below)) / (2 * step)


def expected(name, point, value, i):
    """The limit over the approaches along which the function is real and tends to its value."""
    function, found = FORMULAS[name], []
    for places in approaches(point):
        try:
            values = [function(*place) for place in places]
        except ValueError:
            continue
        if all(mp.im(x) == 0 for x in values) and limit(*values) == pytest.approx(value, 1e-5):
            found.append(limit(*(slope(function, place, i) for place in places)))
    return found[0] if found and found == pytest.approx(found[:1] * len(found), 1e-5) else 0


@pytest.mark.parametrize("name", [name for name, op in RECORDS.items() if "f" in op.kinds])
def test_a_derivative_is_nan_only_where_the_value_is(name):
    kernel, count = kernel_and_count(name)
    grid = np.array(list(product((*POINTS, NAN, 1e-45, -3e38), repeat=count)), np.float32).T.copy()
    values = kernel(*grid)
    if values.dtype.kind != "b":
        for found in lw.grad(kernel, tuple(range(count)))(*grid):
            assert not grid.T[np.isnan(found) & ~np.isnan(values)].tolist()


@pytest.mark.parametrize("name", [n for n in FORMULAS if kernel_and_count(n)[1] < 3])
def test_a_derivative_is_its_limit_or_zero(name):
    kernel, count = kernel_and_count(name)
    points = list(product(POINTS, repeat=count))
    grid = np.array(points).T.copy()
    wrong = []
    for i, slopes in enumerate(lw.grad(kernel, tuple(range(count)))(*grid)):
        for point, value, found in zip(points, kernel(*grid), slopes, strict=True):
            if not math.isnan(value):
                wanted = STATED[name](i, *point) if name in STATED else None
                wanted = expected(name, point, value, i) if wanted is None else wanted
                if found != pytest.approx(wanted, 1e-5):
                    wrong.append(f"by {i} at {point}: {found}, not {wanted}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", [name for name in FORMULAS if "c" in RECORDS[name].kinds])
def test_a_complex_derivative_is_nan_only_where_the_value_is(name):
    kernel, count = kernel_and_count(name)
    points = (0, 1, -1, 1j, -1j, INF, -INF, complex(0, INF), complex(INF, -INF))
    grid = np.array(list(product(points, repeat=count)), np.complex128).T.copy()
    found = lw.grad(kernel)(*grid)
    assert not grid.T[np.isnan(found) & ~np.isnan(kernel(*grid))].tolist()


def test_the_modulus_has_its_limit_at_infinity():
    by_parts = lw.grad(lw.kernel(lambda a, b: abs(lw.complex(a, b))), (0, 1))
    found = by_parts(np.array([0, -INF, INF, 1.2e308]), np.array([0, 3, INF, 1.6e308]))
    np.testing.assert_allclose(found, [[0, -1, 0, 0.6], [0, 0, 0, 0.8]], rtol=1e-15)


def test_fused_sums_of_logarithms_have_the_gradient_of_separate_calls():
    fused = lw.kernel(lambda a, b, c: lw.logaddexp(lw.logaddexp(a, b), c))
    assert lw.grad(fused, (0, 1, 2))(-INF, -INF, 0.5) == (0, 0, 1)
    assert lw.grad(lw.grad(lw.logaddexp))(3.0, 3.0) == 0.25


def test_the_divergences_at_the_edges_of_their_domain():
    x, y = np.array([[0, 0, 0, -1, 2], [0, 3, INF, 1, 2]])
    by_x = [0, -INF, -INF, 0]
    np.testing.assert_array_equal(
        lw.grad(lw.rel_entr, (0, 1))(x, y), [[*by_x, 1], [0, 0, 0, 1, -1]]
    )
    np.testing.assert_array_equal(lw.grad(lw.kl_div, (0, 1))(x, y), [[*by_x, 0], [1, 1, 1, 2, 0]])
