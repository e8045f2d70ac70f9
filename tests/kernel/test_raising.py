"""An element that would raise in Python makes the call raise, or gives NaN if it is asked to."""

import contextlib
import math

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import only_replays, warm

GOOD, MIXED = [0.5, 2.0, 3.0], [-3.0, -0.5, 0.0, 0.5, 2.0, 800.0]
FUNCTIONS = []


def checked(function):
    FUNCTIONS.append(function)
    return function


@checked
def root(x):
    if x >= 0:
        return math.sqrt(x)
    raise ValueError(f"{x:.1f} is negative")


@checked
def asserts(x):
    assert x < 100, "too large"
    return x


@checked
def checks_the_whole_array(x):
    if not np.all(x > -1) or np.any(x > 100):
        raise OverflowError
    return x


@checked
def leaves_a_variable_unbound(x):
    if x > 0:
        y = x
    return y + 1


def _maybe(x):
    if x > 0:
        return x
    return None


@checked
def uses_none(x):
    return 7 if _maybe(x + 1) is None else _maybe(x) * 2


@checked
def raises_in_a_loop(x):
    steps = 0
    while x < 10:
        if steps > 8:
            raise ArithmeticError("no convergence")
        x, steps = x * 2, steps + 1
    return x


@checked
def does_not_loop_once_it_has_raised(x):
    if x <= 0:
        raise ValueError
    while x < 10:
        x *= 2
    return x


@checked
def reflects(x):
    return -reflects(-x) if x < 0 else math.log1p(x)


@checked
def handles(x):
    y = 1.0
    try:
        y = 1 / x
        y = math.log(x) + math.exp(x)
    except ZeroDivisionError:
        return -1.0
    except (OverflowError, KeyError):
        y += 100
    except ValueError:
        if x < -1:
            raise
    else:
        y *= 2
    return y


@checked
def handles_a_helper_and_a_loop(x):
    try:
        return root(x) + raises_in_a_loop(x) + {}["absent"]
    except ValueError:
        return -1.0
    except ArithmeticError:
        return -2.0
    except KeyError:
        return x


@checked
def suppresses(x):
    y = 7.0
    with contextlib.suppress(ZeroDivisionError):
        y = 1 / x
    return y


@checked
def stops_at_the_entry_that_decides(x):
    return float(any(root(y) > 0.5 for y in (abs(x), x)))


def outcome(function, x):
    try:
        return function(x)
    except Exception as error:
        return error


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_each_element_does_what_python_does(function):
    expected = [outcome(function, x) for x in MIXED]
    values = [math.nan if isinstance(x, Exception) else x for x in expected]
    np.testing.assert_allclose(lw.kernel(function, errors="nan")(np.array(MIXED)), values, 1e-15)
    kernel = lw.kernel(function)
    np.testing.assert_allclose(kernel(np.array(GOOD)), list(map(function, GOOD)), 1e-15)
    for position, error in enumerate(expected):
        if isinstance(error, Exception):
            with pytest.raises(type(error), match=r"element at \(3,\)"):
                kernel(np.array([*GOOD, *MIXED[position:]]))


def test_the_first_element_raises_its_own_message_and_nothing_is_written(library):
    kernel, out = lw.kernel(root), library.array(np.zeros((2, 2)))
    for _ in range(2):
        with pytest.raises(ValueError, match=r"(?s)-2\.0 is negative.*\(1, 0\)"):
            kernel(library.array([[1.0, 4.0], [-2.0, -3.0]]), out=out)
        assert not library.numpy(out).any()
    good, bad = library.array([1.0, 4.0]), library.array([-1.0])
    assert kernel.sum(good) == 3 and library.numpy(kernel.foreach([good])[0]).tolist() == [1, 2]
    for call in (lambda: kernel.mean(bad), lambda: kernel.foreach([good, bad], out=[good, bad])):
        with pytest.raises(ValueError, match="negative"):
            call()
    assert library.numpy(good).tolist() == [1, 4]


def guarded(x, strict, limit):
    if strict and x < 0:
        raise ValueError("negative")
    if x > 5:
        assert limit > 0
    return x


def test_a_check_that_the_numbers_rule_out_costs_nothing_and_one_not_taken_does_not_fire():
    kernel, x = lw.kernel(guarded), np.array([-1.0])
    warm(kernel, x, False, 1)
    with only_replays():
        assert kernel(x, False, 1) == -1
    assert kernel(x, False, 0) == -1
    with pytest.raises(ValueError, match="negative"):
        kernel(x, True, 1)
    with pytest.raises(AssertionError):
        kernel(-9 * x, False, 0)


def test_a_returned_none_and_a_deep_recursion_are_errors_of_the_element():
    def halvings(x):
        return 0 if x < 1 else 1 + halvings(x / 2)

    assert lw.kernel(halvings)(np.array([0.5, 9.0])).tolist() == [0, 4]
    with pytest.raises(RecursionError, match="write a loop"):
        lw.kernel(halvings)(np.array([1e9]))
    assert lw.kernel(halvings, errors="nan")(np.array([1e9])) == 0
    with pytest.raises(TypeError, match="`return` missing"):
        lw.kernel(_maybe)(np.array([1.0, -1.0]))


def test_gradients_and_compilation():
    torch = pytest.importorskip("torch")
    x = torch.tensor([4.0, -1.0], requires_grad=True)
    lw.kernel(root, errors="nan")(x).nansum().backward()
    compiled = torch.compile(lambda x, k=lw.kernel(root): k(x), backend="aot_eager", fullgraph=True)  # noqa: B008
    compiled(x[:1]).sum().backward()
    assert x.grad.tolist() == [0.5, 0]
    with pytest.raises(ValueError, match="negative"):
        compiled(x[1:])


def test_jax_raises_eagerly_and_points_to_nan_under_jit():
    jax = pytest.importorskip("jax")
    kernel, x = lw.kernel(root), jax.numpy.array([4.0, -1.0])
    assert kernel(x[:1]) == 2 and jax.grad(kernel.sum)(x[:1]) == 0.25
    with pytest.raises(ValueError, match=r"-1\.0 is negative"):
        kernel(x)
    with pytest.raises(lw.KernelError, match='errors="nan"'):
        jax.jit(kernel)(x)
    assert jax.jit(lambda x: lw.kernel(guarded)(x, False, 1))(x).tolist() == [4, -1]


def test_a_masked_element_does_not_raise():
    assert lw.kernel(root)(np.ma.array([4.0, -1.0], mask=[0, 1])).tolist() == [2, None]


@pytest.mark.gpu
def test_graph_capture_is_refused():
    torch = pytest.importorskip("torch")
    kernel, x = lw.kernel(root), torch.ones(4, device="cuda")
    kernel(x)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.add_(1)
        with pytest.raises(lw.KernelError, match='errors="nan"'):
            kernel(x)
