"""Fused launches along rows: the promised order, and the CPU's bits."""

import numpy as np
import pytest
import torch

import lanewise as lw
from lanewise.codegen.gpu import kernels
from lanewise.codegen.gpu.row_body import RowBody
from lanewise.codegen.gpu.row_stages import cut
from lanewise.devices.cuda import CudaDevice
from lanewise.devices.cuda_code import CAPABILITIES, compile_ptx
from lanewise.frontend.intrinsics import rare
from lanewise.layout import row_grid
from lanewise.planning import execution, replay
from tests.codegen.gpu.test_ptx import check
from tests.support.gpu_launch import laid_out, on_each_gpu
from tests.support.gpu_rows import check_columns, run_kernel
from tests.support.libraries import assert_same_bits
from tests.support.pairwise import pairwise
from tests.support.simulated_gpu import SimulatedGpu, simulated_gpu


def random(shape, dtype="float32", **layout):
    x = laid_out(shape, dtype, **layout)
    values = np.random.default_rng(shape).normal(size=(2, *shape)) * 3
    x[...] = values[0] + 1j * values[1] if x.dtype.kind == "c" else values[0]
    return x


def assert_fused_as_on_cpu(gpu, function, *arrays, **options):
    kernel = lw.kernel(function, **options)
    found, fused = run_kernel(gpu, kernel, *arrays)
    assert fused == [True]
    expected = kernel(*arrays)
    for pair in zip(found, expected if len(found) > 1 else [expected], strict=True):
        assert_same_bits(*pair)


@lw.kernel
def two_stages(x):
    shifted = x - lw.amax(x, -1, keepdims=True)
    total = lw.sum(shifted, -1, keepdims=True)
    return shifted - total, total


@on_each_gpu
@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((131, 2), {}),
        ((67, 3), {}),
        ((35, 24), {}),
        ((5, 128), {"padding": 2}),
        ((5, 500), {}),
        ((3, 1001), {}),
        ((3, 1000), {"shift": 1}),
        ((2, 3, 130), {"steps": (2, -1, -3)}),
        ((2, 4096), {}),
        ((2, 4100), {}),
        ((20_000,), {}),
        ((2, 50_257), {}),
    ],
)
def test_a_rows_total_is_in_the_promised_order(gpu, shape, layout):
    x = random(shape, **layout)
    (y, total), fused = run_kernel(gpu(), two_stages, x)
    shifted = x - x.max(-1, keepdims=True)
    expected = pairwise(shifted).astype(np.float32)
    assert fused == [True]
    assert_same_bits(total, expected)
    assert_same_bits(y, shifted - expected)


@on_each_gpu
@pytest.mark.parametrize(
    ("shape", "dtype", "combiner", "layout"),
    [
        ((1, 1, 24), "float32", "add", {}),
        ((9001, 24), "float32", "add", {}),
        ((3, 1500, 3), "float32", "add", {"steps": (2, 1, 1)}),
        ((70, 1030), "float32", "add", {}),
        ((3, 43, 64), "float32", "add", {"steps": (2, 1, 1)}),
        ((37, 1024), "float32", "add", {}),
        ((37, 40), "float64", "mul", {}),
        ((37, 77), "int32", "minimum", {"shift": 4}),
    ],
)
def test_columns_are_in_the_promised_order(gpu, shape, dtype, combiner, layout, monkeypatch):
    x = random(shape, dtype, **layout)
    for width in (row_grid.WANTED_WIDTH, 1):  # the shortest runs of rows, and the longest
        monkeypatch.setattr(row_grid, "WANTED_WIDTH", width)
        check_columns(gpu(), x, combiner)


def quantised(x, residual, weight):
    h = x + residual
    y = h * lw.rsqrt(lw.mean(h * h, -1, keepdims=True) + 1e-6) * weight
    scale = lw.amax(abs(y), -1, keepdims=True) / 448
    return h, lw.cast(y / scale, "float8_e4m3fn"), scale


def labelled(x, label, weight):
    p = lw.softmax(lw.where(lw.index(-1) > label + 9, -np.inf, x * weight))
    return p, lw.sum(lw.where(lw.index(-1) == label, p, 0), -1), lw.argmax(p, -1)


