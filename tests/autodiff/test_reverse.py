"""The reverse sweep: its range, its promises about zeros, its loops and its size."""

import math

import numpy as np
import pytest

import lanewise as lw
from lanewise.kernel.derivations import Gradient
from lanewise.kernel.job import job_for
from tests.support.derivatives import NEAR_OVERFLOW, steps_of_time

INF, NAN = math.inf, math.nan


def pulled_back(job, positions):
    return job.derived(Gradient(job.count, job.keywords, positions, (True,)), 1)


def backward(function, inputs):
    return pulled_back(job_for(lw.kernel(function), inputs), tuple(range(inputs)))


def program(job):
    return job.describe((np.ones(1, np.float32),) * job.count).variant.program()


def count(program, op):
    return sum(x.op == op for x in program.usual)


def gradient(function, *values, weight=1.0, dtype="float32"):
    """By each argument. The backward kernel and `lw.grad` must agree on it."""
    arrays = [np.array([x], dtype) for x in values]
    found = np.array(backward(function, len(values))(*arrays, np.array([weight], dtype)))
    if weight == 1:
        partials = lw.grad(lw.kernel(function), tuple(range(len(values))))(*arrays)
        np.testing.assert_array_equal(partials, found)
    return found[:, 0].tolist()


@pytest.mark.parametrize(("function", "x", "expected"), NEAR_OVERFLOW)
def test_no_step_overflows_on_the_way_to_a_finite_gradient(function, x, expected):
    assert gradient(function, x) == [pytest.approx(expected, rel=1e-6, abs=0)]


def test_a_divisors_gradient_is_finite_in_either_order_of_its_factors():
    assert gradient(lambda a, b: a / b, 2.0**-100, 2.0**-70, weight=2.0**70)[1] == -(2.0**110)
    assert gradient(lambda a, b: a / b, 1, 2.0**-70, weight=2.0**-70)[1] == -(2.0**70)


@pytest.mark.parametrize(
    ("function", "values", "expected"),
    [
        (lambda x: math.sqrt(x) if x > 0 else 2 * x, [-1], [2]),
        (lambda x, y: x * (math.sqrt(y) if x > 0 else 3), [-1, -1], [3, 0]),
        (lambda x, y: math.sqrt(x * x + y * y), [0, 0], [0, 0]),
        (lambda x, y: math.sqrt(x * y), [2, 0], [0, INF]),
        (lambda x: x * math.sqrt(x), [0], [0]),
        (lambda x, y: lw.sigmoid(x * y), [INF, 2], [0, 0]),
        (lambda x: math.sqrt(abs(x) - x) + x, [3], [1]),
        (lambda x, y: math.sqrt(x * x + y * y - 2 * x * y), [3, 3], [0, 0]),
        (lambda x, y: math.sqrt(max(x, y) - x), [2, 1], [0, 0]),
    ],
)
def test_zero_times_anything_is_zero(function, values, expected):
    assert gradient(function, *values) == expected


def test_a_zero_cotangent_hides_what_its_element_holds():
    assert gradient(lambda x, y: math.exp(x * y), NAN, INF, weight=0) == [0, 0]
    assert np.isnan(gradient(lambda x, y: math.exp(x * y), NAN, 1)).all()


def test_an_element_that_needs_care_leaves_its_neighbours_alone(library):
    x = np.linspace(-2, 2, 67, dtype=np.float32)
    kernel = backward(lambda x, y: math.sqrt(x * x + y * y) * math.exp(x), 2)
    found = kernel(*map(library.array, (x, x[::-1].copy(), np.ones_like(x))))
    for i in (0, 32, 33, 34):
        alone = kernel(x[i : i + 1], x[::-1][i : i + 1], np.float32([1]))
        assert [library.numpy(each)[i] for each in found] == [each[0] for each in alone]
    assert library.numpy(found[0])[33] == 0


def test_loops_are_steps_of_the_sweep():
    def looped(x, y):
        a, b = math.exp(x / 0.01), x * y
        for _ in range(int(y)):
            a, b = a + b, b * y
        c = math.log(a)
        for _ in range(int(y)):
            for _ in range(int(y)):
                c += x
        return c * b

    x, y = float(np.float32(0.8)), 2.0
    c, b = x / 0.01 + 4 * x, x * y**3
    assert gradient(looped, x, y) == pytest.approx([104 * b + c * y**3, c * 3 * x * y**2], rel=1e-6)
    assert count(program(backward(looped, 2)), "loop") == 3


