"""lw.grad and custom rules, against derivatives taken in multiple precision."""

import math
import pickle

import numpy as np
import pytest

import lanewise as lw
from lanewise.ops.catalogue import OPS
from tests.support.exact_functions import FORMULAS, mp


def point(name, shift=0):
    parameters = getattr(lw, name).__signature__.parameters.values()
    count = sum(x.default is x.empty for x in parameters)
    return [x + shift + (name == "acosh") for x in (0.71875, 0.3125, 0.625)[:count]]


def exact(name, values, *positions):
    orders = [positions.count(i) for i in range(len(values))]
    return complex(mp.diff(FORMULAS[name], values, orders))


@pytest.mark.parametrize("name", FORMULAS)
def test_first_and_second_derivatives(name):
    values, kernel = point(name), getattr(lw, name)
    arrays, positions = [np.array([x]) for x in values], tuple(range(len(values)))
    for i, found in enumerate(lw.grad(kernel, positions)(*arrays)):
        assert found[0] == pytest.approx(exact(name, values, i), rel=2e-15, abs=1e-50)
    for i, found in enumerate(lw.grad(lw.grad(kernel), positions)(*arrays)):
        assert found[0] == pytest.approx(exact(name, values, 0, i), rel=1e-14, abs=1e-50)


@pytest.mark.parametrize("name", [name for name in FORMULAS if "c" in OPS[name].kinds])
def test_complex_derivatives_in_each_half_plane(name):
    for shift in (0.5j, -3 - 0.25j, 2 - 1.5j):
        values = point(name, shift)
        found = lw.grad(getattr(lw, name))(*(np.array([x]) for x in values))
        assert found[0] == pytest.approx(exact(name, values, 0), rel=1e-14)


@pytest.mark.parametrize(
    ("name", "dtype", "x"),
    [
        *(("tanh", "float32", x) for x in (20, -20, 1e-3, 51)),
        ("tanh", "float64", 20),
        ("tanh", "float64", 372),
        ("expm1", "float32", -50),
        ("expm1", "float64", -50),
        ("asinh", "float32", 1e30),
        ("acosh", "float32", 1e30),
        ("atan", "float32", 1e20),
        ("asin", "float32", 1 - 2**-24),
        ("atanh", "float64", 1 - 2**-50),
        *(("sigmoid", dtype, x) for dtype in ("float32", "float64") for x in (-100, 30)),
        ("silu", "float32", -105),
        ("softplus", "float32", -100),
        ("erf", "float32", 9.1),
        ("ndtr", "float64", -35.1),
    ],
)
def test_derivatives_keep_their_digits_in_the_tails(library, name, dtype, x):
    x = np.array([x], dtype)
    found = library.numpy(lw.grad(getattr(lw, name))(library.array(x)))
    with mp.workprec(1500):
        wanted = exact(name, x.tolist(), 0).real
    assert found.dtype == dtype
    assert found[0] != 0
    assert abs(float(found[0]) - wanted) <= 4 * float(np.spacing(abs(x.dtype.type(wanted))))


def test_polygamma_differentiates_past_its_highest_order():
    assert lw.grad(lw.polygamma, 1)(20, 2.5) == pytest.approx(float(mp.psi(21, 2.5)), rel=1e-14)


def slope(function, *values, wrt=0):
    return np.array(lw.grad(lw.kernel(function), wrt)(*map(np.array, values))).tolist()


def test_kinks_follow_pytorch():
    assert slope(lambda x: abs(x), [-2.0, 0.0, 2.0]) == [-1, 0, 1]
    assert slope(lambda a, b: max(a, b), [0.0, 1.0, 2.0], 1.0, wrt=(0, 1)) == [
        [0, 0.5, 1],
        [1, 0.5, 0],
    ]
    assert slope(lambda x: lw.clamp(x, 0, 1), [-1.0, 0.0, 1.0, 2.0]) == [0, 1, 1, 0]
    assert slope(lambda x: round(x) + (x > 0) + int(x), [0.3]) == [0]


def test_a_branch_not_taken_leaves_the_gradient_clean():
    assert slope(lambda x: math.log(x) if x > 0 else x, [-1.0, 0.0, 2.0]) == [1, 1, 0.5]
    assert slope(lambda x: lw.where(x > 0, 1 / x, 0) * x, [0.0]) == [0]
    assert slope(lambda x: lw.sqrt(lw.clamp(x, min=0)), [-1.0, 4.0]) == [0, 0.25]
    assert slope(lambda x: max(lw.sqrt(x), 1), [0.0, 4.0]) == [0, 0.25]
    assert slope(lambda a, b: a**b, [0.0, 0.0], [0.0, 2.0], wrt=(0, 1))[0] == [0, 0]


def test_a_zero_tangent_does_not_hide_the_second_derivative():
    assert lw.grad(lw.grad(lw.kernel(lambda x: math.sin(x * x))))(0.0) == 2