@on_each_gpu
@pytest.mark.parametrize(
    ("length", "dtype"), [(264, "bfloat16"), (1027, "float16"), (6, "float64")]
)
def test_weights_labels_and_positions(gpu, length, dtype):
    x, weight = random((7, length), dtype), random((length,), dtype, shift=2)
    labels = np.array([0, 1, 2, length - 1, length, -3, 2**32 + 1])[:, None]
    assert_fused_as_on_cpu(gpu(), quantised, x, x[::-1], weight)
    assert_fused_as_on_cpu(gpu(), labelled, x, labels, weight)


def loss(x, label, weight):
    x = x * weight - lw.amax(x, -1, keepdims=True)
    picked = lw.sum(lw.where(lw.index(-1) == label, x, 0), -1)
    return lw.log(lw.sum(lw.exp(x), -1)) - picked


@on_each_gpu
@pytest.mark.parametrize(("length", "dtype"), [(259, "float32"), (33_001, "bfloat16")])
def test_rows_that_store_nothing_end_within_a_pack(gpu, length, dtype):
    x, labels = random((3, length), dtype), np.array([[0], [length - 1], [length]])
    assert_fused_as_on_cpu(gpu(), loss, x, labels, random((length,), dtype))


def picking(x, label):
    """Only the first two sums are picks. The third is the only total of its stage."""
    shifted, at = x - lw.amax(x, -1, keepdims=True), lw.index(-1)
    own = lw.sum(lw.where(at == label, shifted * at, 0), -1, keepdims=True)
    next_one = lw.sum(lw.where(label + 1 == at, lw.cast(x, "int32"), 0), -1, keepdims=True)
    scale = lw.amin(shifted, -1, keepdims=True)
    alone = lw.sum(lw.where(at == label, x + scale, 0), -1, keepdims=True)
    whole_row = lw.amax(lw.where(lw.index(0) == label, x, 0), -1, keepdims=True)
    return x * own, own, next_one, alone, whole_row


@on_each_gpu
@pytest.mark.parametrize(
    ("length", "layout"), [(32, {}), (301, {"steps": (1, -2)}), (33_000, {"padding": 8})]
)
def test_a_sum_of_one_labelled_element(gpu, length, layout):
    labels = np.array([0, length - 1, 2, length, -1, 2**32 + 1, -(2**63)])[:, None]
    x, rows = random((7, length), **layout), np.arange(7)[:, None]

    def at(values, index):
        return np.where((index >= 0) & (index < length), values[rows, index % length], 0)

    shifted = x - x.max(-1, keepdims=True)
    own = at(shifted * np.arange(length, dtype=np.float32), labels)
    alone = at(x + shifted.min(-1, keepdims=True), labels)
    found, fused = run_kernel(gpu(), lw.kernel(picking), x, labels)
    assert fused == [True]
    for pair in zip(found, (x * own, own, at(x.astype(int), labels + 1), alone), strict=False):
        np.testing.assert_allclose(*pair, rtol=1e-6)
    assert_fused_as_on_cpu(gpu(), picking, x, labels)


def test_a_loss_reads_the_labelled_element_and_sums_no_zeros(monkeypatch):
    stages, run = [], RowBody.run
    monkeypatch.setattr(RowBody, "run", lambda self, x: stages.extend(x) or run(self, x))
    run_kernel(
        SimulatedGpu(), lw.kernel(loss), random((3, 72)), np.ones((3, 1), int), random((72,))
    )
    assert [(len(x.totals), len(x.picks)) for x in stages] == [(1, 0), (1, 1), (0, 0)]


@on_each_gpu
@pytest.mark.parametrize("length", [16_384, 20_001])
def test_many_long_rows_are_read_again_by_smaller_teams(gpu, length, monkeypatch):
    monkeypatch.setattr(row_grid, "MANY_ROWS", 3)
    x, labels = random((3, length), "bfloat16"), np.array([[0], [length - 1], [length]])
    assert_fused_as_on_cpu(gpu(), loss, x, labels, random((length,), "bfloat16"))


def steps_to_one(x):
    """Never ends for 0, which stands in for elements and totals past the end."""
    steps = 0
    while x != 1:
        x, steps = x // 2, steps + 1
    return steps


def looping(x):
    steps = steps_to_one(x)
    return steps * steps_to_one(lw.sum(x, -1, keepdims=True)) + lw.amin(steps, -1, keepdims=True)


def noisy(x, seed, t):
    kept = x * (lw.Random(seed).random() < 0.5) + t[int(x)]
    return kept / lw.mean(abs(kept), -1, keepdims=True), lw.any(kept > 7, -1)


def rotated(z):
    total = lw.sum(z, -1, keepdims=True)
    return z * total, total


