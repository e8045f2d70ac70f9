"""The incomplete gamma and beta functions, Student's t, their inverses and their derivatives."""

import inspect
import math
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from flint import arb, ctx
from mpmath import mp

import lanewise as lw
from lanewise.maths import quantiles, tails
from lanewise.maths.incomplete_beta import betainc
from tests.support.libraries import LIBRARIES
from tests.support.special_functions import assert_lanes_independent
from tools.accuracy import incomplete, measure
from tools.accuracy.oracle import exact_values
from tools.accuracy.subjects import Subject

INF, NAN = math.inf, math.nan


def operands(name):
    parameters = inspect.signature(getattr(lw, name)).parameters.values()
    return tuple(x.name for x in parameters if x.default is x.empty)


def hessian(name, *arguments):
    """The gradient and the rows of second derivatives, from one kernel."""
    names, function = operands(name), getattr(lw, name)
    gradient = lw.grad(function, wrt=names)
    rows = [lw.grad(lw.grad(function, wrt=each), wrt=names) for each in names]
    flat = lw.kernel(lambda *x: tuple([d for part in (gradient, *rows) for d in part(*x)]))
    first, *second = np.reshape(flat(*arguments), (len(names) + 1, len(names), -1))
    return first, np.array(second)


@pytest.mark.parametrize(
    ("name", "exact", "arguments"),
    [
        ("gammainc", lambda a, x: mp.gammainc(a, 0, x, regularized=True), (300.5, 280.0)),
        ("gammaincc", lambda a, x: mp.gammainc(a, x, regularized=True), (12000.5, 12100.0)),
        ("betainc", lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True), (1e-3, 900.0, 0.004)),
        ("stdtr", lambda df, t: mp.quad(lambda u: student(df, u), [-INF, t]), (150.5, -1.25)),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_the_oracle_agrees_with_mpmath_where_it_does_not_use_arbs_function(name, exact, arguments):
    with mp.workprec(100):
        found = mp.mpf(getattr(incomplete, name)(*arguments).mid())
        assert abs(found / exact(*map(mp.mpf, arguments)) - 1) < 1e-24


def student(df, t):
    return (1 + t * t / df) ** (-(df + 1) / 2) / mp.sqrt(df) / mp.beta(df / 2, 0.5)


@pytest.mark.parametrize(
    ("name", "largest", "epsilons"),
    [
        *(("gammainc", *each) for each in ((1, 1.5), (100, 35), (1e6, 243))),
        *(("betainc", *each) for each in ((10, 8), (100, 106), (1e5, 1320))),
    ],
)
def test_errors_are_below_those_that_boost_publishes_for_plain_double(name, largest, epsilons):
    rng, count = np.random.default_rng(0), 200
    shapes = [largest * 10 ** rng.uniform(-4, 0, count) for _ in operands(name)[1:]]
    p = np.where(rng.random(count) < 0.7, rng.random(count), 10 ** rng.uniform(-100, 0, count))
    x = getattr(lw, f"{name}inv")(*shapes, p)
    arguments = [each[(x > 0) & (x != 1)] for each in (*shapes, x)]
    (exact,) = exact_values(Subject(name, "float64"), arguments)
    found = np.ldexp(getattr(lw, name)(*arguments), -exact.exponent)
    assert np.max(abs(found - exact.high - exact.low) / exact.high) < epsilons * 2.0**-52


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        *(("gammainc", (a, x), NAN) for a, x in ((0, 0), (INF, INF), (-1, 1), (1, -1), (NAN, 1))),
        *(("gammainc", point, 0) for point in ((2, 0), (2, -0.0), (INF, 1), (1e308, 9e307))),
        *(("gammainc", point, 1) for point in ((0, 1), (2, INF), (5e-324, 5e-324), (2, 1e308))),
        *(("gammaincc", point, 0) for point in ((0, 1), (2, INF))),
        *(("gammaincc", point, 1) for point in ((2, 0), (INF, 1))),
        *(("gammainc", (a, a), 0.5) for a in (1e40, 1.7e308)),
        *(("betainc", point, NAN) for point in ((0, 0, 0.5), (INF, INF, 0.5), (-1, 1, 0.5))),
        *(("betainc", (2, 3, x), NAN) for x in (-0.5, 1.5, NAN)),
        *(("betainc", point, 0) for point in ((2, 3, 0), (0, 3, 0), (2, 0, 0.5), (INF, 3, 0.5))),
        *(("betainc", point, 1) for point in ((2, 3, 1), (0, 3, 0.5), (2, INF, 0.5))),
        *(("betainc", (a, a, 0.5), 0.5) for a in (5e-324, 1e-300, 1e40, 1.7e308)),
        *(("stdtr", point, NAN) for point in ((0, 1), (-1, INF), (NAN, 1), (3, NAN))),
        *(("stdtr", point, 0.5) for point in ((3, 0), (3, -1e-300), (INF, 0), (5e-324, -1e308))),
        ("stdtr", (3, -INF), 0),
        ("stdtr", (3, INF), 1),
        ("stdtr", (1, -1e308), 1 / math.pi / 1e308),
        ("stdtr", (INF, -7), math.erfc(7 / math.sqrt(2)) / 2),
        *(("gammaincinv", point, NAN) for point in ((0, 0.5), (-1, 0), (2, 1.5), (INF, 0.5))),
        *(("gammaincinv", point, 0) for point in ((2, 0), (1e-5, 0.5))),
        ("gammaincinv", (2, 1), INF),
        ("gammaincinv", (1e300, 1e-300), 1e300),
        *(("betaincinv", point, NAN) for point in ((0, 1, 0.5), (2, 3, -1), (2, INF, 0.5))),
        *(("betaincinv", point, 0) for point in ((2, 3, 0), (2, 3, -0.0), (1e-9, 1e-9, 0.4))),
        *(("betaincinv", point, 1) for point in ((2, 3, 1), (1e-9, 1e-9, 0.6))),
        ("betaincinv", (1.5e308, 0.5e308, 0.01), 0.75),
    ],
    ids=str,
)
def test_special_values(name, arguments, expected):
    (found,) = getattr(lw, name)(*(np.array([x], float) for x in arguments))
    assert found == pytest.approx(expected, rel=2e-14, abs=0, nan_ok=True)


