"""What the C launcher does with GPU plans: batches, checks, contexts, streams and failures."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.devices.device import Counters
from lanewise.kernel.job import job_for
from lanewise.planning.execution import run_calls
from lanewise.runtime import _native
from lanewise.runtime.cuda import Gpu
from lanewise.variants.kinds import slots_of
from tests.support.gpu_launch import (
    FILLER,
    assert_holds,
    filled,
    laid_out,
    launch,
    layout_of,
    on_each_gpu,
    plan_for,
    plan_reduction_for,
    variant_of,
)
from tests.support.pairwise import pairwise
from tests.support.simulated_gpu import SimulatedGpu, simulated_gpu


def scaled(x, scale):
    assert scale != 0
    return x * (scale + 1)


def total(*terms):
    result = terms[0]
    for term in terms[1:]:
        result = result + term
    return result


def run_many(gpu, inputs, outputs, scales, counters=None, is_batched=lambda entry: True):
    with gpu.memory([*inputs, *outputs]) as addresses:
        pointers = list(zip(addresses[: len(inputs)], addresses[len(inputs) :], strict=True))
        plans = [
            plan_for(gpu, scaled, [x], [out], pointers[entry], [1.0], counters, is_batched(entry))
            for entry, (x, out) in enumerate(zip(inputs, outputs, strict=True))
        ]
        return _native.run_many(plans, pointers, [slots_of([scale]) for scale in scales])


def like(arrays):
    return [laid_out(array.shape, array.dtype.name) for array in arrays]


@on_each_gpu
def test_a_batch_of_mixed_dtypes_layouts_and_numbers(gpu):
    kinds = [
        lambda n: laid_out((37 * n + 1,), "float32"),
        lambda n: laid_out((n + 1, 5), "float16", padding=3),
        lambda n: laid_out((40, n + 30), "float64", order=(0, 1)),
    ]
    inputs = [filled(kinds[n % 3](n), n) for n in range(330)]
    outputs, scales = like(inputs), [float(n % 11 + 1) for n in range(330)]
    assert run_many(gpu(), inputs, outputs, scales, None, lambda entry: entry != 6) == (0, 0)
    for x, out, scale in zip(inputs, outputs, scales, strict=True):
        assert_holds(out, x * (scale + 1))


def test_long_lists_take_few_launches_and_one_kernel():
    gpu, counters = SimulatedGpu(), Counters()
    for count, launches in ((1, 1), (100, 1), (300, 3)):
        inputs = [filled(laid_out((n + 1,), "float32"), n) for n in range(count)]
        outputs, before = like(inputs), gpu.variable("launch_count").value
        run_many(gpu, inputs, outputs, [2.0] * count, counters)
        assert gpu.variable("launch_count").value - before == launches
        assert_holds(outputs[-1], 3 * inputs[-1])
    assert counters.compiled == 1


def sum_many(gpu, inputs, totals):
    plans = [
        plan_reduction_for(gpu, scaled, [x], [out], numbers=[1.0], batched=True)
        for x, out in zip(inputs, totals, strict=True)
    ]
    scratch, count = [laid_out((plan.scratch_bytes + 1,), "uint8") for plan in plans], len(plans)
    with gpu.memory([*inputs, *totals, *scratch]) as addresses:
        pointers = list(zip(addresses[:count], addresses[count : 2 * count], strict=True))
        numbers = [slots_of([entry + 1.0]) for entry in range(count)]
        with pytest.raises(ValueError, match="scratch memory"):
            _native.run_many(plans, pointers, numbers)
        assert _native.run_many(plans, pointers, numbers, 0, addresses[2 * count :]) == (0, 0)


@on_each_gpu
def test_a_batch_of_sums_of_very_different_sizes_takes_few_launches(gpu):
    sizes = [40_000 + 999 * n if n % 16 == 5 else 2 + 17 * n for n in range(90)]
    inputs = [laid_out((size,), "float32") for size in sizes]
    for seed, x in enumerate(inputs):
        x[...] = np.random.default_rng(seed).normal(size=x.shape)
    totals = [laid_out((1,), "float64") for _ in sizes]
    before = simulated_gpu().variable("launch_count").value
    sum_many(gpu(), inputs, totals)
    for entry, (x, out) in enumerate(zip(inputs, totals, strict=True)):
        assert_holds(out, pairwise(x * np.float32(entry + 2)))
    if gpu is simulated_gpu:
        assert gpu().variable("launch_count").value - before == 4


def test_entries_of_several_passes_share_the_launches_of_each(monkeypatch):
    gpu = SimulatedGpu()
    monkeypatch.setattr(gpu.device, "plan_rows", lambda *arguments: None)
    kernel = lw.kernel(lambda x: (lw.amax(x), x / lw.sum(x * x)))
    inputs = [np.random.default_rng(n).normal(size=2 + 97 * n).astype("f") for n in range(20)]
    expected = [kernel(x) for x in inputs]
    monkeypatch.setattr("lanewise.planning.execution.device_for", lambda index: gpu.device)
    before = gpu.variable("launch_count").value
    results = run_calls([job_for(kernel, 1).describe((x,)) for x in inputs])
    assert gpu.variable("launch_count").value - before == 2
    for pair in zip(results, expected, strict=True):
        for actual, wanted in zip(*pair, strict=True):
            np.testing.assert_array_equal(actual, wanted)


def test_kernels_that_compute_alike_are_loaded_under_their_own_names(monkeypatch):
    names, load = [], Gpu.load
    monkeypatch.setattr(
        Gpu, "load", lambda *x, **options: names.append(x[2]) or load(*x, **options)
    )
    gpu, inputs = SimulatedGpu(), [filled(laid_out((9,), "float32"), 0)]
    for name in ("first", "second", "first"):
        outputs = like(inputs)
        run_many(gpu, inputs, outputs, [2.0], Counters(name))
        assert_holds(outputs[0], 3 * inputs[0])
    assert names == ["lanewise_first", "lanewise_second"]


@on_each_gpu
def test_a_failed_check_in_any_entry_writes_nothing(gpu):
    inputs = [filled(laid_out((10,), "float32"), n) for n in range(3)]
    outputs = like(inputs)
    check, entry = run_many(gpu(), inputs, outputs, [1.0, 2.0, 0.0])
    assert (check > 0, entry) == (True, 2)
    assert launch(gpu(), scaled, inputs[:1], outputs[:1], [0.0]) == check
    assert all((out.view("uint8") == FILLER).all() for out in outputs)


@on_each_gpu
def test_an_argument_beyond_four_kilobytes(gpu):
    inputs = [filled(laid_out((9,), "float64"), n) for n in range(520)]
    out = laid_out((9,), "float64")
    launch(gpu(), total, inputs, [out])
    assert_holds(out, sum(inputs))


@on_each_gpu
def test_a_first_call_from_a_new_thread(gpu):
    x, out = filled(laid_out((100,), "int16")), laid_out((100,), "int16")
    device = gpu()
    with device.memory([x, out]) as pointers, ThreadPoolExecutor(1) as pool:
        plan = pool.submit(plan_for, device, scaled, [x], [out], pointers, [2]).result()
        assert pool.submit(plan.run, pointers, [2]).result() == 0
    assert_holds(out, 3 * x)


def current_context(gpu):
    context = ctypes.c_void_p()
    gpu.library.cuCtxGetCurrent(ctypes.byref(context))
    return context.value


@pytest.mark.parametrize(("found", "used"), [(None, 101), (100, 101), (101, 101), (201, 201)])
def test_launches_use_the_current_context_if_it_is_on_their_gpu(found, used):
    """A simulated context's last two digits are its GPU, and the primary ones start with 1."""
    gpu = SimulatedGpu(index=1)
    x, out = filled(laid_out((100,), "float32")), laid_out((100,), "float32")
    gpu.library.cuCtxPushCurrent_v2(ctypes.c_void_p(found))
    with gpu.memory([x, out]) as pointers:
        plan_for(gpu, scaled, [x], [out], pointers, [1.0]).run(pointers, slots_of([1.0]), 2**40)
    assert current_context(gpu) == found
    gpu.library.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
    assert gpu.variable("launch_context", ctypes.c_void_p).value == used
    assert gpu.variable("launch_stream", ctypes.c_void_p).value == 2**40
    assert_holds(out, 2 * x)


