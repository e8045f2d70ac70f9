"""The instructions for each primitive. Nothing here is approximate or calls a library."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.codegen.builder import I1, Function, Val, constant, integer
from lanewise.codegen.casts import cast, register_type
from lanewise.codegen.lookups import gather, lookup, read
from lanewise.codegen.masks import Masks
from lanewise.ir.draws import WIDE
from lanewise.ir.dtypes import BOOL, FLOAT32, DType
from lanewise.ir.evaluate import to_bits
from lanewise.ir.node import Node


def _by_kind(floating: str, signed: str, unsigned: str) -> dict[str, str]:
    return {"f": floating, "i": signed, "u": unsigned}


_INSTRUCTIONS = {
    "add": _by_kind("fadd", "add", "add"),
    "sub": _by_kind("fsub", "sub", "sub"),
    "mul": _by_kind("fmul", "mul", "mul"),
    "div": {"f": "fdiv"},
    "bounded_div": {"f": "fdiv"},
    "bitwise_and": dict.fromkeys("biu", "and"),
    "bitwise_or": dict.fromkeys("biu", "or"),
    "bitwise_xor": dict.fromkeys("biu", "xor"),
}
_PREDICATES = {
    "eq": _by_kind("oeq", "eq", "eq"),
    "ne": _by_kind("une", "ne", "ne"),
    "lt": _by_kind("olt", "slt", "ult"),
    "le": _by_kind("ole", "sle", "ule"),
}
_INTRINSICS = {
    "maximum": _by_kind("maximum", "smax", "umax"),
    "minimum": _by_kind("minimum", "smin", "umin"),
    "round": {"f": "roundeven"},
    **{name: {"f": name} for name in ("sqrt", "fma", "floor", "ceil", "trunc", "copysign")},
}
_NOT_POISON = constant(I1, 0)


def literal(node: Node) -> Val:
    """A constant node, as a scalar."""
    if node.dtype is BOOL:
        return constant(I1, node.attr)
    value = to_bits(node.attr, node.dtype) if node.dtype.is_narrow else node.attr
    return constant(register_type(node.dtype, 1), value)


class Operations:
    """Emits primitives. An operand of one lane serves for all lanes."""

    def __init__(self, function: Function) -> None:
        self._f = function
        self.masks = Masks(function)
        self.runs: dict[Val, bool] = {}
        """Vectors that count up within each four lanes, and whether surely from a multiple of 4."""
        self._sizes: dict[Val, Val] = {}
        """For each floating magnitude, the value that it was taken of."""

    def from_storage(self, raw: Val, dtype: DType) -> Val:
        if dtype is BOOL:
            return self.masks.hold(self._f.compare("ne", raw, 0), 8)
        return self._f.bitcast(raw, register_type(dtype, raw.type.lanes))

    def to_storage(self, x: Val, dtype: DType) -> Val:
        if dtype is BOOL:
            return self._f.resize(self.masks.condition(x), 8)
        return self._f.bitcast(x, integer(dtype.bits, x.type.lanes))

    def select(self, mask: Val, a: Val, b: Val, dtype: DType) -> Val:
        lanes = max(x.type.lanes for x in (mask, a, b))
        if dtype is BOOL:
            a, b = self.masks.align((a, b), lanes)
        condition = self.masks.condition(mask)
        return self._f.select(condition, self._f.splat(a, lanes), self._f.splat(b, lanes))

    def invert(self, x: Val) -> Val:
        return self._f.binary("xor", x, -1)

    def apply(self, node: Node, args: Sequence[Val]) -> Val:
        if node.op == "const":
            return literal(node)
        f, op, source = self._f, node.op, node.args[-1].dtype
        if op == "draw":
            from lanewise.codegen.draws import draw

            return draw(f, self, node, args[0], args[1])
        if node.attr is WIDE and f.target.is_gpu:
            from lanewise.codegen.draws import half_of_product

            return half_of_product(f, node, args[0])
        if op == "add" and args[0] in self.runs and args[1].type.lanes == 1:
            moved = f.binary("add", args[0], f.splat(args[1], args[0].type.lanes))
            self.runs[moved] = False
            return moved
        if op == "eq" and f.target.is_gpu:
            for run, other in (args, args[::-1]):
                if run in self.runs and run.type.lanes % 4 == 0 and other.type.lanes == 1:
                    return self._is_at(run, other)
        if op == "select":
            return self.select(args[0], args[1], args[2], source)
        if op == "gather":
            return gather(f, node, *args)
        if op == "read":
            return read(f, node, *args)
        lanes = max(arg.type.lanes for arg in args)
        if f.target.is_gpu and source is FLOAT32 and (cheaper := self._on_gpu(node, args, lanes)):
            return cheaper
        args = (
            self.masks.align(args, lanes) if source is BOOL else [f.splat(x, lanes) for x in args]
        )
        if op in _INSTRUCTIONS:
            return f.binary(_INSTRUCTIONS[op][source.kind], *args)
        if op in _PREDICATES:
            return self.masks.hold(f.compare(_PREDICATES[op][source.kind], *args), source.bits)
        if op in ("maximum", "minimum") and source.kind == "f" and f.target.family == "x86":
            return self._extreme(node, *args)
        if op in _INTRINSICS:
            return f.overloaded(_INTRINSICS[op][source.kind], *args)
        made: Val = getattr(self, f"_{op}")(node, *args)
        return made

    def _is_at(self, run: Val, position: Val) -> Val:
        """Compares with one subtraction for each four lanes, and then in 32 bits."""
        f, lanes = self._f, []
        for first in f.split(run, 1)[::4]:
            distance = f.binary("sub", position, first)
            lane = f.resize(f.overloaded("umin", distance, constant(distance.type, 4)), 32)
            lanes += [f.compare("eq", lane, each) for each in range(4)]
        return self.masks.hold(f.pack(lanes), 32)

    def _on_gpu(self, node: Node, args: Sequence[Val], lanes: int) -> Val | None:
        """A float32 operation in fewer instructions than the GPU's own takes, if there is a way."""
        from lanewise.codegen import float_division as division

        f, op = self._f, node.op
        has_scalar = any(x.type.lanes == 1 for x in args)
        if op == "bounded_div":
            return division.refined_quotient(f, node, *args)
        if op == "div" and lanes >= (2 if has_scalar else division.FEWEST_SHARING):
            return division.shared_division(f, node, *args)
        if op == "sqrt" and lanes >= division.FEWEST_SHARING:
            return division.shared_root(f, *args)
        if op in ("lt", "le"):
            for at, predicate in enumerate(("o" + op, "og" + op[1])):
                bound = node.args[1 - at]
                if args[at] in self._sizes and bound.op == "const" and 0 < bound.attr < math.inf:
                    return f.compare_size(predicate, self._sizes[args[at]], bound.attr)
        return None

    def _extreme(self, node: Node, a: Val, b: Val) -> Val:
        """x86 has no instruction that orders zeros and passes NaN on, but a constant needs none."""
        f, largest = self._f, node.op == "maximum"
        for known, bound, x in ((node.args[1], b, a), (node.args[0], a, b)):
            if known.op == "const" and known.attr == known.attr:
                wins_tie = known.attr == 0 and (math.copysign(1, known.attr) > 0) == largest
                predicate = ("og" if largest else "ol") + ("e" if wins_tie else "t")
                return f.select(f.compare(predicate, bound, x), bound, x)
        return f.overloaded(node.op, a, b)

    def _rare(self, node: Node, x: Val) -> Val:
        return x

    def _neg(self, node: Node, x: Val) -> Val:
        return self._f.negated(x)

    def _abs(self, node: Node, x: Val) -> Val:
        if not x.type.is_float:
            return self._f.overloaded("abs", x, _NOT_POISON)
        size = self._f.overloaded("fabs", x)
        self._sizes[size] = x
        return size

    def _bitwise_not(self, node: Node, x: Val) -> Val:
        return self.invert(x)

    def _shift(self, opcode: str, node: Node, x: Val, count: Val) -> Val:
        known, bits = node.args[1], x.type.bits
        if known.op == "const":
            return self._f.binary(opcode, x, known.attr % bits)
        return self._f.binary(opcode, x, self._f.binary("and", count, bits - 1))

    def _shift_left(self, node: Node, x: Val, count: Val) -> Val:
        return self._shift("shl", node, x, count)

    def _shift_right(self, node: Node, x: Val, count: Val) -> Val:
        return self._shift("ashr" if node.dtype.kind == "i" else "lshr", node, x, count)

    def _quotient(self, node: Node, a: Val, b: Val) -> Val:
        from lanewise.codegen.integer_division import divide

        return divide(self._f, node, a, b)

    _modulo = _quotient

    def _multiply_high(self, node: Node, a: Val, b: Val) -> Val:
        from lanewise.codegen.integer_division import multiply_high

        return multiply_high(self._f, a, b)

    def _leading_zeros(self, node: Node, x: Val) -> Val:
        return self._f.overloaded("ctlz", x, _NOT_POISON)

    def _bitcast(self, node: Node, x: Val) -> Val:
        return self._f.bitcast(x, register_type(node.dtype, x.type.lanes))

    def _lookup(self, node: Node, index: Val) -> Val:
        return lookup(self._f, node, index)

    def _cast(self, node: Node, x: Val) -> Val:
        f, source, target = self._f, node.args[0].dtype, node.dtype
        if source is BOOL:
            type = register_type(target, x.type.lanes)
            one = to_bits(1.0, target) if target.is_narrow else 1
            return f.select(self.masks.condition(x), constant(type, one), 0)
        if target is not BOOL:
            return cast(f, x, source, target)
        x = cast(f, x, source, source.computed)
        return self.masks.hold(f.compare("une" if x.type.is_float else "ne", x, 0), x.type.bits)