@pytest.mark.parametrize("name", ["betainc", "gammaincinv"])
def test_no_loop_comes_near_its_limit(name, monkeypatch):
    """The body is traced anew as a plain helper, which reads the lowered limits."""
    subject = Subject(name, "float64")
    arguments = measure.inputs_for(subject, 30_000, 0)
    expected = subject(*arguments)
    monkeypatch.setattr(tails, "MOST_TERMS", tails.MOST_TERMS / 2)
    monkeypatch.setattr(quantiles, "MOST_STEPS", quantiles.MOST_STEPS / 8)
    body = {"betainc": betainc, "gammaincinv": quantiles.gammaincinv}[name]
    np.testing.assert_array_equal(lw.kernel(lambda *x: body(*x))(*arguments), expected)


def test_lanes_that_take_other_methods_do_not_disturb_each_other():
    def tails_of(a):
        return lw.gammaincc(a, a + 1.5) + lw.betainc(a, 2 * a, np.full_like(a, 0.33))

    others = [1e-9, 0.5, 2000, 1e12, 1e300, INF, NAN, -1, 0]
    assert_lanes_independent(tails_of, np.linspace(1, 40, 120), others)


def difference(function, point, places):
    """A derivative by central differences in multiple precision."""
    step = 2.0**-36
    with ctx.workprec(300):
        total = arb(0)
        for signs in product((1, -1), repeat=len(places)):
            moved = list(map(arb, point))
            for place, sign in zip(places, signs, strict=True):
                moved[place] += arb(point[place]) * sign * step
            total += math.prod(signs) * function(*moved)
        return float(total / math.prod(2 * step * arb(point[place]) for place in places))


# Each method on each side, and whole shapes, at which a continued fraction ends early.
GAMMA_POINTS = [(1e-3, 0.4), (0.5, 1.5), (1, 3), (3, 9), (2, 0.01), (7.5, 7), (40, 90), (5e3, 4990)]
GAMMA_POINTS += [(3e4, 30200), (1e7, 1.002e7)]
BETA_POINTS = [(0.5, 0.5, 0.2), (0.01, 30, 1e-3), (4, 0.2, 0.95), (1, 4, 0.1), (2, 3, 0.6)]
BETA_POINTS += [(5, 2, 0.1), (60, 90, 0.41), (2, 1e5, 1e-4), (2e3, 5e3, 0.28), (8e4, 3e4, 0.73)]
STUDENT_POINTS = [(0.3, -40), (1, 0.5), (2, -3), (4.5, 1e-3), (30, 2), (300, -0.8), (1.5, -1e100)]


@pytest.mark.parametrize(
    ("name", "points"),
    [("gammainc", GAMMA_POINTS), ("betainc", BETA_POINTS), ("stdtr", STUDENT_POINTS)],
)
def test_derivatives_by_every_argument_to_the_second_order(name, points):
    first, second = hessian(name, *np.array(points, float).T)
    places, exact = range(len(first)), getattr(incomplete, name)
    for place in places:
        expected = [difference(exact, point, [place]) for point in points]
        np.testing.assert_allclose(first[place], expected, 1e-12)
    for pair in combinations_with_replacement(places, 2):
        expected = [difference(exact, point, pair) for point in points]
        np.testing.assert_allclose(second[pair], expected, 1e-11)
        np.testing.assert_array_equal(second[pair], second[pair[::-1]])