def down_columns(x):
    return lw.softmax(x, 0)


@on_each_gpu
def test_loops_draws_tables_and_complex_numbers(gpu):
    assert_fused_as_on_cpu(gpu(), looping, np.arange(1, 3 * 13 + 1, dtype=np.int32).reshape(3, 13))
    table = np.arange(16, dtype=np.float32)
    assert_fused_as_on_cpu(gpu(), noisy, random((5, 40)), np.array(7), table, tables="t")
    assert_fused_as_on_cpu(gpu(), rotated, random((5, 70), "complex64"))
    assert_fused_as_on_cpu(gpu(), down_columns, random((21, 301)))


def norm(x, weight, bias):
    return lw.layer_norm(x, x.shape[-1:], weight, bias)


def gradients(device, arrays, cotangent, function=norm):
    leaves = [torch.tensor(x, device=device, requires_grad=True) for x in arrays]
    found = torch.autograd.grad(
        lw.kernel(function)(*leaves), leaves, torch.tensor(cotangent).to(device)
    )
    return [x.cpu().numpy() for x in found]


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def gradients_on_gpu(request):
    def simulated(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            for module in (execution, replay):
                patch.setattr(module, "device_for", lambda index: simulated_gpu().device)
            return gradients("cpu", *arguments)

    return simulated if request.param == "simulated" else lambda *x: gradients("cuda", *x)


@pytest.mark.parametrize("shape", [(37, 24), (37, 32), (5, 1100), (5, 768), (3, 20_000)])
def test_gradients_have_the_cpus_bits_when_values_are_not_finite_too(gradients_on_gpu, shape):
    x, cotangent = random(shape), random(shape)[::-1].copy()
    weight, bias = random((2, shape[-1]))
    for cotangent[-1, -2], weight[-2] in ((1, 1), (np.inf, 0)):
        expected = gradients("cpu", (x, weight, bias), cotangent)
        assert np.isfinite(expected[0]).all()  # which takes the arm for 0 times infinity
        for pair in zip(gradients_on_gpu((x, weight, bias), cotangent), expected, strict=True):
            assert_same_bits(*pair)


def test_a_product_that_only_a_column_sums_keeps_its_guard(gradients_on_gpu):
    def shifted(x, weight):
        return (
            x.detach() * weight - x.detach().amin(-1, keepdim=True) + x.mean(-1, keepdim=True) * x
        )

    x, cotangent = random((37, 24)), random((37, 24))[::-1].copy()
    x[3, 5], cotangent[3] = np.inf, 0
    found = gradients_on_gpu((x, x[0]), cotangent, shifted)
    expected = (np.delete(x, 3, 0).astype("f8") * np.delete(cotangent, 3, 0)).sum(0)
    np.testing.assert_allclose(found[1], expected, atol=1e-4)
    assert not found[0][3].any()


def test_a_norms_gradient_is_one_pass_that_first_leaves_out_its_rare_arms(tmp_path, monkeypatch):
    made, row_kernel = [], kernels.row_kernel
    monkeypatch.setattr(kernels, "row_kernel", lambda *x: made.append(row_kernel(*x)) or made[-1])
    monkeypatch.delattr(CudaDevice, "plan_reduction")
    for module in (execution, replay):
        monkeypatch.setattr(module, "device_for", lambda index: simulated_gpu().device)
    x = random((5, 1100))
    gradients("cpu", (x, x[0], x[1]), x)
    backward = made[-1]
    program, moving = backward.program, frozenset(range(len(backward.program.inputs) + 3))
    hopeful, full = (cut(program, moving, frozenset(), True, hopes) for hopes in (True, False))
    sizes = [sum(stage.elements.program.size for stage in each) for each in (hopeful, full)]
    assert 4 * sizes[0] < sizes[1]
    assert [len(stage.totals) for stage in hopeful] == [1, 4, 0]
    ptx = compile_ptx(backward, CAPABILITIES[0])
    check(ptx, CAPABILITIES[0], tmp_path)


@on_each_gpu
def test_a_row_is_not_run_twice_in_place(gpu):
    def guarded(x):
        y = x - lw.amin(x, -1, keepdims=True)
        return 7 if rare(not abs(y) < np.inf) else y

    x = random((3, 40))
    x[1, 5] = np.inf
    expected = np.where(np.isfinite(x), x - x.min(-1, keepdims=True), np.float32(7))
    run_kernel(gpu(), lw.kernel(guarded), x, outs=[x])
    assert_same_bits(x, expected)
