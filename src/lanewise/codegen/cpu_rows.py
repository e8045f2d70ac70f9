"""The CPU's loops for the stages of a program with `reduce` nodes.

Each goes through the runs of a block, as `StageLoop` in runtime/native/cpu/rows.h. A run is either
one row, or one place in each of several rows. Its last step overlaps the one before.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import gcd
from typing import NamedTuple

from lanewise.codegen.builder import I32, I64, PTR, VOID, Function, Module, Val, constant, raw_type
from lanewise.codegen.cpu import add_prologue, load_parts, position_at, slot_at, store_parts
from lanewise.codegen.cpu_folds import RADIX
from lanewise.codegen.cpu_prefetch import CACHE_LINE, PARTS, Prefetch, share_prefetches
from lanewise.codegen.cpu_stages import Stage, Staged, cut_stages, reducing_stage
from lanewise.codegen.cpu_terms import Across, Pairwise, Running, is_running
from lanewise.codegen.element import emit_elements
from lanewise.codegen.target import Target
from lanewise.ir.program import Program

# Rows that go together take turns after this many elements. Longer strips give memory less to do at
# once, and shorter ones do not repay finding each row's operands.
_STRIP = 128


class RowsKind(NamedTuple):
    """All that the code depends on in a layout."""

    along: bool
    """Whether a run is a row."""
    routes: str
    """As in devices/cpu.py, or "r" for one value a row, "p" for a broadcast position, or "w" for
    adjacent elements that every row shares, as it does a weight's."""
    widths: tuple[int, ...]
    """How many elements a step of each stage takes."""
    combiners: tuple[str | None, ...] = ()
    """For a program that has terms as outputs, and no `reduce` nodes."""
    in_strips: bool = False
    """Whether the stages take `RADIX` rows together, a strip of each in turn."""
    across: tuple[str | None, ...] = ()
    """The combiners of the outputs that a stage reduces across each `RADIX` rows."""

    def staged(self, program: Program) -> Staged:
        if self.combiners:
            return reducing_stage(program, self.combiners)
        return cut_stages(program, tuple([route not in "ur" for route in self.routes]))


def rows_module(program: Program, kind: RowsKind, target: Target) -> str:
    """Defines `stage0` and so on, and `prologue` if the program has one."""
    module = Module(target)
    staged = kind.staged(program)
    routes = staged.routes(kind.routes)
    ahead = share_prefetches(program, staged.stages, routes)
    across = {slot: x for slot, x in enumerate(kind.across, len(program.inputs)) if x}
    temporaries = enumerate(staged.temporaries, len(kind.routes))
    known = {slot: x.dtype.itemsize for slot, x in temporaries if x.per_row}
    known |= {slot: 0 for slot, route in enumerate(routes) if route == "w"}
    for i, (stage, width) in enumerate(zip(staged.stages, kind.widths, strict=True)):
        f = module.function(f"stage{i}", [PTR, PTR, I64, I64, PTR, PTR])
        along = kind.along and not stage.per_row
        slots = _Slots(routes.replace("r", "b" if along else "s"), along, known if along else {})
        loop = _Loop(f, stage, slots, width, ahead[i])
        if along and kind.in_strips and not any(is_running(x.combiner) for x in stage.totals):
            loop.emit_strips(across)
        else:
            loop.emit_runs()
    if program.has_prologue:
        add_prologue(module, program)
    return str(module)


class _Slots(NamedTuple):
    """How a stage reaches its slots."""

    routes: str
    along: bool
    known_steps: Mapping[int, int]
    """The bytes from one run to the next, where no layout can change them."""


