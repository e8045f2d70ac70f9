"""One kernel over lists of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lanewise.arrays.adapter import Operand, device_name, type_name
from lanewise.ir.dtypes import FLOAT64
from lanewise.planning.call import Call
from lanewise.planning.execution import run_calls
from lanewise.planning.replay import serve
from lanewise.variants.binding import Slot
from lanewise.variants.specialiser import Specialiser


class Entries:
    """The arguments of a foreach, as those of one call after another.

    A list, or a tuple that starts with an array, gives an item to each entry. Any other argument,
    and any static one, serves them all.
    """

    def __init__(
        self, specialiser: Specialiser, values: tuple[Any, ...], keywords: tuple[str, ...], out: Any
    ) -> None:
        self.slots = specialiser.binding(len(values), keywords).slots
        self.listed = {
            slot.source: slot.label
            for slot in self.slots
            if slot.source < len(values) and not slot.static and _is_list(values[slot.source])
        }
        self.values = values
        self.out = list(out) if isinstance(out, tuple) and _is_list(out) else out
        self.count = self._common_length()

    def values_at(self, entry: int) -> tuple[Any, ...]:
        values = list(self.values)
        for source in self.listed:
            values[source] = values[source][entry]
        return tuple(values)

    def out_at(self, entry: int) -> Any:
        if isinstance(self.out, tuple):
            return tuple([None if each is None else each[entry] for each in self.out])
        return None if self.out is None else self.out[entry]

    def slots_at(self, entry: int) -> list[Slot]:
        return [
            slot._replace(label=f"{slot.label}[{entry}]") if slot.source in self.listed else slot
            for slot in self.slots
        ]

    def _common_length(self) -> int:
        lists = [(self.values[source], label) for source, label in self.listed.items()]
        if isinstance(self.out, tuple):
            lists += [(each, f"out[{i}]") for i, each in enumerate(self.out) if each is not None]
        elif self.out is not None:
            lists.append((self.out, "out"))
        if not lists:
            raise TypeError(
                "foreach takes at least one list, as in list(model.parameters()); "
                "for single arrays call the kernel itself"
            )
        first, first_label = lists[0]
        for items, label in lists:
            if not isinstance(items, (list, tuple)):
                raise TypeError(
                    f"'{label}' must be a list of arrays, not a {type_name(type(items))}"
                )
            if len(items) != len(first):
                raise ValueError(
                    f"'{label}' has {len(items)} entries, but '{first_label}' has {len(first)}; "
                    "the lists of a foreach must have one length"
                )
        return len(first)


def run_foreach(
    specialiser: Specialiser, values: tuple[Any, ...], keywords: tuple[str, ...], out: Any
) -> Any:
    """Returns a list of results, or a tuple of lists if the function returns a tuple."""
    entries = Entries(specialiser, values, keywords, out)
    if entries.count == 0:
        return _no_results(specialiser, entries, keywords)
    calls = [
        Call(
            specialiser,
            entries.values_at(entry),
            keywords,
            entries.out_at(entry),
            slots=entries.slots_at(entry),
            out_suffix=f"[{entry}]",
        )
        for entry in range(entries.count)
    ]
    _check_alike(calls)
    serve(calls[0].adapter, values)
    columns = [list(column) for column in zip(*run_calls(calls), strict=True)]
    return tuple(columns) if calls[0].variant.returns_tuple else columns[0]


def _is_list(value: Any) -> bool:
    if isinstance(value, tuple):
        return not value or hasattr(value[0], "__dlpack__") or hasattr(value[0], "__array_ufunc__")
    return isinstance(value, list)


def _check_alike(calls: Sequence[Call]) -> None:
    def place(call: Call) -> str:
        return f"{call.adapter.name} arrays on {device_name(call.device)}"

    def results(call: Call) -> tuple[bool, int]:
        return call.variant.returns_tuple, len(call.variant.dtypes)

    first = calls[0]
    for entry, call in enumerate(calls):
        if call.adapter is not first.adapter or call.device != first.device:
            raise TypeError(
                f"entry {entry} has {place(call)}, but entry 0 has {place(first)}; "
                "the arrays of a foreach must come from one library and be on one device"
            )
        if results(call) != results(first):
            raise TypeError(f"entries 0 and {entry} of a foreach differ in their number of results")


def _no_results(specialiser: Specialiser, entries: Entries, keywords: tuple[str, ...]) -> Any:
    """Empty lists, one for each result that the function gives on floats."""
    if isinstance(entries.out, tuple):
        return tuple([] for _ in entries.out)
    values = [
        Operand.abstract(FLOAT64, ()) if source in entries.listed else value
        for source, value in enumerate(entries.values)
    ]
    try:
        variant = Call(specialiser, tuple(values), keywords).variant
    except Exception:  # the function need not make sense on floats
        return []
    return tuple([] for _ in variant.dtypes) if variant.returns_tuple else []
