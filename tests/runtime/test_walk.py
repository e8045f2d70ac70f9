"""The C executor on every kind of layout, with loops that do not come from the compiler."""

import mmap
import os
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from lanewise.layout.iteration import Layout
from lanewise.runtime import _native
from tests.support.plans import (
    addresses,
    guarded_bytes,
    native_bytes,
    random_shape,
    random_view,
    subtracting_loop,
    subtracting_plan,
)

DTYPES = ["u1", "u2", "u4", "u8", "c8", "c16"]
HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage"


def check(inputs, outputs, **options):
    expected = native_bytes(inputs[0])
    for other in inputs[1:]:
        expected -= native_bytes(other)
    plan = subtracting_plan(inputs, outputs, **options)
    assert plan.run(addresses(*inputs, *outputs), []) == 0
    for output in outputs:
        assert np.array_equal(native_bytes(output), expected), (plan.routes, plan.tile)
    return plan


def random_array(shape, dtype, seed=0):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = guarded_bytes(size, at_end=True)
    memory[:] = np.random.default_rng(seed).integers(0, 256, size, np.uint8)
    return memory.view(dtype).reshape(shape)


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_layouts_give_the_right_bytes_and_touch_no_others(dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for _ in range(250):
        shape = random_shape(rng, 60_000)
        dtypes = [np.dtype(dtype).newbyteorder("S" if x < 0.1 else "=") for x in rng.random(3)]
        output, memory = random_view(rng, shape, dtypes[0])
        inputs = [random_view(rng, shape, each, broadcast=True)[0] for each in dtypes[1:]]
        if rng.random() < 0.3:
            inputs[0] = output
        before, old_values = memory.copy(), output.copy()
        width, instructions = int(rng.choice([2, 32])), float(rng.choice([1, 300]))
        check(inputs, [output], width=width, instructions=instructions)
        output[...] = old_values
        assert np.array_equal(memory, before)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_short_length_against_a_guard_page(dtype, in_place):
    for length in range(1, 100):
        a, b, out = (random_array(length, dtype, seed) for seed in range(3))
        check([a, b], [a if in_place else out], width=32)


@pytest.mark.parametrize(
    "shape", [(512, 256), (301, 515), (3, 9000), (9000, 3), (2, 999), (999, 4)]
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_transposed_inputs_and_outputs(dtype, shape):
    a, out = random_array(shape, dtype, 1), random_array(shape, dtype, 2)
    b, turned = (random_array(shape[::-1], dtype, seed).T for seed in (3, 4))
    assert check([a, b], [out, turned], width=32).tiled


def test_short_rows_are_flattened_and_long_ones_are_not_copied():
    def plan_for(rows, columns):
        a, out = random_array((rows, columns), "u4"), random_array((rows, columns), "u4")
        row = np.broadcast_to(random_array(columns, "u4", 1), a.shape)
        column = np.broadcast_to(random_array((rows, 1), "u4", 2), a.shape)
        return check([a, row, column], [out], width=32)

    short, long = plan_for(5000, 3), plan_for(20, 2001)
    assert (short.run_axes, short.routes) == (2, "dssd")
    assert (long.run_axes, long.routes) == (1, "ddbd")


@pytest.mark.parametrize("fields", [2, 3, 4, 9])
@pytest.mark.parametrize("dtype", DTYPES)
def test_interleaved_outputs(dtype, fields):
    for shape in [(1,), (5001,), (40, 33)]:
        a, out = (random_array((*shape, fields), dtype, seed) for seed in range(2))
        for index in (np.s_[...], np.s_[::-2], np.s_[..., 1:], np.s_[..., ::-1]):
            inputs, outputs = (list(np.moveaxis(x[index], -1, 0)) for x in (a, out))
            check(inputs[:3], outputs)


def test_hundreds_of_operands():
    arrays = [random_array((40, 50), "u8", seed) for seed in range(4)]
    views = [arrays[0], arrays[1][::-1, ::-1], arrays[2].reshape(50, 40).T] * 100
    plan = check(views, [arrays[3]], width=2)
    assert plan.workspace_bytes < 1 << 20


def test_sixty_four_axes():
    shape = (2,) * 14 + (1,) * 50
    strides = tuple(4 << axis if axis < 14 else 0 for axis in range(64))
    reverse = strides[13::-1] + strides[14:]
    a, out = random_array(1 << 14, "u4"), random_array(1 << 14, "u4", 1)
    layout = Layout(shape, (reverse, strides), (4, 4), 1, (False, False))
    plan = _native.CpuPlan(layout, (b"\4\4", b"\4\4", b"\0\0", 8, 1, 1.0, 0, 0, 0))
    loop = subtracting_loop(4, 8, "d", 1)
    plan.bind(loop, loop.addresses[0], 0)
    plan.run(addresses(a, out), [])
    assert np.array_equal(out.reshape(shape[:14]), a.reshape(shape[:14]).T)


def test_byte_offsets_beyond_32_bits():
    memory = guarded_bytes(5 << 30, at_end=True)  # only the pages that are touched exist
    far = as_strided(memory[:4].view("u4"), (5, 40), ((1 << 30) + 4096, 8))
    a = random_array((5, 40), "u4")
    check([a], [far])
    check([far[::-1], a], [random_array((5, 40), "u4", 1)])


def test_the_workspace_does_not_grow_with_the_arrays():
    traits = (b"\4\4", b"\4\4", b"\0\0", 32, 1, 1.0, 0, 0, 0)
    sizes = {
        _native.CpuPlan(
            Layout((n, n), ((4 * n, 4), (4, 4 * n)), (4, 4), 1, (False, False)), traits
        ).workspace_bytes
        for n in (1 << 12, 1 << 16, 1 << 20)
    }
    assert len(sizes) == 1
    assert sizes.pop() < 1 << 20


def test_many_plans_run_as_one_job():
    rng = np.random.default_rng(0)
    entries = []
    for _ in range(60):
        shape, dtype = random_shape(rng, 60_000), np.dtype(rng.choice(DTYPES))
        entries.append([random_view(rng, shape, dtype)[0] for _ in range(3)])
    plans = [subtracting_plan(arrays[:2], arrays[2:], width=32) for arrays in entries]
    pointers = [addresses(*arrays) for arrays in entries]
    assert _native.run_many(plans, pointers, [[]] * len(plans)) == (0, 0)
    for a, b, out in entries:
        assert np.array_equal(native_bytes(out), native_bytes(a) - native_bytes(b))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (Layout((0,), ((4,), (4,)), (4, 4), 1, (False, False)), "empty axis"),
        (Layout((5,), ((4,), (4, 4)), (4, 4), 1, (False, False)), "one stride for each axis"),
        (Layout((5,), ((4,), (4,)), (4, 8), 1, (False, False)), "item size"),
        (Layout((5,), ((4,),), (4,), 1, (False,)), "operands are not the program's"),
        (Layout((1 << 40,) * 2, ((0, 0),) * 2, (4, 4), 1, (False, False)), "2\\*\\*52 elements"),
        (Layout((2,) * 65, ((0,) * 65,) * 2, (4, 4), 1, (False, False)), "64 axes"),
    ],
)
def test_a_layout_that_does_not_fit_the_program_is_refused(layout, message):
    with pytest.raises(ValueError, match=message):
        _native.CpuPlan(layout, (b"\4\4", b"\4\4", b"\0\0", 8, 1, 1.0, 0, 0, 0))