class _Loop:
    """One stage's function."""

    def __init__(
        self, f: Function, stage: Stage, slots: _Slots, lanes: int, prefetches: Sequence[Prefetch]
    ) -> None:
        self._f, self._stage, self._lanes, self._prefetches = f, stage, lanes, prefetches
        self._routes, self._along, self._known_steps = slots
        pointers, _, self._length, self._runs, numbers, self._watch = f.parameters
        program = stage.program
        self._dtypes = dict(zip(stage.targets, program.outputs, strict=True))
        self._terms = {
            slot: (Running if is_running(name) else Pairwise)(f, name, self._dtypes[slot], lanes)
            for name, slot, _ in (stage.totals if self._along else ())
        }
        self._uniforms = [slot_at(f, numbers, i) for i in range(len(program.uniforms))]
        self._uniforms += [slot_at(f, pointers, operand) for operand in program.tables]
        self._last = f.overloaded("smax", f.binary("sub", self._length, lanes), constant(I64, 0))

    def emit_runs(self) -> None:
        """Takes one run after another."""
        f = self._f
        with f.counting(self._runs) as run:
            ahead = [self._swept(x, run) for x in self._prefetches]
            self._steps(run, constant(I64, 0), self._length, ahead, {})
        f.finish()

    def emit_strips(self, combiners: Mapping[int, str]) -> None:
        """Takes `RADIX` rows together, a strip of each in turn.

        What they share is then read once for all, and their terms are combined while in cache.
        """
        f, length, lanes = self._f, self._length, self._lanes
        strip = max(_STRIP, lanes)
        across = {
            slot: Across(f, combiners[slot], dtype, lanes, strip)
            for slot, dtype in self._dtypes.items()
            if slot in combiners
        }
        with f.counting(self._runs, RADIX) as top:
            rows = f.overloaded("smin", f.binary("sub", self._runs, top), constant(I64, RADIX))
            for each in across.values():
                each.open(rows)
            with f.counting(length, strip) as first:
                end = f.overloaded("smin", f.binary("add", first, strip), length)
                with f.repeat(rows) as row:
                    run = f.binary("add", top, row)
                    ahead = [self._ahead(x, run, constant(I64, x.first)) for x in self._prefetches]
                    held = {slot: each.start(row, first) for slot, each in across.items()}
                    self._steps(run, first, end, ahead, held)
                for slot, each in across.items():
                    totals = self._start(slot, f.binary("udiv", top, RADIX))
                    each.combine(totals, first, self._last)
        f.finish()

    def _start(self, slot: int, run: Val) -> Val:
        f, (pointers, steps, *_) = self._f, self._f.parameters
        step = self._known_steps[slot] if slot in self._known_steps else slot_at(f, steps, slot)
        return f.offset(f.load(PTR, f.offset(pointers, 8 * slot), 8), f.binary("mul", run, step))

    def _ahead(self, x: Prefetch, run: Val, part: Val) -> Val:
        """Where one of a run's `PARTS` starts, in the block that is asked for."""
        f, length = self._f, self._length
        place = f.binary("udiv", f.binary("mul", part, length), PARTS)
        if x.is_of_next_block and self._along:
            run = f.binary("add", run, self._runs)
        elif x.is_of_next_block:
            place = f.binary("add", place, length)
        return f.offset(self._start(x.slot, run), f.binary("mul", place, x.itemsize))

    def _swept(self, x: Prefetch, run: Val) -> Val:
        """Where a run starts to ask, if the runs together sweep the stage's parts in order."""
        f = self._f
        if x.parts == PARTS:
            return self._ahead(x, run, constant(I64, 0))
        part = f.binary("add", f.binary("mul", self._runs, x.first), f.binary("mul", run, x.parts))
        return self._ahead(x, f.binary("udiv", part, PARTS), f.binary("urem", part, PARTS))

    def _steps(
        self, run: Val, first: Val, end: Val, ahead: Sequence[Val], held: Mapping[int, Val]
    ) -> None:
        """The loop over a run's elements from `first` to `end`.

        The outputs that are `held` go to those places, where a last step does not move back.
        """
        f, stage, program, lanes = self._f, self._stage, self._stage.program, self._lanes
        starts = {slot: self._start(slot, run) for slot in stage.slots if slot not in held}
        inputs = [self._input(i, starts, None) for i in range(len(program.inputs))]
        for terms in self._terms.values():
            terms.open()
        entry, body, done = f.block, f.label(), f.label()
        f.jump(body)
        f.begin(body)
        counter = f.phi(I64, (first, entry))
        index = counter.value
        for terms in self._terms.values():
            terms.enter(entry)
        at = f.overloaded("smin", index, self._last)
        for pointer, each in zip(ahead, self._prefetches, strict=True):
            self._prefetch(pointer, index, each.itemsize * each.parts)
        inputs = [x or self._input(i, starts, at) for i, x in enumerate(inputs)]
        counting = [i for i, slot in enumerate(stage.sources) if self._routes[slot] == "c"]
        outputs = emit_elements(
            f, program, inputs, self._uniforms, lanes, self._watch, dict.fromkeys(counting, False)
        )
        for slot, parts in zip(stage.targets, outputs, strict=True):
            if slot in self._terms:
                self._terms[slot].take(parts[0], starts[slot], index, at, self._length)
            else:
                start, place = (held[slot], index) if slot in held else (starts[slot], at)
                place = f.offset(start, place, parts[0].type.by(len(parts)))
                store_parts(f, place, parts, range(lanes))
        following = f.binary("add", index, lanes)
        counter.add(following, f.block)
        for terms in self._terms.values():
            terms.repeat()
        f.branch(f.compare("slt", following, end), body, done)
        f.begin(done)
        for slot, terms in self._terms.items():
            terms.close(starts[slot])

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

    def _prefetch(self, start: Val, index: Val, size: int) -> None:
        """Asks for `size` bytes for every `PARTS` elements of a step."""
        f, into_second_level = self._f, [constant(I32, option) for option in (0, 2, 1)]
        shared = gcd(size, PARTS)
        groups = f.binary("udiv", index, PARTS // shared)
        pointer = f.offset(start, f.binary("mul", groups, size // shared))
        for line in range(0, self._lanes * size // PARTS, CACHE_LINE):
            f.intrinsic("prefetch.p0", VOID, f.offset(pointer, line), *into_second_level)
