"""Checks of DTensor that each of two processes runs: `python -m ... RANK FOLDER`."""

import datetime
import itertools
import sys

import pytest
import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.utils._pytree import tree_map_only

import lanewise as lw
from examples.adamw import AdamW
from tests.support.row_functions import FUNCTIONS, KERNELS, W, X, of_many_shapes
from tests.support.training import eager_polar, eager_snake, polar, sample, snake


def spread(tensor, mesh, placement):
    if placement.is_partial():
        local = tensor.detach() * (0.25, 0.75)[mesh.get_local_rank()]
        return DTensor.from_local(local, mesh, [placement]).requires_grad_(tensor.requires_grad)
    return distribute_tensor(tensor.detach(), mesh, [placement]).requires_grad_(
        tensor.requires_grad
    )


def whole(results):
    return tree_map_only(DTensor, DTensor.full_tensor, results)


def assert_agree(ours, theirs, mesh, *inputs):
    """Each input is a tensor and its placement. Returns the placements of our result."""
    plain = [tensor for tensor, _ in inputs]
    sharded = [x if placement is None else spread(x, mesh, placement) for x, placement in inputs]
    result, expected = ours(*sharded), theirs(*plain)
    torch.testing.assert_close(whole(result), expected)
    torch.testing.assert_close(
        whole(torch.autograd.grad(whole(result).sin().sum(), sharded)),
        torch.autograd.grad(expected.sin().sum(), plain),
    )
    return getattr(result, "placements", None)


def check_placements_and_gradients(mesh):
    x, alpha = sample("cpu", 5, 3), sample("cpu", 3)
    for first, second in itertools.product(
        [Shard(0), Shard(1), Replicate(), Partial()], [Shard(0), Replicate(), Partial()]
    ):
        (found,) = assert_agree(snake, eager_snake, mesh, (x, first), (alpha, second))
        assert found == (
            first if first.is_shard() else Shard(1) if second.is_shard() else Replicate()
        )
    assert_agree(snake, eager_snake, mesh, (x, Shard(0)), (sample("cpu"), None))
    assert_agree(snake, eager_snake, mesh, (sample("cpu", 1, 3), Shard(0)), (x, Replicate()))
    assert_agree(
        lw.cross,
        torch.linalg.cross,
        mesh,
        (x, Shard(0)),
        (x.detach().cos().requires_grad_(), Shard(1)),
    )


def check_shards_are_not_gathered(mesh):
    x = spread(sample("cpu", 5, 3), mesh, Shard(0))
    with CommDebugMode() as mode:
        results = polar(x, x, scale=torch.tensor(2.0)), snake.foreach([x, x], 2.0)
    assert mode.get_total_counts() == 0
    assert {each.placements for row in results for each in row} == {(Shard(0),)}
    torch.testing.assert_close(whole(results[0]), eager_polar(whole(x), whole(x), scale=2))


def check_sums_and_means(mesh):
    cases = itertools.product(["sum", "mean"], [None, 0, 1], [False, True], [5, 1])
    for name, axis, keepdims, length in cases:
        options = {"axis": axis, "keepdims": keepdims}
        (found,) = assert_agree(
            lambda *x, name=name, options=options: getattr(snake, name)(*x, **options),
            lambda *x, name=name, options=options: getattr(eager_snake(*x), name)(**options),
            mesh,
            (sample("cpu", 3, length), Shard(1)),
            (sample("cpu", 3, 1), Replicate()),
        )
        sharded = Shard(int(keepdims)) if axis == 0 else Partial()
        assert found == (Replicate() if length == 1 else sharded)
    pair = [(sample("cpu", 5), Shard(0)) for _ in range(2)]
    assert_agree(lw.huber_loss, torch.nn.functional.huber_loss, mesh, *pair)


def check_shards_hand_on_unrounded_sums(mesh):
    widened = lw.kernel(lambda x, s: s * (1e4 + x), compute="float64")
    x, s = (spread(torch.tensor(each), mesh, Shard(0)) for each in ([2.0**-14, 0], [1.0, -1]))
    assert [whole(f(x, s)).item() for f in (widened.sum, widened.mean)] == [2**-14, 2**-15]
    halves = spread(torch.full((3000,), 150, dtype=torch.float16), mesh, Shard(0))
    assert whole(lw.abs.mean(halves)).item() == 150