def test_a_run_needs_code_and_all_its_pointers():
    a = np.zeros(4, "u4")
    with pytest.raises(ValueError, match="expected 2 pointers, got 1"):
        subtracting_plan([a], [a]).run(addresses(a), [])
    layout = Layout((4,), ((4,), (4,)), (4, 4), 1, (False, False))
    unbound = _native.CpuPlan(layout, (b"\4\4", b"\4\4", b"\0\0", 8, 1, 1.0, 0, 0, 0))
    with pytest.raises(RuntimeError, match="no code"):
        unbound.run(addresses(a, a), [])
    with pytest.raises(TypeError, match="plans that batch"):
        _native.run_many([unbound], [addresses(a, a)], [[]])


@pytest.mark.skipif(not os.path.exists(HUGE_PAGES), reason="the system has no huge pages")
def test_only_untouched_outputs_that_are_filled_whole_get_huge_pages():
    def is_advised(step, touched):
        out = np.frombuffer(mmap.mmap(-1, step << 23, mmap.MAP_PRIVATE), "u4")[::step]
        out[: out.size * touched] = 0
        check([np.ones(out.size, "u4")], [out])
        middle = addresses(out[out.size // 2 :])[0]
        with open("/proc/self/smaps") as maps:
            areas = re.findall(r"^(\w+)-(\w+) .*?VmFlags:([^\n]*)", maps.read(), re.M | re.S)
        return any(int(a, 16) <= middle < int(b, 16) and "hg" in flags for a, b, flags in areas)

    assert [is_advised(1, False), is_advised(1, True), is_advised(2, False)] == [True, False, False]
