"""The CPU's loops for the stages of a program with `reduce` nodes.

Each goes through the runs of a block, as `StageLoop` in runtime/native/cpu/rows.h. A run is either
one row, or one place in each of several rows. Its last step overlaps the one before.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from lanewise.codegen.builder import (
    I32,
    I64,
    PTR,
    VOID,
    Function,
    Module,
    Val,
    constant,
    integer,
    raw_type,
)
from lanewise.codegen.cpu import add_prologue, load_parts, position_at, slot_at, store_parts
from lanewise.codegen.cpu_folds import Tree, first_lanes
from lanewise.codegen.cpu_stages import Stage, Staged, cut_stages, reducing_stage
from lanewise.codegen.element import emit_elements
from lanewise.codegen.target import Target
from lanewise.ir.dtypes import DType
from lanewise.ir.program import Program

CACHE_LINE = 64


class RowsKind(NamedTuple):
    """All that the code depends on in a layout."""

    along: bool
    """Whether a run is a row."""
    routes: str
    """As in devices/cpu.py, or "r" for one value a row, or "p" for a broadcast position."""
    widths: tuple[int, ...]
    """How many elements a step of each stage takes."""
    combiners: tuple[str | None, ...] = ()
    """For a program that has terms as outputs, and no `reduce` nodes."""

    def staged(self, program: Program) -> Staged:
        if self.combiners:
            return reducing_stage(program, self.combiners)
        return cut_stages(program, tuple([route not in "ur" for route in self.routes]))


def partial_lanes(dtype: DType, width: int, target: Target) -> int:
    """Along a row, a step combines its terms into this many."""
    return min(width, target.vector_bytes // dtype.itemsize)


def is_running(combiner: str) -> bool:
    """Whether the order cannot matter, so that a row leaves only one step's worth of terms."""
    return combiner in ("maximum", "minimum")


def rows_module(program: Program, kind: RowsKind, target: Target) -> str:
    """Defines `stage0` and so on, and `prologue` if the program has one."""
    module = Module(target)
    staged = kind.staged(program)
    routes = kind.routes + "".join("r" if x.per_row else "s" for x in staged.temporaries)
    ahead = _prefetches(program, staged.stages, routes)
    for i, (stage, width) in enumerate(zip(staged.stages, kind.widths, strict=True)):
        f = module.function(f"stage{i}", [PTR, PTR, I64, I64, PTR, PTR])
        along = kind.along and not stage.per_row
        _Loop(f, stage, routes.replace("r", "b" if along else "s"), width, along).emit(ahead[i])
    if program.has_prologue:
        add_prologue(module, program)
    return str(module)


class _Prefetch(NamedTuple):
    slot: int
    itemsize: int
    is_of_next_block: bool


def _prefetches(program: Program, stages: Sequence[Stage], routes: str) -> list[list[_Prefetch]]:
    """Memory would be idle in a stage that finds its data in cache, so that asks for more."""
    found: list[list[_Prefetch]] = [[] for _ in stages]
    costs = {i: stage.program.cost for i, stage in enumerate(stages) if not stage.per_row}
    for slot, dtype in enumerate(program.inputs + program.outputs):
        users = [i for i in costs if slot in _slots_used(stages[i])]
        others = [i for i in costs if users and i != users[0]]
        if routes[slot] == "d" and others:
            chosen = max(others, key=costs.__getitem__)
            found[chosen].append(_Prefetch(slot, dtype.itemsize, chosen > users[0]))
    return found


def _slots_used(stage: Stage) -> list[int]:
    read = [
        slot for slot, is_used in zip(stage.sources, stage.program.used, strict=True) if is_used
    ]
    return [*read, *stage.targets]


