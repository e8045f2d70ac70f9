"""Sorts a call's arguments into arrays, numbers and constants, and checks them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np

from lanewise.arrays.adapter import CPU, Adapter, Operand, device_name, type_name
from lanewise.arrays.libraries import adapter_for
from lanewise.arrays.numpy_arrays import ADAPTER as NUMPY
from lanewise.arrays.numpy_arrays import from_numpy_dtype
from lanewise.axes import Frame, frame_for, last_axes, shape_in
from lanewise.frontend.guards import AnswerGuard
from lanewise.ir.dtypes import find_dtype
from lanewise.ir.promotion import Rules, Strength, can_cast_same_kind
from lanewise.layout.broadcast import broadcast_shape
from lanewise.layout.iteration import Shape
from lanewise.planning.tables import set_tables_aside
from lanewise.runtime._native import DefaultFloatMode
from lanewise.variants.binding import Binding, Slot
from lanewise.variants.kinds import (
    Argument,
    ArrayArgument,
    ConstantArgument,
    NumberArgument,
    identity,
    is_mutable,
)
from lanewise.variants.specialiser import Selection, Specialiser
from lanewise.variants.variant import Variant

# A backward pass recomputes the totals of rows up to this length. A longer row does not fit in a
# GPU's registers, so each of its totals would cost another pass.
LONGEST_RECOMPUTED_ROW = 8192

_NUMBERS: tuple[Any, ...] = (bool, int, float, complex)
_ARRAY_PROTOCOLS = ("__array__", "__array_namespace__", "__cuda_array_interface__", "__dlpack__")
_array_kind = cache(ArrayArgument)


class Call:
    """One call's checked arguments, and the variant that they select.

    An abstract `Operand` may stand for an array; `rules` then says whose promotion applies.
    """

    __slots__ = (
        *("adapter", "device", "input_sources", "inputs", "number_sources", "numbers"),
        *("binding", "kinds", "outs", "rules", "shape", "specialiser", "variant"),
        *("has_copies", "tables"),
    )

    def __init__(
        self,
        specialiser: Specialiser,
        binding: Binding,
        values: tuple[Any, ...],
        out: Any = None,
        rules: Rules | None = None,
        out_suffix: str = "",
    ) -> None:
        self.specialiser = specialiser
        self.binding = binding
        self.inputs: list[Operand] = []
        self.input_sources: list[int] = []
        self.numbers: list[Any] = []
        self.number_sources: list[int] = []
        self.outs: list[Operand | None] = []
        self.tables: dict[int, Operand] = {}
        """The inputs that are tables, by their index. See `tables.py`."""
        self.has_copies = False
        outs = [] if out is None else label_outs(out, out_suffix)
        values += binding.defaults
        with DefaultFloatMode():
            self.adapter: Adapter = _common_adapter(binding.slots, values, outs, rules)
            self.rules: Rules = rules or self.adapter.rules()
            self.kinds = [self._take(values[slot.source], slot) for slot in binding.slots]
            for array, label in outs:
                self.outs.append(None if array is None else self._take_output(array, label))
            self.device: int = self._common_device()
            if specialiser.definition.tables:
                set_tables_aside(self)
            self.shape: Shape = broadcast_shape(
                [each.shape for each in self.inputs], [each.label for each in self.inputs]
            )
            self.variant: Variant = specialiser.variant(
                self.kinds, binding.keywords, self.rules, self._frames
            )
        if out is None:
            self.outs = [None] * len(self.variant.dtypes)
        else:
            self.check_outs()

    @property
    def given_outs(self) -> list[Operand]:
        return [each for each in self.outs if each is not None]

    def _frames(self) -> tuple[Frame, ...]:
        """The frames in which the function sees its inputs."""
        given = {slot.source: slot.frame for slot in self.binding.slots if not slot.table}
        rank = len(self.shape) - self.binding.batch_rank
        return tuple(
            [
                frame_for(last_axes(x.shape, rank)) if frame is None else frame
                for x, frame in zip(self.inputs, map(given.get, self.input_sources), strict=True)
            ]
        )

    @property
    def saves_totals(self) -> bool:
        """Whether a forward pass should keep its rows' totals for the backward one."""
        axes = self.variant.reused_axes
        return prod([self.shape[axis] for axis in axes]) > LONGEST_RECOMPUTED_ROW

    def result_shapes(self) -> list[Shape]:
        if self.variant.frames is None:
            return [self.shape] * len(self.variant.dtypes)
        return [shape_in(x, self.shape) for x in self.variant.result_frames(frame_for(self.shape))]

    def selection(self) -> Selection:
        constants = [x.value for x in self.kinds if isinstance(x, ConstantArgument)]
        own = [AnswerGuard(identity, (x,)) for x in constants if is_mutable(x)]
        return Selection(self.variant, self.kinds, (*self.variant.guards, *own))

    def failure(self, check: int, numbers: Sequence[Any]) -> BaseException:
        """The error of a check that these numbers failed."""
        with DefaultFloatMode():
            return self.variant.failure(check, numbers, [x.shape for x in self.tables.values()])

    def _take(self, value: Any, slot: Slot) -> Argument:
        """Records one argument, and returns the part of it that the variant depends on."""
        if slot.static:
            return _static_constant(value, slot.label)
        if type(value) in _NUMBERS:
            return self._take_number(value, slot)
        if adapter_for(type(value)) is not None:
            return self._take_array(self.adapter.read(value, slot.label), slot)
        if isinstance(value, Operand):
            value.label = slot.label
            return self._take_array(value, slot)
        if value is None or isinstance(value, str) or find_dtype(value) is not None:
            return ConstantArgument(value)
        if isinstance(value, (np.generic, list, tuple)):
            return self._take_numpy_input(value, slot)
        for kind in _NUMBERS:
            if isinstance(value, kind):
                return self._take_number(kind(value), slot)
        raise _unsupported(value, slot.label)

    def _take_numpy_input(self, value: Any, slot: Slot) -> Argument:
        if self.rules.library == NUMPY.name:
            return self._take_array(
                NUMPY.read(value, slot.label), slot, isinstance(value, np.generic)
            )
        if not isinstance(value, np.generic):
            raise TypeError(
                f"'{slot.label}' is a {type(value).__name__}, which counts as a NumPy array and "
                f"cannot join {self.rules.library} arrays; convert it, or make it static"
            )
        from_numpy_dtype(value.dtype, slot.label)
        return self._take_number(value.item(), slot)

    def _take_array(self, operand: Operand, slot: Slot, is_scalar: bool = False) -> Argument:
        self.inputs.append(operand)
        self.input_sources.append(slot.source)
        strength = Strength.ZERO_D if slot.scalar else operand.strength
        return _array_kind(operand.dtype, strength, is_scalar)

    def _take_number(self, number: Any, slot: Slot) -> Argument:
        self.numbers.append(number)
        self.number_sources.append(slot.source)
        return NumberArgument.of(number)

    def _take_output(self, array: Any, label: str) -> Operand:
        self.adapter.check_writable(array, label)
        for operand in self.inputs:
            if operand.array is array:
                return operand.relabelled(label)
        return self.adapter.read_output(array, label)

    def _common_device(self) -> int:
        operands = self.inputs + self.given_outs if self.outs else self.inputs
        first = None
        for operand in operands:
            if first is None or first.device == CPU:
                first = operand
        if first is None:
            return CPU
        for index, operand in enumerate(operands):
            if operand.device != first.device:
                is_input = index < len(self.inputs)
                moved = self.adapter.move_scalar(operand, first.device) if is_input else None
                if moved is None:
                    raise mixed_devices(operand, first)
                self.inputs[index] = moved
        return first.device

    def check_outs(self) -> None:
        """Refuses outputs whose number, shapes or dtypes do not fit the results."""
        definition, dtypes = self.specialiser.definition, self.variant.dtypes
        if len(self.outs) != len(dtypes):
            expected = "one array" if len(dtypes) == 1 else f"a tuple of {len(dtypes)} arrays"
            raise ValueError(
                f"'out' must be {expected}, one for each result of {definition.name}, "
                f"but it holds {len(self.outs)}"
            )
        for operand, dtype, shape in zip(self.outs, dtypes, self.result_shapes(), strict=True):
            if operand is None:
                continue
            if operand.shape != shape:
                raise ValueError(
                    f"'{operand.label}' has shape {operand.shape}, but the result has shape {shape}"
                )
            if not (definition.any_out_dtype or can_cast_same_kind(dtype, operand.dtype)):
                raise TypeError(
                    f"'{operand.label}' has dtype {operand.dtype}, to which the result's {dtype} "
                    "cannot be cast under the same-kind rule"
                )


