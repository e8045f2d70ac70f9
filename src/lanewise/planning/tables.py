"""The arrays of a call that are indexed by the kernel, and not broadcast.

A table keeps its place among a launch's operands, as an input with no axes that no loop loads. The
program takes its address from there, and its lengths and strides as numbers after the call's own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from lanewise.arrays.adapter import CPU, Adapter, Operand
from lanewise.variants.kinds import ArrayArgument, TableArgument

if TYPE_CHECKING:
    from lanewise.planning.call import Call


def set_tables_aside(call: Call) -> None:
    """Moves each table to `call.tables`, and leaves an operand with no axes among the inputs."""
    for place, slot in enumerate(call.binding.slots):
        if not slot.table or slot.source not in (*call.input_sources, *call.number_sources):
            continue
        kind = call.kinds[place]
        index = call.input_sources.index(slot.source) if isinstance(kind, ArrayArgument) else None
        if index is None or not call.inputs[index].shape:
            raise TypeError(f"'{slot.label}' is a table, so it takes an array with an axis or more")
        table = call.inputs[index]
        if not _is_readable(table):
            table, call.has_copies = readable_copy(call.adapter, table), True
        call.kinds[place] = TableArgument(
            table.dtype, table.strength, len(table.shape), 0 in table.shape
        )
        put_table(call, index, table)


def put_table(call: Call, index: int, table: Operand) -> None:
    call.tables[index] = table
    place = (table.pointer, (), (), table.device)
    call.inputs[index] = Operand(table.array, table.label, table.dtype, *place, table.strength)


def _is_readable(table: Operand) -> bool:
    """Whether a kernel can load its entries: in the host's byte order, and aligned on a GPU."""
    size = 1 if table.device == CPU else table.dtype.part.itemsize
    return not table.swapped and not any(x % size for x in (table.pointer, *table.strides))


def readable_copy(adapter: Adapter, table: Operand) -> Operand:
    array = table.array
    copy = array.astype(array.dtype.newbyteorder()) if table.swapped else adapter.copy(array)
    return adapter.read(copy, table.label)


def table_slots(call: Call) -> list[int]:
    """Each table's lengths and then its strides, as the prologue reads them."""
    return [n % 2**64 for table in call.tables.values() for n in (*table.shape, *table.strides)]
