"""Subclasses of `Tensor` keep their class, as with PyTorch's own functions, or are refused."""

import pytest
import torch

import lanewise as lw
from tests.support.training import assert_agree, eager_snake, polar, sample, snake


class Tagged(torch.Tensor):
    pass


class Deeper(Tagged):
    pass


class Unrelated(torch.Tensor):
    pass


class Ruled(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        if func is torch.exp:
            return lw.exp2(args[0].as_subclass(torch.Tensor))
        return super().__torch_function__(func, types, args, kwargs)


class Weight(torch.nn.Parameter):
    pass


CALLS = {
    "call": lambda x, y: snake(x, y),
    "several results": lambda x, y: polar(x, y)[1],
    "keyword": lambda x, y: snake(y, alpha=x),
    "sum": lambda x, y: snake.sum(x, y, axis=0),
    "foreach": lambda x, y: snake.foreach([y, x], y)[1],
    "cross": lambda x, y: lw.cross(x, y),
    "loss": lambda x, y: lw.mse_loss(x, y),
}


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_plain_subclass_is_kept(device, call, requires_grad):
    x, y = (sample(device, 3, requires_grad=requires_grad) for _ in range(2))
    for _ in range(3):
        result = call(x.as_subclass(Tagged), y)
        assert type(result) is Tagged
        torch.testing.assert_close(result.as_subclass(torch.Tensor), call(x, y))
    with pytest.raises(TypeError, match=r"Ruled, whose own __torch_function__"):
        call(x.as_subclass(Ruled), y)


def test_gradients_pass_through_a_subclass(device):
    def through(function):
        return lambda x, y: function(x.as_subclass(Tagged), y).as_subclass(torch.Tensor)

    assert_agree(through(snake), through(eager_snake), sample(device, 2, 3), sample(device, 3))


def test_the_class_is_the_one_that_pytorch_gives(device):
    x = sample(device, 3, requires_grad=False)
    for a, b in [(x.as_subclass(Tagged), x.as_subclass(Deeper)), (Weight(x), x)]:
        assert type(lw.add(a, b)) is type(torch.add(a, b))
    assert [type(y) for y in lw.neg.foreach([x, x.as_subclass(Tagged)])] == [torch.Tensor, Tagged]
    out = x.clone().as_subclass(Tagged)
    assert lw.neg(x, out=out) is out and lw.neg.foreach([x], out=[out])[0] is out
    with pytest.raises(TypeError, match="unrelated"):
        lw.add(x.as_subclass(Tagged), x.as_subclass(Unrelated))


def test_a_subclass_may_call_kernels_in_its_own_rule(device):
    assert torch.exp(torch.full((1,), 3.0, device=device).as_subclass(Ruled)).item() == 8


def test_a_subclass_inside_torch_compile(device):
    x = sample(device, 3, requires_grad=False)
    function = torch.compile(lambda x: lw.exp(x), fullgraph=True)
    result = function(x.as_subclass(Tagged))
    assert type(result) is Tagged
    torch.testing.assert_close(result.as_subclass(torch.Tensor), x.exp())
    with pytest.raises((TypeError, RuntimeError), match="__torch_function__"):
        function(x.as_subclass(Ruled))
