"""`lw.index` against NumPy's `indices`, in every layout and library."""

import pickle

import numpy as np
import pytest

import lanewise as lw
from lanewise.kernel.job import job_for
from lanewise.ops.reducers import SUM
from lanewise.variants.kinds import slots_of
from tests.support.gpu_launch import laid_out, on_each_gpu
from tests.support.stream import positions, unit

equal = np.testing.assert_array_equal


@lw.kernel
def where_am_i(x):
    return x + lw.index(), lw.index(0), lw.index(-1)


@lw.kernel
def weighted(x):
    return x * (lw.index() + 1000 * lw.index(-1))


@lw.kernel
def noisy(x, seed):
    return x + lw.Random(seed).random()


def weights(shape):
    return np.int64(positions(shape)) + 1000 * np.indices(shape)[-1]


LAYOUTS = {
    "one": {"shape": (1,)},
    "short": {"shape": (5,)},
    "long": {"shape": (9001,)},
    "rows": {"shape": (9, 304), "padding": 8},
    "odd rows": {"shape": (7, 1031), "padding": 1},
    "short rows": {"shape": (211, 3), "padding": 1},
    "transposed": {"shape": (72, 136), "order": (0, 1)},
    "permuted": {"shape": (5, 1, 6, 7), "order": (2, 0, 1, 3), "steps": (1, 1, -1, 2)},
}


def zeros(dtype="float32", **layout):
    x = laid_out(dtype=dtype, **layout)
    x[...] = 0
    return x


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(layout):
    x, grid = zeros(**layout), np.indices(layout["shape"])
    for _ in range(2):  # The second call is replayed.
        equal(where_am_i(x), [positions(x.shape), grid[0], grid[-1]])
        equal(noisy(x, 3), unit(3, positions(x.shape)))
    equal(noisy(x, 4, out=x), unit(4, positions(x.shape)))
    whole = zeros("int64", **layout) + 1
    equal(weighted.sum(whole, axis=0), weights(x.shape).sum(0))


def run_on(gpu, job, x, *numbers):
    launch = job.launch(job.describe((x, *numbers)))
    made = [np.zeros(each.shape, each.dtype.name) for each in launch.results]
    if launch.reduced is None:
        launch = job.launch(job.describe((x, *numbers), tuple(made)))
    plan = launch.plan(gpu.device, [each.ctypes.data for each in (x, *made)])
    with gpu.memory([x, *made, np.zeros(plan.scratch_bytes + 1, np.uint8)]) as pointers:
        assert plan.run(pointers[:-1], slots_of(numbers), 0, pointers[-1]) == 0
    return made


@on_each_gpu
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_on_the_gpu(gpu, layout):
    x = zeros(**layout)
    equal(run_on(gpu(), job_for(weighted, 1), zeros("int32", **layout) + 1)[0], weights(x.shape))
    equal(run_on(gpu(), job_for(noisy, 2), x, 3)[0], unit(3, positions(x.shape)))


@on_each_gpu
@pytest.mark.parametrize("axis", [0, 1])
def test_sums_on_the_gpu(gpu, axis):
    x = zeros(shape=(40, 2056))
    (total,) = run_on(gpu(), job_for(noisy, 2).reducing(SUM, axis), x, 3)
    np.testing.assert_allclose(total, unit(3, positions(x.shape)).sum(axis, float), 1e-6)


def test_each_library_and_foreach(library):
    shapes = [(3, 50), (0, 2), (70,)]
    arrays = [library.array(np.ones(shape), "int64") for shape in shapes]
    for _ in range(2):
        for result, shape in zip(weighted.foreach(arrays), shapes, strict=True):
            equal(library.numpy(result), weights(shape))
    equal(library.numpy(pickle.loads(pickle.dumps(weighted))(arrays[0].T)), weights((50, 3)))


def test_the_shape_is_the_broadcast_one():
    kernel = lw.kernel(lambda a, b: lw.index())
    equal(kernel(np.zeros((3, 1)), np.zeros(4)), positions((3, 4)))
    assert kernel(1.0, 2.0) == 0
    assert "counts along a run" in kernel.explain(np.zeros(100), 1)


def test_past_two_to_the_thirty_second(library):
    if library.name == "torch":
        pytest.skip("NumPy's arrays take the same loop")
    shape = (2**16 + 1, 2**16)
    x = library.view(library.array([0], "int8"), shape, (0, 0))
    last = lw.kernel(lambda x: lw.index() >= 2**32 + 2**16 - 5)
    assert library.numpy(last.sum(x)) == 5


def test_a_loop_never_sees_a_position_that_does_not_exist():
    @lw.kernel
    def count_up(x):
        i = lw.index()
        while i != x:
            i += 1
        return i

    for size in (3, 37):
        x = np.arange(size) + 2
        equal(count_up(x, out=x.copy()), x)
        equal(count_up(x, out=x), np.arange(size) + 2)


