"""Makes reads come before writes, whatever memory a call's arrays share."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.arrays.adapter import Adapter, Operand
from lanewise.layout.overlap import near_pairs, overlaps_itself, same_elements, share_bytes
from lanewise.planning.call import Call
from lanewise.planning.tables import put_table, readable_copy

# The most steps to spend on showing that an input does not overlap an output. After about a
# millisecond, it is quicker to copy the input.
INPUT_EFFORT = 500


def endangered_inputs(calls: Sequence[Call]) -> list[tuple[Call, int]]:
    """The inputs, by call and index, that the calls could overwrite before reading.

    Raises ValueError if outputs share memory with themselves or each other.
    """
    outputs = [
        (each, call, -1) for call in calls for each in call.given_outs if 0 not in each.shape
    ]
    if not outputs:
        return []
    for operand, _, _ in outputs:
        if overlaps_itself(operand):
            raise ValueError(
                f"'{operand.label}' has elements that share memory, as a broadcast view's do; "
                "an output needs a place for each element"
            )
    entries = outputs.copy()
    for call in calls:
        # An input that is itself an output needs no entry, since that output has one.
        written = [id(each.array) for each in call.given_outs if each.shape == call.shape]
        for index, operand in enumerate(call.inputs):
            if index in call.tables:
                entries += [(call.tables[index], call, index)] * (0 not in call.tables[index].shape)
            elif id(operand.array) not in written and 0 not in operand.shape:
                entries.append((operand, call, index))
    endangered: set[int] = set()
    for first, second in near_pairs([entry[0] for entry in entries], len(outputs)):
        (output, writer, _), (other, reader, index) = entries[first], entries[second]
        if second < len(outputs):
            if share_bytes(output, other):
                labels = sorted((output.label, other.label))
                raise ValueError(f"'{labels[0]}' and '{labels[1]}' overlap; outputs must not")
        elif second not in endangered:
            is_own = (
                reader is writer and index not in reader.tables and output.shape == reader.shape
            )
            in_place = is_own and same_elements(output, other)
            if not in_place and share_bytes(output, other, INPUT_EFFORT):
                endangered.add(second)
    return [entries[index][1:] for index in sorted(endangered)]


def copy_endangered_inputs(calls: Sequence[Call]) -> None:
    copies: dict[object, Operand] = {}
    originals = []  # kept alive, so that their ids stay theirs
    for call, index in endangered_inputs(calls):
        if table := call.tables.get(index):
            originals.append(table)
            if (id(table.array), True) not in copies:
                copies[id(table.array), True] = readable_copy(call.adapter, table)
            put_table(call, index, copies[id(table.array), True])
            continue
        operand = call.inputs[index]
        originals.append(operand)
        if id(operand.array) not in copies:
            copies[id(operand.array)] = _copy(call.adapter, operand)
        call.inputs[index] = copies[id(operand.array)]


def _copy(adapter: Adapter, operand: Operand) -> Operand:
    """A copy that holds each element once, however the operand is broadcast."""
    array = operand.array
    if 0 in operand.strides:
        array = array[tuple(slice(None if stride else 1) for stride in operand.strides)]
    return adapter.read(adapter.copy(array), operand.label)
