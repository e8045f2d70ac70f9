"""Reverse and forward mode on kernels, their sums and their lists, against PyTorch's operators."""

import gc
import weakref
from functools import partial
from unittest import mock

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import lanewise as lw
from tests.support.derivatives import NEAR_OVERFLOW, steps_of_time
from tests.support.paths import only_replays, warm
from tests.support.training import (
    assert_agree,
    eager_polar,
    eager_snake,
    polar,
    sample,
    snake,
    with_gradients,
)

SHAPES = [
    ((2, 3, 4), (2, 3, 4)),
    ((2, 3, 4), (3, 1)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), ()),
    ((2, 1, 4), (3, 1)),
    ((1, 1, 4), (4,)),
    ((1, 3, 4), (1, 1, 1)),
    ((), ()),
    ((0, 3), (3,)),
    ((0, 3), (1, 1)),
]


class Launches(TorchDispatchMode):
    """Notes each operator that computes: a kernel by its name, with the shapes that it gives."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        results = operator(*args, **kwargs or {})
        if operator.namespace == "lanewise":
            self.seen.append((args[0].partition(":")[0], [tuple(x.shape) for x in results]))
        elif not operator.is_view:
            self.seen.append(operator)
        return results


@pytest.mark.parametrize(("first", "second"), SHAPES)
def test_broadcast_gradients(device, first, second):
    assert_agree(snake, eager_snake, sample(device, *first), sample(device, *second))


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1, (2, 0), [0, 1]])
def test_sum_and_mean(device, name, axis, keepdims):
    assert_agree(
        lambda x, a: getattr(snake, name)(x, a, axis=axis, keepdims=keepdims),
        lambda x, a: getattr(eager_snake(x, a), name)(dim=axis, keepdim=keepdims),
        sample(device, 2, 3, 4),
        sample(device, 3, 1),
    )


def test_an_empty_mean_has_a_gradient_of_zero(device):
    x, alpha = sample(device, 0, 3), sample(device, 3)
    assert torch.autograd.grad(snake.mean(x, alpha), alpha)[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "function",
    [
        snake,
        lambda x, a: snake.mean(x, alpha=a, axis=1),
        lambda x, a: polar(x, a, scale=3)[:2],
        lambda x, a: polar.sum(a, x, scale=a, axis=0)[:2],
        lambda x, a: tuple(snake.foreach([x, a], [a, a])),
        lambda x, a: lw.cross(x, a, dim=1),
    ],
)
def test_second_order_forward_mode_and_batched_gradients(device, function):
    inputs = (sample(device, 2, 3, 2), sample(device, 3, 1))
    assert gradcheck(function, inputs, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(
        function, inputs, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True
    )


def test_several_outputs_and_keywords(device):
    radius, angle, scale = sample(device, 3, 4), sample(device, 4), sample(device)
    assert_agree(
        lambda r, a, s: polar(angle=a, scale=s, radius=r),
        lambda r, a, s: eager_polar(r, a, scale=s),
        radius,
        angle,
        scale,
    )
    assert_agree(lambda *x: polar(*x)[1], lambda *x: eager_polar(*x)[1], radius, angle)
    assert not polar(radius, angle)[2].requires_grad


def test_static_and_constant_arguments(device):
    @lw.kernel(static="powers")
    def series(x, powers, sign="plus", shift=None):
        total = sum(x**n for n in powers) + (0 if shift is None else shift)
        return total if sign == "plus" else -total

    x = sample(device, 5)
    assert_agree(lambda x: series(x, (1, 3), "minus"), lambda x: -(x + x**3), x)
    assert_agree(lambda x: series(x, shift=x, powers=(2,)), lambda x: x**2 + x, x)


def test_a_kernel_that_is_not_holomorphic(device):
    mixed = lw.kernel(lambda z, w, x: abs(z) * lw.conj(w) + lw.exp(z) * x)
    z, w = (sample(device, *shape, dtype=torch.complex128) for shape in [(2, 3), (3,)])
    x = sample(device, 2, 1)
    assert_agree(
        lambda z, w, x: torch.view_as_real(mixed(z.conj(), w, x)),
        lambda z, w, x: torch.view_as_real(abs(z) * w.conj() + z.conj().exp() * x),
        z,
        w,
        x,
    )
    assert gradgradcheck(mixed, (z, w, x), check_fwd_over_rev=True, fast_mode=True)


def test_one_launch_gives_only_the_gradients_needed(device):
    x, alpha = sample(device, 2, 3, 4), sample(device, 3, 1)
    weight = x.detach()
    with Launches() as launches:
        torch.autograd.grad(snake(x, alpha), (x, alpha), weight)
        total = snake.mean(weight, alpha)
        torch.autograd.grad(total, alpha, total)
    assert launches.seen == [
        ("snake", [(2, 3, 4)]),
        ("backward(snake)", [(2, 3, 4), (3, 1)]),
        ("snake", [()]),
        ("backward(snake)", [(3, 1)]),
    ]


def test_only_the_inputs_are_saved(device):
    x, alpha, saved = sample(device, 8), sample(device), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        snake(x, alpha)
    assert [each.data_ptr() for each in saved] == [x.data_ptr(), alpha.data_ptr()]


def test_a_graph_is_freed_without_the_cycle_collector(device):
    middle = sample(device, 4) * 2
    alive, results = weakref.ref(middle), (snake(middle, 2.0), snake.foreach([middle], 2.0))
    outputs = [weakref.ref(results[0]), weakref.ref(results[1][0])]
    gc.disable()
    try:
        del middle, results
        assert [each() for each in (alive, *outputs)] == [None] * 3
    finally:
        gc.enable()


def test_a_half_precision_sum_of_gradients_is_not_rounded_on_the_way(device):
    x = torch.full((4096, 2), 0.75, dtype=torch.bfloat16, device=device)
    weight = torch.ones(2, dtype=torch.bfloat16, device=device, requires_grad=True)
    lw.mul(x, weight).backward(torch.ones_like(x))
    assert weight.grad.dtype is torch.bfloat16
    assert weight.grad.tolist() == [3072, 3072]


def test_each_gradient_has_its_own_dtype_and_memory_order(device):
    x = sample(device, 4, 3, dtype=torch.float32).mT
    alpha = sample(device, 4, dtype=torch.float64)
    result, gradients = with_gradients(snake, x, alpha)
    assert [each.dtype for each in gradients] == [torch.float32, torch.float64]
    assert result.stride() == gradients[0].stride() == x.stride()


@pytest.mark.gpu
def test_a_cpu_scalar_beside_cuda_tensors_gets_its_gradient():
    assert_agree(snake, eager_snake, sample("cuda", 5), sample("cpu"))


def test_foreach_takes_one_batch_in_each_pass(device):
    xs = [sample(device, 3), sample(device, 2, 2), sample(device, 4, requires_grad=False)]
    with Launches() as launches:
        results = snake.foreach(xs, [2.0, 3.0, 4.0])
        torch.autograd.grad(results[:2], xs[:2], xs[:2])
    assert [each.requires_grad for each in results] == [True, True, False]
    assert launches.seen == [("snake", [(3,), (2, 2), (4,)]), ("backward(snake)", [(3,), (2, 2)])]


def test_foreach_with_shared_broadcast_and_unused_entries(device):
    radii = [sample(device, 3), sample(device, 2, 3), sample(device, 0), sample(device, 3)]
    assert_agree(
        lambda rs, a: [column[:3] for column in polar.foreach(rs, a, scale=2)],
        lambda rs, a: [[eager_polar(r, a, scale=2)[i] for r in rs[:3]] for i in range(3)],
        radii,
        sample(device, 1),
    )


@pytest.mark.parametrize("dim", [0, -1])
def test_cross(device, dim):
    assert_agree(
        lambda a, b: lw.cross(a, b, dim=dim),
        lambda a, b: torch.linalg.cross(a, b, dim=dim),
        sample(device, 3, 4, 3),
        sample(device, 3, 1, 3),
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda x, out: snake(x, 2.0, out=out),
        lambda x, out: snake.foreach([x], 2.0, out=[out]),
        lambda x, out: polar(x, 1.0, out=(out, None, None)),
        lambda x, out: lw.cross(x, x, out=out),
        lambda x, out: lw.mse_loss(x, 1.0, reduction="none", out=out),
    ],
)
def test_out_is_refused_where_a_gradient_is_needed(device, write):
    x, out = sample(device, 3), torch.full((3,), 7.0, dtype=torch.float64, device=device)
    with pytest.raises(RuntimeError, match="out= cannot be differentiated"):
        write(x, out)
    with pytest.raises(RuntimeError, match="out= cannot be differentiated"):
        write(out, x)
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="cannot be differentiated"):
        write(forward_ad.make_dual(x.detach(), out), out)
    assert out.tolist() == [7] * 3
    with torch.no_grad():
        write(x, out)
    assert 7 not in out.tolist()


def test_out_is_taken_for_results_that_have_no_gradient(device):
    out = torch.zeros(3, dtype=torch.bool, device=device)
    assert lw.gt(sample(device, 3), 0, out=out) is out
    assert out.all()


@pytest.mark.parametrize("forward", [snake, snake.sum, lambda x, a: snake.foreach([x], a)[0]])
def test_overwriting_a_saved_input_makes_backward_raise(device, forward):
    x = sample(device, 3, requires_grad=False)
    loss = forward(x, sample(device, 3)).sum()
    lw.neg(x[1:], out=x[1:])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_result_may_be_overwritten(device):
    assert_agree(
        lambda x: snake(x, 2.0).mul_(3), lambda x: eager_snake(x, 2.0) * 3, sample(device, 3)
    )


def test_a_captured_variable_must_not_change_before_backward(device):
    slope = 2.0
    scaled, x = lw.kernel(lambda x: slope * x), sample(device, 1)
    stale = scaled(x)
    slope = 3.0
    fresh = scaled(x)
    with pytest.raises(RuntimeError, match="has changed since the forward pass"):
        stale.backward()
    assert torch.autograd.grad(fresh, x)[0].item() == 3


def test_a_branch_not_taken_leaves_the_gradient_clean(device):
    safe = lw.kernel(lambda x: lw.sqrt(x) if x > 0 else 3 * x)
    x = torch.tensor([-1.0, 0.0, 4.0], device=device, requires_grad=True)
    safe.sum(x).backward()
    assert x.grad.tolist() == [3, 3, 0.25]


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(device, use_reentrant):
    def block(x, alpha):
        return snake.mean(snake.foreach([snake(x, alpha)], alpha)[0], alpha, axis=0)

    x, alpha = sample(device, 2, 3), sample(device, 3)
    expected = torch.autograd.grad(block(x, alpha).sum(), (x, alpha))
    checkpoint(block, x, alpha, use_reentrant=use_reentrant).sum().backward()
    torch.testing.assert_close((x.grad, alpha.grad), expected)


def test_autocast_leaves_a_kernel_to_follow_its_operands(device):
    x, weight = (sample(device, 4, 4, dtype=torch.float32) for _ in range(2))
    with torch.autocast(device, torch.bfloat16):
        hidden = x @ weight
        results = [snake(hidden, 2.0), snake(hidden, weight), lw.mse_loss(hidden, hidden / 2)]
        expected = torch.nn.functional.mse_loss(hidden, hidden / 2)
    assert [each.dtype for each in results] == [torch.bfloat16, torch.float32, torch.float32]
    torch.testing.assert_close(results[2], expected)
    torch.testing.assert_close(
        torch.autograd.grad(results[2], x, retain_graph=True),
        torch.autograd.grad(expected, x),
        rtol=0.02,
        atol=0,
    )


def test_bad_calls_keep_their_errors(device):
    x = sample(device, 3)
    with pytest.raises(ValueError, match="'alpha' has shape"):
        snake(x, sample(device, 4))
    with pytest.raises(IndexError, match="'axis' is 1"):
        snake.sum(x, 1.0, axis=1)
    with pytest.raises(TypeError, match="one library"):
        snake(x, x.detach().cpu().numpy())
    with pytest.raises(TypeError, match="sparse"):
        snake(x.detach().to_sparse().requires_grad_(), 1.0)
    assert "float64" in snake.explain(x, 1.0)


def test_a_sparse_gradient_may_come_back():
    weights = torch.ones(3, 2, requires_grad=True)
    torch.nn.functional.embedding(
        torch.tensor([1, 1]), lw.mul(weights, 2.0), sparse=True
    ).sum().backward()
    assert weights.grad.tolist() == [[0, 0], [4, 4], [0, 0]]


@pytest.mark.parametrize("form", ["call", "keyword", "sum"])
def test_the_fast_path_records_a_gradient_without_asking_python(device, form):
    def run(kernel, x, alpha):
        return kernel(x, alpha=alpha) if form == "keyword" else kernel(x, alpha)

    ours, theirs = (
        (snake.sum, lambda *x: eager_snake(*x).sum()) if form == "sum" else (snake, eager_snake)
    )
    inputs = sample(device, 2, 3), sample(device, 3)
    warm(with_gradients, partial(run, ours), *inputs)
    with only_replays(), mock.patch("lanewise.kernel.registry.find", side_effect=AssertionError):
        assert_agree(partial(run, ours), partial(run, theirs), *inputs)


def test_the_gradient_is_of_the_function_that_ran(device):
    x = torch.ones(3, device=device, requires_grad=True)
    y = lw.kernel(steps_of_time)(x, torch.ones(3, dtype=torch.bool, device=device))
    assert y.tolist() == torch.autograd.grad(y.sum(), x)[0].tolist() == [1024] * 3


@pytest.mark.parametrize(("function", "x", "expected"), NEAR_OVERFLOW[:4])
def test_a_finite_gradient_does_not_overflow_on_the_way(device, function, x, expected):
    x = torch.tensor([float(x)], device=device, requires_grad=True)
    (found,) = torch.autograd.grad(lw.kernel(function)(x), x)
    assert found.item() == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_default_tensor_must_be_passed_for_a_gradient():
    x, weight = sample("cpu", 2), sample("cpu", 2, requires_grad=False)
    kernel = lw.kernel(lambda x, w=weight: x * w)
    for result in (kernel(x), kernel.sum(x), kernel.foreach([x])[0]):
        with pytest.raises(lw.KernelError, match="default of `w`"):
            result.sum().backward()
    torch.testing.assert_close(torch.autograd.grad(kernel.sum(x, weight), x)[0], weight)


def test_equal_gradients_do_not_share_memory(device):
    """If they did, autograd would adopt a view of it for each leaf, and add to it twice."""
    x, y = sample(device, 6), sample(device, 6)
    for _ in range(2):
        lw.add.sum(x.view(2, 3), y.view(2, 3)).backward()
    assert x.grad.tolist() == y.grad.tolist() == [2] * 6