def joined(results):
    return torch.cat([whole(each).double().flatten() for each in results])


def check_kernels_with_reductions(mesh):
    x, w = (torch.tensor(each, requires_grad=True) for each in (X[:3], W))
    for function, axis in [*zip(FUNCTIONS, (1, 1, 1, 0), strict=True), (of_many_shapes, 0)]:
        assert_agree(
            lambda *x, f=function: joined(KERNELS[f](*x)),
            lambda *x, f=function: joined(f(torch, *x)),
            mesh,
            (x, Shard(axis)),
            (w, Replicate()),
        )
    found = KERNELS[of_many_shapes](spread(x, mesh, Shard(1)), spread(w, mesh, Shard(0)))
    assert [each.placements[0] for each in found] == [Shard(1), Replicate(), Partial(), Shard(1)]
    with_nan = spread(torch.tensor([[1.0, 2, 3, torch.nan]]), mesh, Shard(0))
    assert whole(lw.amax(with_nan.redistribute(mesh, [Shard(1)]))).isnan()
    assert whole(lw.argmin(with_nan, 1)).tolist() == [3]


def check_norms_and_cross_entropy(mesh):
    x, w, labels = sample("cpu", 5, 3), sample("cpu", 3), torch.tensor([2, 0, -100, 1, 2])
    for axis, name in itertools.product((0, 1), ("rms_norm", "layer_norm")):
        ours, theirs = (getattr(each, name) for each in (lw, torch.nn.functional))
        pair = [lambda x, w, f=f: f(x, (3,), w, eps=0.5) for f in (ours, theirs)]
        assert assert_agree(*pair, mesh, (x, Shard(axis)), (w, Replicate())) == (Shard(axis),)
    for axis in (0, 1):
        assert_agree(
            lambda x: lw.cross_entropy(x, spread(labels, mesh, Replicate())),
            lambda x: torch.nn.functional.cross_entropy(x, labels),
            mesh,
            (x, Shard(axis)),
        )
    rows, weight = spread(x, mesh, Shard(0)), spread(w, mesh, Replicate())
    with CommDebugMode() as mode:
        result = lw.rms_norm(rows, 3, weight)
        gradients = torch.autograd.grad(result, (rows, weight), torch.ones_like(result))
    assert mode.get_total_counts() == 0
    assert [each.placements for each in gradients] == [(Shard(0),), (Partial(),)]
    out = spread(torch.zeros_like(x), mesh, Shard(1))
    with torch.no_grad():
        assert lw.rms_norm(rows, 3, weight, out=out) is out
        torch.testing.assert_close(whole(out), whole(result))
        norms = whole(lw.sum.foreach([rows, weight]))
    torch.testing.assert_close(norms, [x.sum(), w.sum()])
    compiled = torch.compile(lambda x: lw.softmax(x), backend="aot_eager", fullgraph=True)
    assert_agree(compiled, lambda x: x.softmax(-1), mesh, (sample("cpu", 3, 4), Shard(1)))


def check_foreach_gradients(mesh):
    assert_agree(
        lambda x, y, a: sum(each.sum() for each in whole(snake.foreach([x, y], a))),
        lambda x, y, a: eager_snake(x, a).sum() + eager_snake(y, a).sum(),
        mesh,
        (sample("cpu", 5, 3), Shard(0)),
        (sample("cpu", 3), Shard(0)),
        (sample("cpu", 3), Replicate()),
    )


def check_adamw(mesh):
    plain = [sample("cpu", *shape) for shape in [(5, 3), (1, 4), (3,)]]
    placements = [Shard(0), Shard(0), Replicate()]
    sharded = [spread(x.clone(), mesh, each) for x, each in zip(plain, placements, strict=True)]
    optimisers = AdamW(sharded, lr=0.1), torch.optim.AdamW(plain, lr=0.1)
    for _ in range(3):
        for ours, theirs in zip(sharded, plain, strict=True):
            theirs.grad = torch.randn_like(theirs)
            ours.grad = spread(theirs.grad, mesh, Partial())
        for optimiser in optimisers:
            optimiser.step()
    assert [each.placements[0] for each in sharded] == placements
    torch.testing.assert_close(whole(sharded), plain)