def test_a_loop_differentiates_the_steps_that_ran(library):
    @lw.kernel
    def power(x, n):
        product = 1
        for _ in range(n):
            if product > 100:
                break
            product *= x
        return product

    x, n = library.array([2.0, 3.0, 11.0, 5.0]), library.array([3, 4, 9, 0])
    first = lw.grad(power)
    assert library.numpy(first(x, n)).tolist() == [12, 108, 22, 0]
    assert library.numpy(lw.grad(lw.grad(first))(x, n)).tolist() == [6, 72, 0, 0]


def test_a_gradient_can_be_used_in_a_kernel_and_differentiated_there():
    inner = lw.grad(lw.kernel(lambda y, x: x * y * y))

    def descend(x):
        for _ in range(int(x)):
            x -= 0.125 * inner(x, x)
        return x

    assert slope(lambda x: x * inner(x, x), [3.0]) == [54]
    assert slope(descend, [1.0, 2.5]) == [0.5, -0.25 * (1 - 0.9375 / 2)]


def test_grad_keeps_the_signature_and_dtype():
    kernel = lw.kernel(lambda x, *, gain=2.0: gain * gain * x)
    by_gain = lw.grad(kernel, "gain")(np.float16([3]), gain=5)
    assert (by_gain.dtype, by_gain[0]) == ("float16", 30)
    assert lw.grad(lw.sin)(np.int16([0])).dtype == np.sin(np.int16([0])).dtype
    assert pickle.loads(pickle.dumps(lw.grad(lw.square)))(3) == 6


def test_a_rule_replaces_the_body_and_survives_inlining():
    @lw.kernel
    def root(a, tolerance):
        r = a
        while abs(r * r - a) > tolerance:
            r = (r + a / r) / 2
        return r

    doubled = lw.grad(lw.kernel(lambda a: 2 * root(a, 1e-9)))
    assert doubled(1.0) == 2

    @root.partials
    def _(r, a, tolerance):
        return 0.5 / r, None

    assert doubled(1.0) == 1
    assert lw.grad(doubled)(1.0) == -0.5
    assert lw.grad(root, "tolerance")(1.0, 1e-9) == 0


def test_a_rule_for_several_outputs():
    pair = lw.kernel(lambda x, y: (round(x), round(y)))
    pair.partials(lambda results, x, y: ((1, None), (results[0], 3)))
    assert slope(lambda x: sum(pair(x, 2 * x)), [5.2]) == [1 + 5 + 6]


def test_what_has_no_derivative_is_refused():
    with pytest.raises(lw.KernelError, match="several outputs"):
        slope(lambda x: (x, x), [1.0])
    with pytest.raises(lw.KernelError, match="not holomorphic"):
        slope(lambda z: z * abs(z), [1j])
    assert slope(lambda z: z * z if z.real > 0 else z, [1 + 1j]) == [2 + 2j]
    with pytest.raises(ValueError, match="not a parameter"):
        lw.grad(lw.sin, 1)
    short = lw.kernel(lambda x, y, *, z=1.0: x * y * z)
    short.partials(lambda result, x, y, z: (y * z, x * z, 0))
    with pytest.raises(lw.KernelError, match="one entry per positional parameter"):
        lw.grad(short)(1.0, 2.0)
    short.partials(lambda result, x, y, z: (y * z, x * z))
    with pytest.raises(lw.KernelError, match="keyword parameter `z`"):
        lw.grad(short, "z")(1.0, 2.0)


def test_the_origin_has_pytorchs_gradients():
    assert slope(lambda y, x: lw.atan2(y, x), 0.0, 0.0, wrt=(0, 1)) == [0, 0]
    assert slope(lambda a, b: a**b, 0.0, 0.0, wrt=(0, 1)) == [0, 0]


def test_a_loop_in_a_rule_runs_only_for_elements_that_reach_the_call():
    square = lw.kernel(lambda x: x * x)

    @square.partials
    def _(result, x):
        total = 0
        while x != 0:
            x, total = x - 1, total + 2
        return total

    def repeated(x, n):
        for _ in range(n):
            if x > 0:
                x = square(x)
        return x

    assert slope(repeated, [-1.0, 2.0], 2) == [1, 32]


@pytest.mark.parametrize("x", [1e-12, 1e10])
def test_a_quotients_derivative_does_not_overflow_on_the_way(x):
    x = np.float32(x)
    assert slope(lambda x: x**-2, x) == pytest.approx(-2 * float(x) ** -3, rel=4e-7, abs=0)


def test_a_rule_on_an_integer_result_is_not_ignored():
    def step(x):
        return 1 if x > 0 else -1

    bare, floating = lw.kernel(step), lw.kernel(step, like="x")
    for kernel in (bare, floating):
        kernel.partials(lambda result, x: 1.0)
    assert slope(lambda x: 3 * floating(x), [0.5]) == [3]
    with pytest.raises(lw.KernelError, match="return a float"):
        slope(lambda x: 3.0 * bare(x), [0.5])


def test_a_position_counts_past_star_args_that_are_not_given():
    kernel = lw.kernel(lambda x, *rest, gain=2.0: x * gain)
    assert lw.grad(kernel, 1)(np.array(3.0)) == 3