def test_a_launch_from_a_foreign_context_waits_for_it_and_then_for_itself():
    gpu = simulated_gpu()
    x, out = filled(laid_out((100,), "float32")), laid_out((100,), "float32")
    gpu.library.cuCtxPushCurrent_v2(ctypes.c_void_p(300))
    with gpu.setting("waits", 0):
        launch(gpu, scaled, [x], [out], [1.0])
        assert (gpu.variable("waits").value, current_context(gpu)) == (300_100, 300)
    gpu.library.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
    assert_holds(out, 2 * x)


def test_plans_for_two_gpus_do_not_run_together():
    x = filled(laid_out((4,), "float32"))
    pointers = [x.ctypes.data] * 2
    gpus = simulated_gpu(), SimulatedGpu(index=1)
    plans = [plan_for(gpu, scaled, [x], [x], pointers, [1.0]) for gpu in gpus]
    with pytest.raises(TypeError, match="one GPU"):
        _native.run_many(plans, [pointers] * 2, [slots_of([1.0])] * 2)


@pytest.mark.parametrize("failing", ["load_status", "launch_status"])
def test_the_next_call_works_after_running_out_of_memory(failing):
    gpu = SimulatedGpu()
    x, out = filled(laid_out((100,), "float32")), laid_out((100,), "float32")
    with gpu.setting(failing, 2), pytest.raises(MemoryError, match="GPU is out of memory"):
        launch(gpu, scaled, [x], [out], [1.0])
    assert current_context(gpu) is None
    launch(gpu, scaled, [x], [out], [1.0])
    assert_holds(out, 2 * x)


def test_a_result_beyond_the_largest_grid():
    x = np.broadcast_to(np.float32(1), (2**50,))
    with pytest.raises(MemoryError, match="larger than any GPU"):
        plan_for(simulated_gpu(), scaled, [x], [x], [0, 0], [1.0])


def test_the_simulation_notices_a_stray_access():
    gpu = simulated_gpu()
    x, out = filled(laid_out((100,), "float32")), laid_out((100,), "float32")
    with gpu.memory([x[:99], out]) as pointers, pytest.raises(RuntimeError, match="ILLEGAL"):
        plan_for(gpu, scaled, [x], [out], pointers, [1.0]).run(pointers, slots_of([1.0]))


def test_explain_names_the_grid_and_shows_ptx():
    x, out = laid_out((64, 64), "float32", order=(0, 1)), laid_out((64, 64), "float32")
    program = variant_of(scaled, [x], [1.0]).program()
    text = simulated_gpu().device.explain(program, layout_of([x], [out], 1), [0, 0], True)
    assert "because an input is transposed" in text
    assert "output 0: gapless, in vectors" in text
    assert ".target sm_90" in text
