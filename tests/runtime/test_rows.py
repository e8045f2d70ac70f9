"""The CPU's fused launches for rows: against the promised order, and against separate passes."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.arrays.adapter import CPU
from lanewise.codegen.target import cpu_target
from lanewise.devices.cpu import CpuDevice
from lanewise.devices.lookup import device_for
from lanewise.runtime import llvm
from lanewise.runtime.linker import link
from lanewise.runtime.threads import set_num_threads
from tests.support.libraries import assert_same_bits
from tests.support.pairwise import pairwise
from tests.support.plans import random_view


@pytest.fixture
def fused(monkeypatch):
    """Gets each plan of `plan_rows`, or None where it declines."""
    plans, plan_rows = [], device_for(CPU).plan_rows

    def recording(*arguments):
        plans.append(plan_rows(*arguments))
        return plans[-1]

    monkeypatch.setattr(device_for(CPU), "plan_rows", recording)
    return plans


def in_passes(function, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device_for(CPU), "plan_rows", lambda *_: None)
        return lw.kernel(function, **options)(*arguments)


def total(terms, axis=-1, combiner="add"):
    return pairwise(terms, (axis,), combiner).astype(terms.dtype)


def centred(x, w, axis):
    d = x - lw.amax(x, axis, keepdims=True)
    s = lw.sum(d * w, axis, keepdims=True)
    return d / s, s


def check_centred(x, w, axis, out=None):
    d = x - x.max(axis, keepdims=True)
    s = total(d * w, axis) + 0
    with np.errstate(invalid="ignore"):
        expected = d / s, s
    results = lw.kernel(centred, static="axis")(x, w, axis, out=out)
    for result, wanted in zip(results, expected, strict=True):
        assert np.array_equal(result, wanted, equal_nan=True), (x.shape, x.strides, axis)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_length_alone_and_in_a_batch(fused, dtype):
    x, w = np.random.default_rng(0).normal(size=(2, 19, 2**13 + 1)).astype(dtype)
    for n in {*range(2, 40), 100, 1000, *(2**k + d for k in (6, 7, 12, 13) for d in (-1, 0, 1))}:
        fused.clear()
        check_centred(x[:, :n], w[0, :n], 1)
        check_centred(x[3, :n], w[0, :n], 0)
        check_centred(x[:, :n].T.copy(), w[:1, :n].T, 0)
        assert list(map(bool, fused[:2])) == [True, True]
        assert fused[2] or n > 129


@pytest.mark.parametrize("shape", [(1, 2**20 + 3), (5, 300_001), (70_001, 3), (700, 300)])
def test_bits_do_not_depend_on_threads(shape):
    x, w = np.random.default_rng(0).normal(size=(2, *shape)).astype("f4")
    for threads in (1, 2, 5):
        set_num_threads(threads)
        for axis in (0, 1):
            check_centred(x, w, axis)


def test_random_layouts_against_guard_pages(fused):
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape = tuple(int(n) for n in rng.choice([2, 3, 17, 64, 70], rng.integers(1, 4)))
        axis = int(rng.integers(len(shape)))
        dtypes = [np.dtype(">f4" if rng.random() < 0.15 else "f4") for _ in range(3)]
        x, w, out = (random_view(rng, shape, dtypes[i], broadcast=i == 1)[0] for i in range(3))
        x[...], w[...] = rng.normal(size=(2, *shape))
        sums = random_view(rng, total(x, axis).shape, np.dtype("f4"))[0]
        check_centred(x, w, axis, (x if rng.random() < 0.3 else out, sums))
    assert sum(map(bool, fused)) > 45


@pytest.mark.parametrize("shape", [(9, 5), (300, 5), (9, 100)])
def test_in_place(fused, shape):
    x, w = np.random.default_rng(0).normal(size=(2, *shape)).astype("f4")
    for axis in (0, 1):
        own = x.copy()
        check_centred(own, w, axis, (own, None))
    assert all(fused)


def extremes(x):
    high, low = lw.amax(x, -1, keepdims=True), lw.amin(x, -1, keepdims=True)
    return lw.where(x == x, high, high), lw.where(x == x, low, low), x - high - low


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_extremes_of_every_pair_of_special_values(fused, dtype):
    special = np.array([0.0, -0.0, 1, -1, 2, -2, np.inf, -np.inf, np.nan, -np.nan], dtype)
    common, rare = (each.reshape(-1) for each in np.meshgrid(special, special))
    x = np.repeat(common[:, None], 101, 1)
    x[range(100), range(100)] = rare
    high, low, _ = lw.kernel(extremes)(x)
    zeros, signs = (common == 0) & (rare == 0), (np.signbit(common), np.signbit(rare))
    for result, ufunc, sign in ((high, np.maximum, np.all), (low, np.minimum, np.any)):
        np.testing.assert_array_equal(result[:, 0], ufunc(common, rare))
        assert np.array_equal(np.signbit(result[zeros, 0]), sign(signs, 0)[zeros])
    assert all(fused)


@pytest.mark.parametrize("shape", [(5000, 3), (4100, 40), (37, 5000), (6, 7, 130)])
def test_sums_across_rows_in_a_backward_pass(fused, shape):
    torch = pytest.importorskip("torch")
    x, g = np.random.default_rng(0).normal(size=(2, *shape)).astype("f4")
    for threads in (1, 3):
        set_num_threads(threads)
        leaves = [torch.tensor(each, requires_grad=True) for each in (x, x[(0,) * (x.ndim - 1)])]
        bias = torch.zeros(shape[-1], requires_grad=True)
        lw.layer_norm(leaves[0], shape[-1:], leaves[1], bias).backward(torch.tensor(g))
        rows, normalised = g.reshape(-1, shape[-1]), lw.layer_norm(x, shape[-1:])
        assert np.array_equal(bias.grad, total(rows, 0)[0])
        assert np.array_equal(leaves[1].grad, total(rows * normalised.reshape(rows.shape), 0)[0])
    assert all(fused)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_rows_in_strips(fused, dtype):
    """Groups lack rows, strips lack steps, and last steps reach back into the strip before."""
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    kernel = lw.kernel(lambda x, w, b: (x - lw.sum(x * x, -1, keepdims=True)) * w + b)
    for rows, n in ((2, 2048), (3, 2049), (4, 2048 + 65), (5, 2048 + 127), (14, 4100)):
        (x, g), (w, b) = (rng.normal(size=(2, *s)).astype(dtype) for s in ((rows, n), (n,)))
        d, leaves = x - total(x * x), [torch.tensor(each, requires_grad=True) for each in (w, b)]
        kernel(torch.tensor(x), *leaves).backward(torch.tensor(g))
        assert np.array_equal(leaves[0].grad, total(g * d, 0)[0])
        assert np.array_equal(leaves[1].grad, total(g, 0)[0])
        assert np.array_equal(kernel(x, w, b), d * w + b)
        assert np.array_equal(kernel(x, w, b, out=x), d * w + b)
    assert fused
    assert all(fused)


def looping(x, axis):
    """Ends only for a position within the row, and a value that is in the array."""
    top, turns, i = lw.amax(x, axis, keepdims=True), 0, lw.index(axis)
    while x != top:
        x, turns = x + 1, turns + 1
    while i != 70:
        i += 1
    return turns + i - lw.sum(turns, axis, keepdims=True)


def rare_and_wide(x, axis):
    y = lw.sin(x * 1e5)
    spread = lw.sum(np.float64(y) ** 2, axis, keepdims=True)
    return y / spread + lw.prod(1 + y / 64, axis, keepdims=True), lw.sin(spread * 1e9)


def drawing(x, axis):
    y = lw.where(lw.Random(7).random() < 0.5, x, 0) + lw.index()
    return y - lw.mean(y, axis, keepdims=True)


def rotating(x, axis):
    z = lw.exp(1j * x)
    return z * lw.sum(z, axis, keepdims=True)


def counting(x, axis):
    return (x > 3) & lw.any(x > 8, axis, keepdims=True), lw.argmax(x, axis, keepdims=True)


@pytest.mark.parametrize("function", [looping, rare_and_wide, drawing, rotating, counting])
def test_any_kernel_gives_the_bits_of_separate_passes(fused, function):
    x = np.random.default_rng(0).integers(0, 10, (70, 70)).astype("f4")
    for view, axis in ((x, 1), (x, 0), (x[0, :3], 0), (x[:5, :3], 1)):
        results = lw.kernel(function, static="axis")(view, axis)
        expected = in_passes(function, view, axis, static="axis")
        for pair in zip(
            *[y if isinstance(y, tuple) else (y,) for y in (results, expected)], strict=True
        ):
            assert_same_bits(*pair)
    assert fused
    assert all(fused)


def last_position(x, axis):
    return x + lw.amax(lw.index(axis) + lw.Random(3).integers(0, 2) * (x < 0), axis, keepdims=True)


def test_spare_lanes_are_not_terms():
    x = np.ones(3, "f4")
    assert np.array_equal(lw.kernel(last_position, static="axis")(x, 0), x + 2)


def test_a_table_within_a_row(fused):
    rng = np.random.default_rng(0)
    table, indices = rng.normal(size=50).astype("f4"), rng.integers(0, 50, (9, 70))

    @lw.kernel(tables="table")
    def shares(table, i):
        return table[i] / lw.sum(table[i], -1, keepdims=True)

    assert np.array_equal(shares(table, indices), table[indices] / total(table[indices]))
    assert len(fused) == 1
    assert all(fused)


@pytest.mark.parametrize("machine", ["x86-64-v3", "aarch64"])
def test_the_code_for_narrower_vectors(monkeypatch, machine):
    """Arm's code is compiled and linked for Arm, and the same text is run on this processor."""
    device, chosen = CpuDevice(), llvm.MACHINES[machine]
    if device._target.family != "x86":
        pytest.skip("this is not an x86 processor")
    compile_object = llvm.compile_object

    def for_both(text, _):
        link(compile_object(text, chosen))
        return compile_object(text, llvm.MACHINES["x86-64-v3"])

    device._machine, device._target = chosen, cpu_target(chosen.triple, chosen.features)
    monkeypatch.setattr(llvm, "compile_object", for_both)
    monkeypatch.setattr("lanewise.devices.cpu.fetch", lambda _, build: (build(), False))
    for name in ("plan_rows", "plan_reduction"):
        monkeypatch.setattr(device_for(CPU), name, getattr(device, name))
    for dtype in ("f4", "f8"):
        x, w = np.random.default_rng(0).normal(size=(2, 70, 5003)).astype(dtype)
        for n in (3, 21, 5003):
            check_centred(x[:, :n], w[:, :n], 1)
            check_centred(x[:, :n], w[0, :n], 1)
            for axis in (0, 1):
                sums = lw.kernel(lambda x: x).sum(x[:, :n], axis=axis, keepdims=True)
                assert np.array_equal(sums, total(x[:, :n], axis))
    assert device._loops


def test_a_huge_row_is_left_to_separate_passes(fused):
    set_num_threads(1)
    for shape in ((1, 1 << 22), (1 << 16, 64)):
        lw.softmax(np.zeros(shape, "f4"), int(np.argmax(shape)))
    assert set(fused) == {None}