def test_refusals():
    x = np.zeros((2, 3))
    with pytest.raises(ValueError, match=r"lw\.index.* 2.* 2 axes"):
        lw.kernel(lambda x: lw.index(2))(x)
    with pytest.raises(lw.KernelError, match="static"):
        lw.kernel(lambda x, axis_: lw.index(axis_))(x, 1)
    with pytest.raises(lw.KernelError, match="inside a kernel"):
        lw.index()


def test_autograd_and_vmap(torch_library):
    torch, expected = torch_library.module, weights((4, 6))
    x = torch_library.array(np.ones((4, 6))).requires_grad_()
    (gradient,) = torch.autograd.grad(weighted.sum(x, axis=0).sum(), x)
    equal(torch_library.numpy(gradient), expected)
    batch = torch_library.array(np.ones((4, 2, 6, 3)))
    inner = torch.vmap(torch.func.grad(lambda x: weighted(x).sum()), 1)
    for function in (torch.vmap(torch.vmap(weighted, 1), 3), torch.vmap(inner, 3)):
        equal(torch_library.numpy(function(batch)), np.broadcast_to(expected, (3, 2, 4, 6)))
    jacobian = torch.autograd.functional.jacobian(weighted, x, vectorize=True)
    equal(torch_library.numpy(jacobian).reshape(24, 24), np.diag(expected.ravel()))


def test_compiled_with_dynamic_shapes(torch_library):
    torch = torch_library.module
    function = torch.compile(
        lambda x: weighted(x), backend="aot_eager", dynamic=True, fullgraph=True
    )
    for shape in ((4, 6), (5, 9)):
        x = torch_library.array(np.ones(shape)).requires_grad_()
        y = function(x)
        y.sum().backward()
        equal([torch_library.numpy(y), torch_library.numpy(x.grad)], [weights(shape)] * 2)


def test_jax():
    jax = pytest.importorskip("jax")
    x = jax.numpy.ones((2, 4, 6))
    equal(jax.jit(jax.vmap(jax.grad(weighted.sum)))(x), [weights((4, 6))] * 2)
    equal(noisy(x - 1, 3), unit(3, positions(x.shape)))
    seeds = jax.numpy.array([5, -6])
    equal(jax.vmap(noisy)(x - 1, seeds), [unit(seed, positions((4, 6))) for seed in (5, -6)])


@pytest.mark.parametrize("chunks", [(3, -1), (4, 5), ((2, 0, 5), (1, 12))])
def test_dask(chunks):
    da = pytest.importorskip("dask.array")
    x = da.ones((7, 13), chunks=chunks, dtype="float32")
    equal(weighted(x).compute(), weights(x.shape))
    equal(weighted.sum(x, axis=1).compute(), weights(x.shape).sum(1))
    equal(noisy(x[:, :1] - 1, np.full(13, 3)).compute(), unit(3, positions(x.shape)))
    assert noisy(x[0, 0] - 1, 3).compute() == unit(3, 0)
    with pytest.raises(TypeError, match=r"lw\.index.*compute_chunk_sizes"):
        weighted(x[x > 0])


def test_dask_chunks_draw_rightly_past_two_to_the_thirty_second():
    da = pytest.importorskip("dask.array")
    start = 2**33 - 101
    x = da.zeros(start + 300, chunks=((start, 300),), dtype="float32")
    equal(noisy(x, 3).blocks[1].compute(), unit(3, start + positions(300)))


def test_a_position_indexes_a_table():
    da = pytest.importorskip("dask.array")
    kernel = lw.kernel(lambda x, table: x * table[lw.index() % len(table)], tables="table")
    x, table = np.ones((5, 7)), np.array([2.0, 3.0, 5.0])
    for each in (x, da.from_array(x, 3)):
        equal(kernel(each, table), table[positions(x.shape) % 3])


def test_missing_elements_keep_their_places():
    pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")
    assert weighted(np.ma.masked_equal([1, 0, 1], 0)).tolist() == [0, None, 2002]
    series = pd.Series([1, None, 1], dtype="Int64")
    assert weighted(series).tolist() == [0, pd.NA, 2002]
    assert weighted.sum(series) == 2002
    frame = pd.DataFrame(np.ones((3, 2)))
    equal(weighted(frame), weights((3, 2)))
    with pytest.raises(TypeError, match=r"lw\.index.*mixed"):
        weighted(frame.astype({0: "float32"}))
    grid = xr.DataArray(np.ones((3, 2)), dims=("a", "b"))
    equal(weighted(grid), weights((3, 2)))
    equal(weighted.sum(grid.chunk(a=2), axis="a"), weights((3, 2)).sum(0))
