"""A kernel's name in PyTorch's profiler, in autograd's graph and on the GPU."""

import pytest
import torch

import lanewise as lw
from tests.support.training import polar, sample, snake


def events(run):
    with torch.profiler.profile() as profile:
        run()
    return [event.name for event in profile.events()]


FORMS = {
    "call": lambda k, x: k(x, 2.0),
    "sum": lambda k, x: k.sum(x, 2.0),
    "foreach": lambda k, x: k.foreach([x, x[1:]], 2.0)[0],
    "vmap": lambda k, x: torch.vmap(lambda row: k(row, 2.0))(x),
    # Python plans each call on a lazily negated tensor.
    "unplanned": lambda k, x: k(torch._neg_view(x), 2.0),
    "unplanned foreach": lambda k, x: k.foreach([torch._neg_view(x), x], 2.0)[0],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("has_gradient", [False, True])
def test_each_call_is_one_event(device, form, has_gradient):
    kernel, x = lw.kernel(snake.__wrapped__), sample(device, 2, 3)
    with torch.set_grad_enabled(has_gradient):
        assert events(lambda: [FORMS[form](kernel, x) for _ in range(3)]).count("snake") == 3


@pytest.mark.parametrize("form", ["call", "sum", "foreach"])
def test_a_backward_pass(device, form):
    x = sample(device, 2, 3)
    for _ in range(2):
        y = FORMS[form](snake, x)
        assert y.grad_fn.name() == type(y.grad_fn).__name__ == "snakeBackward"
        names = events(y.sum().backward)
        assert names.count("snakeBackward") == names.count("backward(snake)") == 1
    assert polar(x, x)[0].grad_fn.name() == "polarBackward"


def test_out_a_builtin_and_a_compiled_graph(device):
    x = sample(device, 3, requires_grad=False)
    compiled = torch.compile(lambda x: snake(x, 2.0), backend="aot_eager", fullgraph=True)
    compiled(x)
    names = events(lambda: (compiled(x), lw.erfcx(x, out=x)))
    assert names.count("snake") == names.count("erfcx") == 1


def test_a_call_that_raises_ends_its_event(device):
    @lw.kernel
    def bounded(x, limit):
        assert limit < 1
        return min(x, limit)

    x = sample(device, 3, requires_grad=False)
    with torch.profiler.profile() as profile:
        with pytest.raises(AssertionError):
            bounded(x, 2.0)
        x.cos()
    assert [x.cpu_parent for x in profile.events() if x.name == "aten::cos"] == [None]


def test_nothing_is_recorded_between_profiles(device):
    x = sample(device, 3, requires_grad=False)
    schedule = torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=1)
    with torch.profiler.profile(schedule=schedule) as profile:
        for _ in range(6):
            snake(x, 2.0)
            profile.step()
    assert [event.name for event in profile.events()].count("snake") == 2


@pytest.mark.gpu
def test_gpu_functions():
    x = sample("cuda", 1000)
    names = events(lambda: (snake.sum(x, x).backward(), polar(x, x), torch.cuda.synchronize()))
    assert {"lanewise_snake", "lanewise_backward_snake", "lanewise_polar"} <= set(names)
