"""One kernel over lists of arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from lanewise.arrays.adapter import Operand, device_name, type_name
from lanewise.ir.dtypes import FLOAT64
from lanewise.planning.call import Call
from lanewise.planning.execution import run_calls
from lanewise.planning.replay import teach
from lanewise.planning.results import as_tuple, by_entry, by_output, map_results
from lanewise.variants.binding import Binding, Slot
from lanewise.variants.specialiser import Specialiser


class Entries:
    """The arguments of a foreach, as those of one call after another.

    A list, or a tuple that starts with an array, gives an item to each entry. Any other argument,
    and any static one, is shared by them all.
    """

    def __init__(self, binding: Binding, values: tuple[Any, ...], out: Any) -> None:
        self.binding = binding
        self.listed = {
            slot.source: slot.label
            for slot in binding.slots
            if slot.source < len(values) and not slot.static and _is_list(values[slot.source])
        }
        self.values = values
        self.out = list(out) if isinstance(out, tuple) and _is_list(out) else out
        self.count = self._common_length()

    def rows(self) -> list[tuple[Any, ...]]:
        """The values of each entry."""
        columns = [x if i in self.listed else [x] * self.count for i, x in enumerate(self.values)]
        return list(zip(*columns, strict=True)) if columns else [()] * self.count

    def outs(self) -> list[Any]:
        """The `out` of each entry."""
        nones = [None] * self.count
        return by_entry(map_results(lambda each: nones if each is None else each, self.out))

    def binding_at(self, entry: int) -> Binding:
        """The binding, with labels that name an entry."""
        slots = [
            Slot(x.source, f"{x.label}[{entry}]", *x[2:]) if x.source in self.listed else x
            for x in self.binding.slots
        ]
        return Binding(tuple(slots), *self.binding[1:])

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


def run_foreach(specialiser: Specialiser, entries: Entries) -> Any:
    """Returns a list of results, or a tuple of lists if the function returns a tuple."""
    if entries.count == 0:
        return _no_results(specialiser, entries)
    calls = [
        Call(specialiser, entries.binding_at(entry), values, out, out_suffix=f"[{entry}]")
        for entry, (values, out) in enumerate(zip(entries.rows(), entries.outs(), strict=True))
    ]
    _check_alike(calls)
    teach(calls[0].adapter, entries.values)
    return by_output(run_calls(calls))


def flatten(values: Iterable[Any], out: Any) -> list[Any]:
    """The arguments and outputs of a foreach, with each list's entries in place of the list."""
    flat: list[Any] = []
    for value in (*values, *as_tuple(out)):
        flat += value if isinstance(value, (list, tuple)) else [value]
    return flat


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


def _no_results(specialiser: Specialiser, entries: Entries) -> Any:
    """Empty lists, one for each result that the function gives on floats."""
    if isinstance(entries.out, tuple):
        return tuple([] for _ in entries.out)
    values = [
        Operand.abstract(FLOAT64, ()) if source in entries.listed else value
        for source, value in enumerate(entries.values)
    ]
    try:
        variant = Call(specialiser, entries.binding, tuple(values)).variant
    except Exception:  # the function need not make sense on floats
        return []
    return tuple([] for _ in variant.dtypes) if variant.returns_tuple else []