@pytest.mark.parametrize("step", [lambda z, c: z * z + c, lambda z, c: z.conjugate() * abs(z) + c])
def test_a_complex_loop_has_the_gradient_of_its_steps_written_out(step):
    def looped(z, c):
        for _ in range(int(c.real)):
            z = step(z, c)
        return z

    arguments = np.array([[0.25 - 0.5j], [2.125 + 0.5j], [1 - 2j]])
    expected = backward(lambda z, c: step(step(z, c), c), 2)(*arguments)
    np.testing.assert_allclose(backward(looped, 2)(*arguments), expected, rtol=1e-14)


def test_a_complex_function_of_a_real_argument():
    wave = lw.grad(lw.kernel(lambda t: lw.exp(2j * t) * t))
    assert wave(0.5) == pytest.approx(np.exp(1j) * (1 + 1j), rel=1e-15)


def test_a_wider_cotangent_or_tangent_does_not_change_the_function():
    kernel, arguments = lw.kernel(steps_of_time), (np.float32([1]), np.array([True]))
    back = pulled_back(job_for(kernel, 2), (0,))
    assert kernel(*arguments) == back(*arguments, np.ones(1))[0] == 1024
    assert job_for(kernel, 2).tangent((0,))(*arguments, np.ones(1))[0] == 1024
    twice = pulled_back(back, (2,))
    assert twice(*arguments, np.ones(1), np.ones(1))[0] == 1024


def test_a_rule_has_the_weak_dtype_of_the_call_that_ran():
    inner = lw.kernel(lambda x: x)
    inner.partials(lambda y, x: x * ((0.1 if x > 0 else 0.2) > 0.1))
    outer = lw.kernel(lambda x: lw.cast(inner(x), "float64"))
    x = np.float32([1])
    assert pulled_back(job_for(outer, 1), (0,))(x, np.ones(1))[0] == lw.grad(outer)(x)


def chain(*xs):
    y = xs[0]
    for x in xs[1:]:
        y = max(y * x + x, x) if y < 9 else y - x
    return y


def test_all_the_gradients_together_grow_no_faster_than_the_function():
    kernel = lw.kernel(chain)
    for derived in (backward(chain, 64), job_for(lw.grad(kernel, tuple(range(64))), 64)):
        assert program(derived).size < 7 * program(job_for(kernel, 64)).size


def test_partial_derivatives_by_arguments_of_every_kind_at_once():
    slopes = lw.grad(lw.kernel(lambda z, n, t: z * z * n * t), (2, 1, 0, 2))
    assert slopes(1 + 1j, 3, 0.5) == (6j, 1j, 3 + 3j, 6j)


@pytest.mark.parametrize("function", [lw.sigmoid, lw.silu, lw.softplus, lw.tanh])
def test_an_activation_and_its_slope_share_their_exponential(function):
    def gated(x, y):
        return function(x) * y

    assert count(program(backward(gated, 2)), "shift_left") == 1


def test_the_usual_path_has_no_guard_against_zeros():
    def formula(x, y):
        return lw.exp(x * y) / lw.sqrt(x + y) * lw.sin(y)

    guards = count(program(backward(formula, 2)), "eq")
    assert guards == count(program(job_for(lw.kernel(formula), 2)), "eq")


def test_a_default_is_the_run_time_value_that_it_was_in_the_call():
    def function(x, n=3, shape=lw.sin, *, gain=np.ones(1), terms=(1, 2)):  # noqa: B008
        # A constant exponent would be written out as products, which round twice.
        return shape(x) * gain * terms[1] if x**n == lw.pow(x, 3.0) else 0 * x

    x, job = np.linspace(1, 2, 50), job_for(lw.kernel(function), 1)
    assert (x * x * x != lw.pow(x, 3.0)).any()
    for derived in (pulled_back(job, (0,)), job.tangent((0,))):
        np.testing.assert_array_equal(derived(x, np.ones(1))[0], 2 * lw.cos(x))
    twice = pulled_back(pulled_back(job, (0,)), (0,))
    np.testing.assert_array_equal(twice(x, np.ones(1), np.ones(1))[0], -2 * lw.sin(x))