class _Loop:
    def __init__(self, f: Function, stage: Stage, routes: str, lanes: int, along: bool) -> None:
        self._f, self._stage, self._routes, self._lanes = f, stage, routes, lanes
        self._length, self._along = f.parameters[2], along
        dtypes = dict(zip(stage.targets, stage.program.outputs, strict=True))
        self._terms = {
            slot: (_Running if is_running(name) else _Pairwise)(f, name, dtypes[slot], lanes)
            for name, slot, _ in (stage.totals if along else ())
        }

    def emit(self, prefetches: Sequence[_Prefetch]) -> None:
        f, stage, program, lanes = self._f, self._stage, self._stage.program, self._lanes
        pointers, steps, length, runs, numbers, watch = f.parameters
        uniforms = [slot_at(f, numbers, i) for i in range(len(program.uniforms))]
        uniforms += [slot_at(f, pointers, operand) for operand in program.tables]
        last = f.overloaded("smax", f.binary("sub", length, lanes), constant(I64, 0))

        def start(slot: int, run: Val) -> Val:
            base = f.load(PTR, f.offset(pointers, 8 * slot), 8)
            return f.offset(base, f.binary("mul", run, slot_at(f, steps, slot)))

        def prefetched(x: _Prefetch, run: Val) -> Val:
            if not x.is_of_next_block:
                return start(x.slot, run)
            if self._along:
                return start(x.slot, f.binary("add", run, runs))
            return f.offset(start(x.slot, run), f.binary("mul", length, x.itemsize))

        with f.counting(runs) as run:
            starts = {slot: start(slot, run) for slot in _slots_used(stage)}
            ahead = [(prefetched(x, run), x) for x in prefetches]
            inputs = [self._input(i, starts, None) for i in range(len(program.inputs))]
            for terms in self._terms.values():
                terms.open()
            entry, body, done = f.block, f.label(), f.label()
            f.jump(body)
            f.begin(body)
            index = f.phi(I64, (constant(I64, 0), entry))
            for terms in self._terms.values():
                terms.enter(entry)
            at = f.overloaded("smin", index.value, last)
            for pointer, each in ahead:
                self._prefetch(f.offset(pointer, f.binary("mul", at, each.itemsize)), each.itemsize)
            inputs = [x or self._input(i, starts, at) for i, x in enumerate(inputs)]
            counting = [i for i, slot in enumerate(stage.sources) if self._routes[slot] == "c"]
            outputs = emit_elements(
                f, program, inputs, uniforms, lanes, watch, dict.fromkeys(counting, False)
            )
            for slot, parts in zip(stage.targets, outputs, strict=True):
                if slot in self._terms:
                    self._terms[slot].take(parts[0], starts[slot], index.value, at, length)
                else:
                    place = f.offset(starts[slot], at, parts[0].type.by(len(parts)))
                    store_parts(f, place, parts, range(lanes))
            following = f.binary("add", index.value, lanes)
            index.add(following, f.block)
            for terms in self._terms.values():
                terms.repeat()
            f.branch(f.compare("slt", following, length), body, done)
            f.begin(done)
            for slot, terms in self._terms.items():
                terms.close(starts[slot])
        f.finish()

    def _input(self, i: int, starts: dict[int, Val], at: Val | None) -> list[Val] | None:
        """Its elements at a place in a run; with no place, its one value if it is broadcast."""
        f, program, slot = self._f, self._stage.program, self._stage.sources[i]
        dtype, route = program.inputs[i], self._routes[slot]
        if not program.used[i] or (at is None and route not in "bp"):
            return None
        if at is None:
            start = starts[slot]
            return [position_at(f, start)] if route == "p" else load_parts(f, start, dtype, [0])
        place = f.offset(starts[slot], at, raw_type(dtype, len(dtype.parts)))
        if route != "c":
            return load_parts(f, place, dtype, range(self._lanes))
        steps = f.pack([constant(I64, lane) for lane in range(self._lanes)])
        # Spare lanes hold the first element, and a loop need not end at another's position.
        if program.has_loops:
            steps = f.select(f.compare("slt", steps, f.splat(self._length, self._lanes)), steps, 0)
        return [f.binary("add", f.splat(position_at(f, place), self._lanes), steps)]

    def _prefetch(self, pointer: Val, itemsize: int) -> None:
        into_second_level = [constant(I32, option) for option in (0, 2, 1)]
        for line in range(0, self._lanes * itemsize, CACHE_LINE):
            self._f.intrinsic(
                "prefetch.p0", VOID, self._f.offset(pointer, line), *into_second_level
            )