def check_out(mesh):
    x = sample("cpu", 5, 3, requires_grad=False)
    rows, columns = spread(x.clone(), mesh, Shard(0)), spread(x.clone(), mesh, Shard(1))
    weight = spread(sample("cpu", 5, 3), mesh, Shard(1))
    losses = (weight * columns).sum(), snake.sum(weight, columns)
    assert snake(rows, 2.0, out=columns) is columns
    torch.testing.assert_close(whole(columns), eager_snake(x, 2.0))
    for loss in losses:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            whole(loss).backward()
    with pytest.raises(RuntimeError, match="cannot be differentiated"):
        snake(weight, 2.0, out=columns)


def check_refusals(mesh):
    x = sample("cpu", 4, requires_grad=False)
    sharded = spread(x, mesh, Shard(0))
    with pytest.raises(TypeError, match="distribute it first"):
        snake(sharded, x)
    with pytest.raises(TypeError, match="'out' must be a DTensor"):
        snake(sharded, 2.0, out=x)
    with pytest.raises(ValueError, match="'out' is Partial"):
        snake(sharded, 2.0, out=spread(x, mesh, Partial()))
    with pytest.raises(ValueError, match="does not broadcast"):
        snake(sharded, spread(x[:3], mesh, Shard(0)))


def check_tables(mesh):
    kernel = lw.kernel(lambda x, t: x * t[int(x > 0)], tables="t")
    x, table = sample("cpu", 4, 3).detach(), torch.tensor([2.0, 3.0, 5.0, 7.0, 9.0])
    sharded = spread(x, mesh, Shard(0))
    assert torch.equal(whole(kernel(sharded, table)), kernel(x, table))
    torch.testing.assert_close(whole(kernel.sum(sharded, table)), kernel.sum(x, table))
    with pytest.raises(TypeError, match="takes a plain array, and no DTensor"):
        kernel(sharded, spread(table, mesh, Shard(0)))


def check_positions_count_over_the_whole(mesh):
    noisy = lw.kernel(lambda x, seed: x * lw.Random(seed).random())
    placed = lw.kernel(lambda x: x * (lw.index() + 100 * lw.index(0) + 10 * lw.index(-1)))
    for x, axis in itertools.product([sample("cpu", 5, 7), sample("cpu", 1, 3)], (0, 1)):
        for function in (lambda x: noisy(x, 3), placed, lambda x: noisy.mean(x, 3, axis=0)):
            assert_agree(function, function, mesh, (x, Shard(axis)))
    tensors = [sample("cpu", 5, 7), sample("cpu", 9), sample("cpu", 1, 3)]
    shards = [spread(x, mesh, Shard(0)) for x in tensors]
    with torch.no_grad():
        found = noisy.foreach([*shards, tensors[0]], [1, 2, 3, 4])
        torch.testing.assert_close(
            whole(found), noisy.foreach([*tensors, tensors[0]], [1, 2, 3, 4])
        )
    with pytest.raises(TypeError, match=r"lw\.Random.*foreach"):
        noisy.foreach([shards[0], spread(tensors[0], mesh, Shard(1))], [1, 2])
    compiled = torch.compile(lambda x: noisy(x, 3), backend="aot_eager", fullgraph=True)
    assert_agree(compiled, lambda x: noisy(x, 3), mesh, (sample("cpu", 4, 3), Shard(0)))


def check_compiled(mesh):
    function = torch.compile(lambda x, a: snake(x, a), backend="aot_eager", fullgraph=True)
    inputs = (sample("cpu", 4, 3), Shard(0)), (sample("cpu", 3), Replicate())
    assert assert_agree(function, eager_snake, mesh, *inputs) == (Shard(0),)


CHECKS = {name: value for name, value in list(globals().items()) if name.startswith("check_")}


def main(rank, folder):
    store, patience = f"file://{folder}/store", datetime.timedelta(seconds=200)
    distributed.init_process_group("gloo", store, patience, world_size=2, rank=rank)
    mesh = init_device_mesh("cpu", (2,))
    for name, check in CHECKS.items():
        torch.manual_seed(0)
        check(mesh)
        print("passed", name, flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
