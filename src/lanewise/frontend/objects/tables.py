"""Tables inside a kernel: arrays that are indexed, and not broadcast.

An index that is out of range is replaced before the load, and the entry afterwards. So a read is
within its table in every lane, also past the end of the elements and in a branch that is not taken.
"""

from __future__ import annotations

import math
from copy import copy
from functools import partial, reduce
from typing import Any

from lanewise.frontend import exact
from lanewise.frontend.captured_views import CONVERSIONS
from lanewise.frontend.conversion import NUMERIC, as_value, cast_value, derive
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import describe, no_value
from lanewise.frontend.trace import current, invoke, keeps_identity, native
from lanewise.frontend.value import Value
from lanewise.frontend.whole_arrays import WholeArray, refuse_array
from lanewise.ir.dtypes import BOOL, INT64, UINT8, UINT32, UINT64, DType
from lanewise.ir.node import FALSE, Node, node
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import build, cast, const, either, select

_ZERO, _ONE = const(0, INT64), const(1, INT64)


class Table(WholeArray):
    """A table, or the part of one that some first indices have picked.

    Its `lengths` and `strides` are uniform, and it starts `offset` bytes from its `address`. An
    empty table has no address. Where `missing` holds, one of those first indices was out of range.
    """

    refusal = (
        "a table is not one element, so a kernel can only index it, loop over it or take its "
        "`len` and `shape`; to broadcast the array, leave it out of lw.kernel(tables=...)"
    )

    library: str | None = None
    """The library whose attributes it has, if not the call's."""
    casts: tuple[DType, ...] = ()
    """The dtypes that it has been converted to in turn."""

    def __init__(
        self,
        stored: Typed,
        address: Node | None,
        lengths: tuple[Node, ...],
        strides: tuple[Node, ...],
        offset: Node = _ZERO,
        missing: Node = FALSE,
        indices: tuple[Value, ...] = (),
    ) -> None:
        self.stored = stored
        self.address = address
        self.lengths = lengths
        self.strides = strides
        self.offset = offset
        self.missing = missing
        self.indices = indices

    @property
    def dtype(self) -> DType:
        return self.casts[-1] if self.casts else current().rules.promote([self.stored]).dtype

    @property
    def shape(self) -> tuple[Value, ...]:
        return tuple([Value(length, INT64, Strength.WEAK) for length in self.lengths])

    def attribute(self, name: str) -> Any:
        if name in CONVERSIONS:
            return keeps_identity(partial(self._converted, name))
        rank, size = len(self.lengths), partial(math.prod, self.shape)
        known: dict[str, Any] = {"shape": self.shape, "ndim": rank, "dtype": self.dtype}
        if (self.library or current().rules.library) == "PyTorch":
            known["size"] = native(lambda dim=slice(None): self.shape[dim])
            known |= {"numel": native(size), "dim": native(lambda: rank)}
        elif name == "size":
            return size()
        if name not in known:
            raise KernelError(f"inside a kernel a table has no `{name}`; take it before the call")
        return known[name]

    def _converted(self, name: str, /, *args: Any, **options: Any) -> Table:
        entry = Value(const(0, self.dtype.computed), self.dtype)
        dtype, made = invoke(invoke(getattr, entry, name), *args, **options).dtype, copy(self)
        if dtype is self.dtype:
            return self
        made.casts += (dtype,)
        return made

    def at(self, index: Any) -> Any:
        """The entry at an index for each axis, or with fewer indices the table of the rest."""
        indices = [_integer(x) for x in (index if isinstance(index, tuple) else (index,))]
        count, trace = len(indices), current()
        if count > len(self.lengths):
            raise KernelError(f"{count} indices are too many for {len(self.lengths)} axes")
        offset, missing = self.offset, self.missing
        for x, length, stride in zip(indices, self.lengths, self.strides, strict=False):
            position, is_outside = _position(x, length)
            if self.address is None:
                is_outside = either(is_outside, build("eq", BOOL, length, _ZERO))
            error = IndexError("table index out of range")
            if trace.catches(IndexError):
                trace.fail(is_outside, error)
            elif x.node.is_uniform:
                trace.check(is_outside, error)
            missing = missing if x.node.is_uniform else either(missing, is_outside)
            offset = build("add", INT64, offset, build("mul", INT64, position, stride))
        rest = self.lengths[count:], self.strides[count:]
        part = Table(self.stored, self.address, *rest, offset, missing, (*self.indices, *indices))
        part.library, part.casts = self.library, self.casts
        return part if part.lengths else part.entry(offset)

    def entry(self, offset: Node) -> Value:
        """The entry that lies so many bytes from the address, which must be within the table."""
        dtype, typed = self.stored.dtype, current().rules.promote([self.stored])
        if current().rules.library == "PyTorch" and not offset.per_element:
            typed = typed._replace(strength=Strength.ZERO_D)
        absent = no_value(Value(const(0, typed.dtype.computed), *typed)).node
        found = absent if self.address is None else _read(self.address, offset, dtype)
        value = Value(select(self.missing, absent, cast(found, absent.dtype)), *typed)
        made: Value = derive(reduce(cast_value, self.casts, value), self.indices)
        return made


def _read(address: Node, offset: Node, dtype: DType) -> Node:
    if dtype is BOOL:
        return cast(_read(address, offset, UINT8), BOOL)
    if dtype.kind != "c":
        return node("read", dtype, (address, offset))
    second = build("add", INT64, offset, const(dtype.part.itemsize, INT64))
    return build("complex", dtype, *(_read(address, x, dtype.part) for x in (offset, second)))


def _integer(index: Any) -> Value:
    refuse_array(index)
    if not isinstance(index, NUMERIC):
        raise KernelError(
            f"a table takes integers as indices, not {describe(index)}; slice it before the call"
        )
    value = as_value(index)
    if not value.dtype.is_integer:
        raise KernelError(f"a table takes integers as indices, not {value.dtype}; write int(...)")
    return value


def _position(index: Value, length: Node) -> tuple[Node, Node]:
    """A position along an axis that is not empty, and whether it is not the one asked for."""
    x, last = index.node, cast(build("sub", INT64, length, _ONE), UINT64)
    if x.op == "cast" and x.dtype is INT64 and x.args[0].dtype.kind == "u":
        x = x.args[0] if x.args[0].dtype.bits < 64 else x
    if index.exact:
        x = select(exact.overflows(index.exact), const(INT64.max, INT64), cast(x, INT64))
    elif not x.dtype.is_integer:  # a Python integer beyond 64 bits
        x = cast(x, INT64)
    if x.dtype.kind == "i":
        x = cast(x, INT64)
        x = cast(select(build("lt", BOOL, x, _ZERO), build("add", INT64, x, length), x), UINT64)
    elif x.dtype is not UINT64:
        # A GPU has no 64-bit comparison.
        x = cast(x, UINT32)
        last = cast(build("minimum", UINT64, last, const(UINT32.max, UINT64)), UINT32)
    is_outside = build("lt", BOOL, last, x)
    return cast(select(is_outside, const(0, x.dtype), x), INT64), is_outside