class _Terms:
    """Takes a row's terms a step at a time, and leaves fewer for the launcher to combine."""

    def __init__(self, f: Function, combiner: str, dtype: DType, lanes: int) -> None:
        self._f = f
        self._tree = Tree(f, combiner, dtype)
        self._type = self._tree.type.by(lanes)
        self._partial = partial_lanes(dtype, lanes, f.target)

    def open(self) -> None:
        """Before a row's loop."""

    def enter(self, entry: str) -> None:
        """At the top of a step."""

    def take(self, raw: Val, start: Val, index: Val, at: Val, length: Val) -> None:
        """The step for `index` on has these terms from `at` on."""

    def repeat(self) -> None:
        """At the end of a step."""

    def close(self, start: Val) -> None:
        """After the loop."""


class _Pairwise(_Terms):
    def __init__(self, f: Function, combiner: str, dtype: DType, lanes: int) -> None:
        super().__init__(f, combiner, dtype, lanes)
        self._spare = f.emit(PTR, f"alloca {self._type.by(2 * lanes)}, align {CACHE_LINE}")

    def take(self, raw: Val, start: Val, index: Val, at: Val, length: Val) -> None:
        f, lanes, scalar = self._f, self._type.lanes, self._type.by(1)
        x, left = f.bitcast(raw, self._type), f.binary("sub", length, index)
        with f.when(f.compare("slt", left, lanes), unlikely=True) as ragged:
            f.store(x, self._spare, CACHE_LINE)
            moved = f.load(self._type, f.offset(self._spare, f.binary("sub", index, at), scalar), 1)
            padded = self._tree.padded(moved, first_lanes(f, left, lanes, scalar.bits))
        totals = self._tree.along(f.split(ragged.merge(padded, x), self._partial))
        f.store(totals, f.offset(start, f.binary("udiv", index, lanes // self._partial), scalar), 1)


class _Running(_Terms):
    """An extreme, which terms that come twice do not change.

    On x86 the extreme of floats takes six instructions. But whatever their signs and NaNs, it is
    one of three that are extreme as integers, and each of those takes one.
    """

    def __init__(self, f: Function, combiner: str, dtype: DType, lanes: int) -> None:
        super().__init__(f, combiner, dtype, lanes)
        has_instructions = f.target.family == "x86" and (
            dtype.bits == 32 or f.target.mask_registers
        )
        self._orders = ("smax", "umax", "umin") if dtype.kind == "f" and has_instructions else ()
        self._held = integer(dtype.bits, self._partial)

    def open(self) -> None:
        identity = self._f.bitcast(self._tree.identity(self._partial), self._held)
        self._values = [identity] * (len(self._orders) or 1)

    def enter(self, entry: str) -> None:
        self._phis = [self._f.phi(self._held, (x, entry)) for x in self._values]

    def take(self, raw: Val, start: Val, index: Val, at: Val, length: Val) -> None:
        f, lanes = self._f, self._type.lanes
        with f.when(f.compare("slt", length, lanes), unlikely=True) as short:
            present = first_lanes(f, length, lanes, self._type.bits)
            padded = f.bitcast(self._tree.padded(f.bitcast(raw, self._type), present), raw.type)
        pieces = f.split(short.merge(padded, raw), self._partial)
        self._values = [
            reduce(partial(f.overloaded, order), [*pieces, phi.value])
            for order, phi in zip(self._orders, self._phis, strict=False)
        ] or [self._extreme([*pieces, self._phis[0].value])]

    def repeat(self) -> None:
        for phi, x in zip(self._phis, self._values, strict=True):
            phi.add(x, self._f.block)

    def close(self, start: Val) -> None:
        self._f.store(self._extreme(self._values), start, 1)

    def _extreme(self, raws: Sequence[Val]) -> Val:
        numbers = [self._f.bitcast(x, self._type.by(self._partial)) for x in raws]
        return self._f.bitcast(self._tree.down(numbers), self._held)
