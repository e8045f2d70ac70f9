"""The CPU's code for combining terms in the order of ir/reductions.py.

The functions of a combiner are the passes that runtime/native/cpu/fold.c makes a reduction from.
They work on its buffers, and may read and write a little past the values.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.codegen.builder import I64, PTR, Function, Module, Val, constant, integer
from lanewise.codegen.casts import register_type
from lanewise.codegen.operations import Operations
from lanewise.codegen.target import Target
from lanewise.ir.dtypes import DType
from lanewise.ir.lowering import element
from lanewise.ir.node import node
from lanewise.ir.reductions import IDENTITIES, is_ordered

RADIX = 4
FOLDS = ("rows", "short_rows", *(f"columns{n + 1}" for n in range(RADIX)))
"""In the order of `Folds` in fold.h."""


class Tree:
    """Emits the levels of one combiner's tree."""

    def __init__(self, f: Function, combiner: str, dtype: DType) -> None:
        self._f = f
        self._operations = Operations(f)
        self._node = node(combiner, dtype, (element(0, dtype), element(1, dtype)))
        self._identity = IDENTITIES[combiner](dtype)
        self.is_ordered = is_ordered(combiner, dtype)
        self.size = dtype.itemsize
        self.lanes = f.target.vector_bytes // self.size
        self.type = register_type(dtype, self.lanes)

    def combine(self, earlier: Val, later: Val) -> Val:
        return self._operations.apply(self._node, (earlier, later))

    def identity(self, lanes: int) -> Val:
        return constant(self.type.by(lanes), self._identity)

    def padded(self, x: Val, present: Val) -> Val:
        """The identity in place of the lanes that are not present."""
        return self._f.select(present, x, self._identity)

    def down(self, rows: Sequence[Val]) -> Val:
        """Each lane's total over some vectors."""
        if len(rows) == 1:
            return rows[0]
        half = 1 << (len(rows) - 1).bit_length() - 1
        return self.combine(self.down(rows[:half]), self.down(rows[half:]))

    def along(self, vectors: Sequence[Val]) -> Val:
        """From 2^k vectors of consecutive terms, one that has a total for each 2^k of them."""
        f, lanes = self._f, vectors[0].type.lanes
        # AVX2 shuffles cheaply only within each half of a register.
        group = min(lanes, 16 // self.size) if f.target.vector_bytes == 32 else lanes
        starts = range(0, lanes, group)
        evens = [side + at + i for at in starts for side in (0, lanes) for i in range(0, group, 2)]
        while len(vectors) > 1:
            held = list(range(lanes))
            for _ in range(min(group, len(vectors)).bit_length() - 1):
                vectors = [
                    self.combine(f.shuffle(a, b, evens), f.shuffle(a, b, [i + 1 for i in evens]))
                    for a, b in zip(vectors[::2], vectors[1::2], strict=True)
                ]
                held = [(held[i % lanes] + i // lanes * lanes) // 2 for i in evens]
            vectors = [f.shuffle(x, None, [held.index(i) for i in range(lanes)]) for x in vectors]
        return vectors[0]

    def total(self, x: Val) -> Val:
        """The total of a vector's lanes."""
        while x.type.lanes > 1:
            x = self.combine(*(self._f.shuffle(x, None, range(i, x.type.lanes, 2)) for i in (0, 1)))
        return x


def first_lanes(f: Function, count: Val, lanes: int, bits: int) -> Val:
    """Whether each lane's number is below a small count, for selecting numbers of this size."""
    numbers = f.pack([constant(integer(bits), lane) for lane in range(lanes)])
    return f.compare("slt", numbers, f.splat(f.resize(count, bits), lanes))


def folds_module(combiner: str, dtype: DType, target: Target) -> str:
    module = Module(target)
    for name in FOLDS:
        f = module.function(name, [PTR, PTR, I64, I64, I64] + [I64] * name.startswith("columns"))
        tree = Tree(f, combiner, dtype)
        if name.startswith("columns"):
            _columns(f, tree, int(name[-1]))
        else:
            (_rows if name == "rows" else _short_rows)(f, tree)
        f.finish()
    return str(module)


def _rows(f: Function, tree: Tree) -> None:
    """A row's last step is padded, and may be a whole one."""
    to, source, count, stride, length = f.parameters
    step, scalar = RADIX * tree.lanes, tree.type.by(1)
    last = f.binary("and", f.binary("sub", length, 1), -step)
    masks = f.split(first_lanes(f, f.binary("sub", length, last), step, scalar.bits), tree.lanes)
    results = f.binary("udiv", f.binary("add", length, RADIX - 1), RADIX)
    with f.counting(count) as row:
        terms = f.offset(source, f.binary("mul", row, stride))
        totals = f.offset(to, f.binary("mul", row, results), scalar)

        def load(index: Val) -> list[Val]:
            start = f.offset(terms, index, tree.type.by(RADIX))
            return [f.load(tree.type, f.offset(start, i, tree.type), 1) for i in range(RADIX)]

        whole = f.binary("udiv", last, RADIX)
        with f.counting(whole, tree.lanes) as index:
            combined = tree.along if tree.is_ordered else tree.down
            f.store(combined(load(index)), f.offset(totals, index, scalar), 1)
        padded = [tree.padded(x, mask) for x, mask in zip(load(whole), masks, strict=True)]
        f.store(tree.along(padded), f.offset(totals, whole, scalar), 1)


def _short_rows(f: Function, tree: Tree) -> None:
    """As many rows at once as a vector has lanes, and then the rest one by one."""
    to, source, count, stride, length = f.parameters
    scalar = tree.type.by(1)
    present = first_lanes(f, length, tree.lanes, scalar.bits)
    whole = f.binary("and", count, -tree.lanes)

    def load(row: Val, rows: int) -> list[Val]:
        places = [f.offset(source, f.binary("mul", row, stride))]
        for _ in range(1, rows):
            places.append(f.offset(places[-1], stride))
        return [tree.padded(f.load(tree.type, place, 1), present) for place in places]

    with f.counting(whole, tree.lanes) as row:
        f.store(tree.along(load(row, tree.lanes)), f.offset(to, row, scalar), 1)
    with f.counting(count, start=whole) as row:
        f.store(tree.total(*load(row, 1)), f.offset(to, row, scalar), 1)


def _columns(f: Function, tree: Tree, rows: int) -> None:
    """Whole vectors on very narrow rows would mostly cross cache lines, for nothing."""
    to, source, count, stride, width, pitch = f.parameters
    starts = [source]
    for _ in range(1, rows):
        starts.append(f.offset(starts[-1], pitch))

    def combine(at: Val, place: Val, size: int) -> None:
        type = tree.type.by(size // tree.size)
        total = tree.down([f.load(type, f.offset(start, at), 1) for start in starts])
        f.store(total, f.offset(to, place), 1)

    for size in (16, 32):
        if rows == RADIX and size <= f.target.vector_bytes:
            narrow, wider = f.label(), f.label()
            f.branch(f.compare("sle", width, size), narrow, wider)
            f.begin(narrow)
            with f.counting(count) as group:
                combine(f.binary("mul", group, stride), f.binary("mul", group, width), size)
            f.finish()
            f.begin(wider)
    with f.counting(count) as group:
        first, place = f.binary("mul", group, stride), f.binary("mul", group, width)
        with f.counting(width, f.target.vector_bytes) as at:
            combine(f.binary("add", first, at), f.binary("add", place, at), f.target.vector_bytes)