def mixed_devices(operand: Operand, other: Operand) -> TypeError:
    return TypeError(
        f"'{operand.label}' is on {device_name(operand.device)}, but '{other.label}' is on "
        f"{device_name(other.device)}; the arrays of a call must be on one device"
    )


def label_outs(out: Any, suffix: str = "") -> list[tuple[Any, str]]:
    """Each array of an `out` argument, with its name in errors."""
    if isinstance(out, tuple):
        return [(array, f"out[{index}]{suffix}") for index, array in enumerate(out)]
    return [(out, f"out{suffix}")]


def _common_adapter(
    slots: Sequence[Slot],
    values: Sequence[Any],
    outs: Sequence[tuple[Any, str]],
    rules: Rules | None,
) -> Adapter:
    """The library of all the arrays, or NumPy if there is none."""
    labelled = [(values[slot.source], slot.label) for slot in slots if not slot.static]
    for array, label in outs:
        if array is not None and adapter_for(type(array)) is None:
            raise TypeError(f"'{label}' must be an array, not a {type_name(type(array))}")
        labelled.append((array, label))
    common, first = None, ""
    for value, label in labelled:
        adapter = adapter_for(type(value))
        if common is None:
            common, first = adapter, label
        elif adapter is not common and adapter is not None:
            raise TypeError(
                f"'{label}' is a {adapter.name} array, but '{first}' is a {common.name} array; "
                "the arrays of a call must come from one library"
            )
    if common and rules and common.name != rules.library:
        raise TypeError(
            f"'{first}' is a {common.name} array, but another argument is a {rules.library} array; "
            "the arrays of a call must come from one library"
        )
    return common or NUMPY


def _static_constant(value: Any, label: str) -> ConstantArgument:
    if isinstance(value, Operand) or adapter_for(type(value)) is not None:
        raise TypeError(f"'{label}' is static, so it takes a constant, not an array")
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"'{label}' is static, so it takes a hashable constant such as a tuple, "
            f"not this {type_name(type(value))}"
        ) from None
    return ConstantArgument(value)


def _unsupported(value: Any, label: str) -> TypeError:
    name = type_name(type(value))
    if any(hasattr(type(value), protocol) for protocol in _ARRAY_PROTOCOLS):
        return TypeError(
            f"'{label}' is a {name}, from an array library that lanewise does not support; "
            "convert it to a NumPy, PyTorch, CuPy or JAX array first"
        )
    return TypeError(
        f"'{label}' is a {name}; a kernel takes arrays, numbers, strings, dtypes and None, "
        "or any constant for a parameter named in static="
    )