def implicit(function, point, root):
    """An inverse's gradient and Hessian, by the implicit function theorem on exact derivatives."""
    at, last = (*point[:-1], root), len(point) - 1
    slopes = np.array([difference(function, at, [i]) for i in range(len(at))])
    bends = np.array(
        [[difference(function, at, [i, j]) for i in range(len(at))] for j in range(len(at))]
    )
    gradient = np.append(-slopes[:-1], 1) / slopes[-1]
    moves = np.vstack([np.eye(len(at))[:last], gradient])
    return gradient, -moves.T @ bends @ moves / slopes[-1]


def test_derivatives_of_the_inverse_of_gammainc():
    points = [(0.3, 0.2), (2, 0.9), (25, 1e-6), (3, 1 - 1e-9)]
    arguments = np.array(points, float).T
    first, second = hessian("gammaincinv", *arguments)
    for i, root in enumerate(lw.gammaincinv(*arguments).tolist()):
        gradient, bends = implicit(incomplete.gammainc, points[i], root)
        np.testing.assert_allclose(first[..., i], gradient, 1e-12)
        np.testing.assert_allclose(second[..., i], bends, 1e-11)


def test_derivatives_of_the_inverse_of_betainc_keep_their_digits_beside_one():
    points = [(0.5, 3, 0.25), (6, 2, 0.75), (40, 70, 2**-20), (2, 0.125, 1 - 2**-10)]
    first, second = hessian("betaincinv", *np.array(points, float).T)
    for i, (a, b, p) in enumerate(points):
        with ctx.workprec(300):
            root = incomplete.betaincinv(a, b, p, lw.betaincinv)
            mirrored = (1 - root).mid()
        # By symmetry, 1 − x is the quantile of 1 − p with the shapes exchanged.
        gradient, bends = implicit(incomplete.betainc, (b, a, 1 - p), mirrored)
        order, signs = [1, 0, 2], np.array([1, 1, -1])
        np.testing.assert_allclose(first[..., i], -signs * gradient[order], 1e-12)
        expected = -np.outer(signs, signs) * bends[order][:, order]
        np.testing.assert_allclose(second[..., i], expected, 1e-11)


def test_derivatives_at_the_ends_are_their_limits():
    shapes, zeros = np.array([0.5, 1, 1.5, 2, 3]), np.zeros(5)
    first, second = hessian("gammainc", shapes, zeros)
    assert first.tolist() == [[0] * 5, [INF, 1, 0, 0, 0]]
    assert second[1, 1].tolist() == [-INF, -1, INF, 1, 0]
    assert not np.any(hessian("gammainc", shapes, zeros + INF)[0])
    for end, sign in (0, 1), (1, -1):
        arguments = (shapes, zeros + 3)[::sign]
        first, second = hessian("betainc", *arguments, zeros + end)
        assert first.tolist() == [[0] * 5, [0] * 5, [INF, 3, 0, 0, 0]]
        assert (sign * second[2, 2]).tolist() == [-INF, -6, INF, 12, 0]
    assert np.isnan(hessian("betainc", shapes, shapes, zeros - 0.25)[0]).all()
    first, second = hessian("stdtr", np.array([1.0, 1.0]), np.array([0, INF]))
    np.testing.assert_allclose(first, [[0, 0], [1 / math.pi, 0]], 1e-15)


def test_float32_derivatives_do_not_cancel_at_a_large_shape():
    a, x = np.float32([1e6]), np.float32([1.001e6])
    found = lw.grad(lw.gammaincc, wrt="a")(a, x)
    assert found.dtype == np.float32
    assert found == pytest.approx(difference(incomplete.gammaincc, (1e6, 1.001e6), [0]), 2e-7)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["gammainc", "betainc", "stdtr", "gammaincinv", "betaincinv"])
def test_the_gpu_gives_the_gradients_of_the_cpu(name):
    if not LIBRARIES["torch-cuda"].is_available():
        pytest.skip("needs PyTorch with CUDA")
    import torch

    gradient = lw.grad(getattr(lw, name), wrt=operands(name))
    arguments = measure.inputs_for(Subject(name, "float64"), 20_000, 0)
    found = gradient(*(torch.from_numpy(x).cuda() for x in arguments))
    np.testing.assert_array_equal([x.cpu().numpy() for x in found], gradient(*arguments))


def test_a_third_derivative_is_refused_by_name():
    with pytest.raises(lw.KernelError, match="gammainc has no derivative beyond order 2"):
        lw.grad(lw.grad(lw.grad(lw.gammainc, "a"), "a"), "a")(np.ones(1), np.ones(1))
