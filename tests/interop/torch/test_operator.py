"""Tensors without memory, tracers other than torch.compile, dispatch modes and CUDA graphs."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import lanewise as lw
from lanewise.interop.torch import names
from lanewise.interop.torch.sites import SITES
from tests.support.training import assert_agree, polar, sample, snake, with_gradients


def varied(x, alpha):
    return (
        polar(x, alpha, scale=2),
        snake(x.mT, alpha.sum().double()),
        snake.mean(x, alpha, axis=1),
        polar.sum(x, alpha, axis=0, keepdims=True),
        snake.foreach([x[0], alpha.bfloat16()], 2),
        lw.cross(x, alpha, dim=1),
        lw.smooth_l1_loss(x, alpha),
    )


def inputs(device):
    return sample(device, 2, 4, 3, dtype=torch.float32).mT, sample(
        device, 3, 1, dtype=torch.float32
    )


def outline(results):
    """All but the values, and the strides of axes of length 1."""
    return [
        (x.shape, x.dtype, [step for step, n in zip(x.stride(), x.shape, strict=True) if n > 1])
        for x in tree_leaves(results)
    ]


def test_meta_and_fake_tensors_get_the_real_shapes_dtypes_and_strides(device):
    real = inputs(device)
    expected = outline(with_gradients(varied, *real))
    meta = with_gradients(varied, *inputs("meta"))
    with FakeTensorMode() as mode:
        fake = with_gradients(varied, *map(mode.from_tensor, real))
    assert outline(meta) == outline(fake) == expected
    assert {x.device.type for x in tree_leaves(meta)} == {"meta"}
    assert {x.device.type for x in tree_leaves(fake)} == {device}


def test_meta_tensors_are_checked_like_real_ones():
    x = torch.empty(3, device="meta")
    assert snake(x, torch.tensor(2.0), out=x) is x
    with pytest.raises(ValueError, match="'alpha' has shape"):
        snake(x, x[:2])
    with pytest.raises(ValueError, match="'out' has shape"):
        snake(x, 1.0, out=x[:2])
    with pytest.raises(TypeError, match="same-kind"):
        snake(x, 1.0, out=x.int())
    with pytest.raises(TypeError, match="one device"):
        snake(x, torch.ones(3))
    with pytest.raises(TypeError, match="one device"):
        snake(x[0], 1.0, out=torch.ones(()))
    with pytest.raises(TypeError, match="one library"):
        snake(x, torch.ones(3).numpy())
    with pytest.raises(TypeError, match="dtypes, not float32"):
        lw.bitwise_not(x)


@pytest.mark.parametrize("mode", ["real", "symbolic"])
def test_a_traced_graph_computes_and_differentiates(device, mode):
    graph = make_fx(varied, tracing_mode=mode)(*inputs(device))
    assert_agree(graph, varied, *inputs(device))


def test_a_graph_gives_the_strides_that_it_was_traced_with(device):
    x = sample(device, 3, 3, requires_grad=False)
    result = make_fx(lambda x: snake(x, 2.0).view(9))(x)(x.mT)
    torch.testing.assert_close(result, snake(x.mT, 2.0).reshape(9))


def test_a_graph_refuses_a_kernel_whose_dtype_has_changed(device):
    dtype, x = "float32", sample(device, 3, requires_grad=False)
    convert = lw.kernel(lambda x: lw.cast(x, dtype))
    graph = make_fx(lambda x: convert(x))(x)
    dtype = "float16"
    with pytest.raises(RuntimeError, match="trace it again"):
        graph(x)


def test_a_graph_from_another_process_is_refused():
    snake(torch.empty(1, device="meta"), 1.0)
    with pytest.raises(RuntimeError, match="traced in another process"):
        torch.ops.lanewise.call("unknown:0:1", [torch.ones(1)], [])


def test_a_kernel_of_the_same_name_does_not_answer_for_another(monkeypatch):
    def site_of(factor):
        """As a new process would name it."""
        for table in ("_tokens", "_objects", "_counts", "_latest"):
            monkeypatch.setattr(names, table, type(getattr(names, table))())
        kernel = lw.kernel(lambda x: factor * x)
        graph = make_fx(lambda x: kernel(x), tracing_mode="fake")(torch.ones(1)).graph
        SITES.pop(name := next(x.args[0] for x in graph.nodes if x.op == "call_function"))
        return name

    foreign, own = site_of(2), site_of(100)
    assert torch.ops.lanewise.call(own, [torch.ones(1)], []) == [100]
    with pytest.raises(RuntimeError, match="traced in another process"):
        torch.ops.lanewise.call(foreign, [torch.ones(1)], [])


def test_selective_checkpointing(device):
    def block(x, alpha):
        return snake(snake(x, alpha) @ x.mT, alpha)

    def contexts():
        return create_selective_checkpoint_contexts([torch.ops.aten.bmm.default])

    def checkpointed(*inputs):
        return checkpoint(block, *inputs, use_reentrant=False, context_fn=contexts)

    assert_agree(checkpointed, block, *inputs(device))


@pytest.mark.gpu
def test_a_cuda_graph_replays_both_passes_with_new_values():
    def step(x, alpha, rate):
        (gradient,) = torch.autograd.grad(snake.mean(x, alpha), alpha)
        with torch.no_grad():
            lw.addcmul.foreach([alpha], [gradient], rate, value=-1, out=[alpha])

    ours = (*inputs("cuda"), torch.tensor(0.0, device="cuda"))
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(*ours)
    with torch.cuda.graph(graph, stream=stream):
        step(*ours)
    theirs = [x.detach().clone().requires_grad_(x.requires_grad) for x in ours]
    for rate in (0.5, 0.25):
        ours[2].fill_(rate)
        graph.replay()
        step(*theirs[:2], ours[2])
        torch.testing.assert_close(ours[1], theirs[1], rtol=0, atol=0)


@pytest.mark.gpu
def test_compiled_cuda_graphs_do_not_keep_a_number_from_the_host():
    torch.compiler.reset()
    function = torch.compile(lambda x, a: snake(x, a) + 1, fullgraph=True, mode="reduce-overhead")
    x = sample("cuda", 8, requires_grad=False)
    for alpha in (0.5, 0.6, 0.7, 0.8, 0.9, 1.1):
        torch.testing.assert_close(function(x, alpha), snake(x, alpha) + 1)
