"""`requires_grad` and `torch.is_grad_enabled()`. The plain function is the oracle."""

import itertools

import pytest

import lanewise as lw

torch = pytest.importorskip("torch")


def frozen_times(x, y):
    return (x.detach() if torch.is_tensor(x) and x.requires_grad else x) * y + x


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient


def answers(x, y):
    with torch.no_grad():
        inside = [x.requires_grad, (2 * x).requires_grad, torch.is_grad_enabled()]
    made = x, x.sin() + y, (x > 0) * y, x.detach(), torch.ones_like(x), Doubled.apply(y)
    found = [*inside, *(z.requires_grad for z in made), torch.is_grad_enabled()]
    return x * sum(answer * 2**i for i, answer in enumerate(found))


def test_answers_follow_the_call():
    kernel = lw.kernel(answers)
    for first, second, mode in [*itertools.product((False, True), repeat=3)] * 2:
        x, y = torch.ones(3, requires_grad=first), torch.ones(3, requires_grad=second)
        with torch.set_grad_enabled(mode):
            assert kernel(x, y).tolist() == answers(x, y).tolist()


def test_gradients():
    x, y = (torch.tensor(z, requires_grad=True) for z in ([1.0, 2], [3.0, 5]))
    ours, theirs = (
        torch.autograd.grad(f(x, y).sum(), (x, y)) for f in (lw.kernel(frozen_times), frozen_times)
    )
    torch.testing.assert_close(ours, theirs)


def test_where_it_is_not_known():
    kernel, x = lw.kernel(frozen_times), torch.ones(2)
    with pytest.raises(lw.KernelError, match="pass the answer"):
        kernel.foreach([x], [x])
    with pytest.raises(lw.KernelError, match="pass the answer"):
        lw.grad(kernel)(x, x)


WEIGHT = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize(
    "take",
    [
        lambda x, pair: x[:],
        lambda x, pair: x[None],
        lambda x, pair: x.T.T,
        lambda x, pair: x.reshape(x.shape),
        lambda x, pair: x.expand_as(x),
        lambda x, pair: x.flatten(1),
        lambda x, pair: x.contiguous(),
        lambda x, pair: torch.nn.functional.dropout(x, training=False),
        lambda x, pair: torch.nn.functional.dropout(WEIGHT, 0.0),
        lambda x, pair: pair[1],
        lambda x, pair: WEIGHT.view(1, -1),
        lambda x, pair: WEIGHT[1],
        lambda x, pair: WEIGHT.float(),
    ],
)
def test_a_view_under_no_grad_has_a_gradient_only_if_it_is_the_tensor_itself(take):
    def function(x):
        pair = torch.stack([x, 2 * x])
        with torch.no_grad():
            taken = take(x, pair)
        return (taken[None] * x).sum()

    x = torch.arange(6.0, dtype=torch.float64).view(2, 3).requires_grad_()
    ours, theirs = (
        torch.autograd.grad(f(x), [x, WEIGHT], materialize_grads=True)
        for f in (lw.kernel(function), function)
    )
    torch.testing.assert_close(ours, theirs)
