"""Which grid a layout gets. That the grids compute rightly is tested with their kernels."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanewise.layout.grid import FlatKind, TileKind, plan_grid
from lanewise.layout.iteration import Layout
from lanewise.layout.reduction_grid import plan_reduction_grid
from lanewise.layout.reduction_kind import Total
from lanewise.layout.walk import Rows, Step, divisor, place


def placed(shape, *strides, pointers=None, itemsize=2):
    """The last operand is the output. Strides count elements."""
    count = len(strides)
    in_bytes = tuple(tuple(itemsize * step for step in steps) for steps in strides)
    layout = Layout(shape, in_bytes, (itemsize,) * count, count - 1, (False,) * count)
    return place(layout, pointers or [0] * count, [True] * (count - 1))


@pytest.mark.parametrize("bits", [32, 64])
@settings(max_examples=300)
@given(st.data())
def test_division_by_multiplication_is_exact(bits, data):
    top = 2 ** (bits - 1) - 1
    length = data.draw(st.integers(1, top))
    _, magic, shift = divisor(length, bits)
    last_multiple = top - top % length
    assert magic < 2**bits
    for number in (data.draw(st.integers(0, top)), top, last_multiple, last_multiple - 1):
        assert 2 * number * magic >> (bits + shift) == number // length


@pytest.mark.parametrize(
    ("row", "rows", "is_vector"),
    [(8192, Rows.WHOLE, True), (8193, Rows.WRAPPED, False), (3, Rows.SHORT, False)],
)
def test_gapless_operands_keep_their_vectors_beside_a_broadcast_row(row, rows, is_vector):
    walk = plan_grid(placed((row, 100), (1, row), (1, 0), (1, row)), 16).kind.walk
    assert (walk.width, walk.rows, walk.vectors) == (8, rows, (True, is_vector, True))
    assert walk.steps == (Step.DENSE, Step.ADJACENT, Step.DENSE)


def test_an_unaligned_output_is_stored_by_neighbouring_threads():
    kind = plan_grid(placed((1000,), (1,), (1,), pointers=[0, 2]), 16).kind
    assert kind.walk.width == 1
    assert kind.packs > 1


@pytest.mark.parametrize(("rows", "kind"), [(4096, TileKind), (3, FlatKind)])
def test_a_transposed_input_is_tiled_unless_its_own_rows_are_short(rows, kind):
    assert type(plan_grid(placed((4096, rows), (rows, 1), (1, 4096)), 16).kind) is kind


def test_a_costly_program_gets_fewer_lanes():
    kind = plan_grid(placed((1000,), (1,), (1,)), 2).kind
    assert kind.packs * kind.walk.width == 2


@pytest.mark.parametrize(
    ("length", "stride", "bits"), [(2**29, 1, 32), (2**30 + 1, 1, 64), (3, -(2**29), 64)]
)
def test_offsets_widen_only_when_they_must(length, stride, bits):
    assert placed((length,), (stride,), (1,)).addressing.bits == bits


@given(st.integers(1, 2**20), st.integers(2, 2**20), st.booleans())
def test_scratch_memory_is_bounded_whatever_the_size(kept, summed, along_rows):
    shape, total = ((summed, kept), (0, 1)) if along_rows else ((kept, summed), (1, 0))
    grids = plan_reduction_grid(placed(shape, (1, shape[0]), total), [Total(1, 8)], 16)
    assert grids.scratch_bytes <= 2**25 + 2**20
    assert (grids.scratch_bytes > 0) == (grids.needed > 1)


@pytest.mark.parametrize("total", [(0, 0), (0, 1), (1, 0)])
def test_a_reduction_reads_transposed_operands_by_vectors(total):
    placement = placed((4096, 512), (1, 4096), (512, 1), total)
    kind = plan_reduction_grid(placement, [Total(2, 8)], 32).passes[0].grid.kind
    (turned,) = kind.turned
    assert kind.turning.vectors[turned]
    assert kind.kept.vectors[1 - turned]
