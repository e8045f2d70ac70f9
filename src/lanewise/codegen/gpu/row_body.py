"""Takes a team through the stages of one row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from lanewise.codegen.builder import F32, I32, Val, constant
from lanewise.codegen.casts import register_type
from lanewise.codegen.gpu.compute import compute
from lanewise.codegen.gpu.packs import memory_type
from lanewise.codegen.gpu.resources import lanes_in_step_in_row
from lanewise.codegen.gpu.row_columns import Columns
from lanewise.codegen.gpu.row_stages import Part, Pick, Stage
from lanewise.codegen.gpu.row_team import Chunk, RowTeam
from lanewise.codegen.gpu.totals import Combiner
from lanewise.codegen.lookups import addresses
from lanewise.ir.node import Node
from lanewise.ir.program import Program
from lanewise.layout.walk import WARP, Step, log2

# For each group of a chunk, the packs of each operand.
Loaded = Sequence[dict[int, list[Val]]]


class RowLaunch(NamedTuple):
    """What all the rows of a kernel share. `doubt` points to a float32 that starts as 0."""

    program: Program
    team: RowTeam
    pointers: Sequence[Val]
    uniforms: Sequence[Val]
    columns: Columns | None
    doubt: Val

    def operands(self, *, outputs: bool, moving: bool) -> list[int]:
        """The outputs or the used inputs, that do or do not vary along the row."""
        used, steps = self.program.used, self.team.kind.row.steps
        every = range(len(used), len(steps)) if outputs else [x for x, y in enumerate(used) if y]
        return [each for each in every if (steps[each] is not Step.STILL) == moving]

    @property
    def weights(self) -> list[int]:
        """The inputs that are the same in every row, and so are in the cache."""
        rows = self.team.kind.rows
        return [each for each in self._arrays if rows.rank and rows.steps[each] is Step.STILL]

    @property
    def streamed(self) -> list[int]:
        """The inputs that come from memory, and are asked for early."""
        return [each for each in self._arrays if each not in self.weights]

    @property
    def _arrays(self) -> list[int]:
        moving = self.operands(outputs=False, moving=True)
        return [each for each in moving if each not in self.program.positions]


class RowBody:
    """A team whose row is not `present` only takes part in the exchanges.

    What is not `loaded` already is loaded where it is used. If the launch has columns, this is the
    row for a `turn` of the team's run.
    """

    def __init__(
        self, launch: RowLaunch, chunk: Chunk, loaded: Loaded, turn: Val | None = None
    ) -> None:
        self._launch = launch
        self._team = team = launch.team
        self._thread = team.operands.thread
        self._function = team.operands.function
        self._chunk, self._loaded, self._turn = chunk, loaded, turn
        inputs = launch.operands(outputs=False, moving=False)
        self._inputs = {each: chunk.first.load(each) for each in inputs}
        self._shared: dict[Node, Val] = {}
        self._held: dict[range, dict[Node, Val]] = {group: {} for group in team.groups}

    def run(self, stages: Sequence[Stage]) -> None:
        function, team, slot = self._function, self._team, 0
        for number, stage in enumerate(stages):
            once = self._row_part(stage.row)
            for pick in stage.picks:
                self._pick(pick)
            if not stage.elements.gives:
                continue
            combiners = [Combiner(self._thread, x.attr[0], x.args[0].dtype) for x in stage.totals]
            if team.kind.chunks > 1:
                # A stage starts where the last one ended, which is likeliest to be cached.
                values = self._in_chunks(stage, combiners, is_backwards=number % 2 == 1)
            else:
                terms = self._groups(stage, combiners, self._chunk, self._loaded)
                values = list(map(self._across_members, combiners, terms))
            values = team.across_warps(combiners, values, slot, self._turn)
            slot += len(values)
            for total, combiner, value in zip(stage.totals, combiners, values, strict=True):
                self._keep(total, combiner, value)
        if outputs := self._launch.operands(outputs=True, moving=False):
            is_first = function.compare("eq", team.start, 0)
            with function.when(function.binary("and", is_first, self._chunk.has(0))):
                for each, value in zip(outputs, once, strict=False):
                    team.operands.store(each, self._chunk.first.starts[each], value)

    def _compute(
        self, part: Part, inputs: Mapping[int, Val], held: Mapping[Node, Val], lanes: int
    ) -> list[Val]:
        function, launch, row = self._function, self._launch, self._team.kind.row
        slots = enumerate(part.takes, len(launch.program.inputs))
        taken = {slot: held.get(x) or self._shared[x] for slot, x in slots}
        uniforms = [*launch.uniforms, *addresses(function, part.program, launch.pointers)]
        runs = [x for x in launch.program.positions if row.vectors[x] and row.width >= 4]
        together = lanes_in_step_in_row(part.program, lanes)
        operands = {**self._inputs, **inputs, **taken}
        return list(
            compute(function, part.program, operands, uniforms, lanes, runs, together).values()
        )

    def _row_part(self, part: Part) -> list[Val]:
        if self._chunk.present and part.program.has_loops:  # which might never end on an absent row
            with self._function.when(self._chunk.present) as inside:
                values = self._compute(part, {}, {}, 1)
            values = [inside.merge(value) for value in values]
        else:
            values = self._compute(part, {}, {}, 1)
        given = zip(part.gives, part.program.outputs, values, strict=True)
        self._shared |= {x: value for x, dtype, value in given if x.dtype is dtype}
        return values

    def _pick(self, pick: Pick) -> None:
        function, chunk, total = self._function, self._chunk, pick.total
        count, (label,) = self._team.row.count, self._compute(pick.label, {}, {}, 1)
        place = function.binary("sub", label, chunk.element(pick.position, constant(count.type, 0)))
        is_inside = function.compare("ult", place, function.resize(count, place.type.bits))
        place = function.select(is_inside, function.resize(place, count.type.bits), 0)
        inputs = {each: chunk.element(each, place) for each in self._used(pick.term)}
        (term,) = self._compute(pick.term, inputs, {}, 1)
        combiner = Combiner(self._thread, "add", total.args[0].dtype)
        self._keep(total, combiner, combiner.padded(self._typed(combiner, term), is_inside))

    def _keep(self, total: Node, combiner: Combiner, value: Val) -> None:
        value = value if total.dtype is combiner.term else combiner.widen(value)
        self._shared[total] = self._function.bitcast(value, memory_type(total.dtype))

    def _used(self, part: Part) -> list[int]:
        """Its inputs that vary along the row."""
        return [
            x for x in self._launch.operands(outputs=False, moving=True) if part.program.used[x]
        ]

    def _across_members(self, combiner: Combiner, packs: Sequence[Val]) -> Val:
        kind = self._team.kind
        packs = [combiner.pairwise(packs)] if combiner.is_exact else packs
        return combiner.packs_across_lanes(packs, kind.members, log2(kind.row.width))

    def _in_chunks(
        self, stage: Stage, combiners: Sequence[Combiner], *, is_backwards: bool
    ) -> list[Val]:
        """A warp's totals. Where order matters, its nth thread holds those of its nth chunk."""
        function, count = self._function, self._team.kind.chunks
        lane, before = function.binary("urem", self._thread.index, count), function.block
        wanted = [each for each in self._launch.streamed if stage.elements.program.used[each]]
        with function.repeat(constant(I32, count)) as turn:
            identities = [each.identity(register_type(each.term, 1)) for each in combiners]
            kept = [function.phi(x.type, (x, before)) for x in identities]
            number = function.binary("xor", turn, count - 1) if is_backwards else turn
            chunk, totals = self._chunk.further(number), []
            terms = self._groups(stage, combiners, chunk, chunk.load(wanted))
            for combiner, packs, earlier in zip(combiners, terms, kept, strict=True):
                if combiner.is_exact:
                    totals.append(combiner.combine(earlier.value, combiner.pairwise(packs)))
                else:
                    is_own = function.compare("eq", lane, number)
                    total = self._across_members(combiner, packs)
                    totals.append(function.select(is_own, total, earlier.value))
            for earlier, total in zip(kept, totals, strict=True):
                earlier.add(total, function.block)
        level = log2(self._team.chunk_length)
        return [
            combiner.across_lanes(total, (WARP if combiner.is_exact else count) - 1, level)
            for combiner, total in zip(combiners, totals, strict=True)
        ]

    def _groups(
        self, stage: Stage, combiners: Sequence[Combiner], chunk: Chunk, loaded: Loaded
    ) -> list[list[Val]]:
        """Runs a stage on a chunk. Returns, for each of its totals, that of each pack."""
        terms: list[list[Val]] = [[] for _ in combiners]
        for group, packs in zip(self._team.groups, loaded, strict=True):
            if not combiners:
                self._store(stage, chunk, group, packs)
                continue
            with self._function.when(chunk.reads(group[0])) as inside:
                values = self._elements(stage, chunk, group, packs)
                pairs = zip(combiners, values, strict=False)
                totals = [chunk.totals(x, self._typed(x, raw), group) for x, raw in pairs]
                for total, each in zip(stage.totals, totals, strict=True):
                    if total in stage.watched_sums:
                        self._watch(self._function.join(each))
            for combiner, found, more in zip(combiners, terms, totals, strict=True):
                found += [inside.merge(x, combiner.identity(x.type)) for x in more]
            held = zip(stage.held, values[len(combiners) :], strict=True)
            self._held[group] |= {x: inside.merge(value) for x, value in held}
        return terms

    def _elements(
        self, stage: Stage, chunk: Chunk, group: range, loaded: dict[int, list[Val]]
    ) -> list[Val]:
        """What a stage gives for a group that is present, less the values that it watches."""
        function, launch, part = self._function, self._launch, stage.elements
        used = self._used(part)
        loaded = loaded | chunk.load_group(
            [x for x in used if x not in loaded], group, is_present=True
        )
        inputs = {}
        for each in used:
            first, *rest = loaded[each]
            if stage.needs_real_data:
                pairs = zip(group[1:], rest, strict=True)
                rest = [function.select(chunk.reads(number), x, first) for number, x in pairs]
            inputs[each] = function.join([first, *rest])
            if each not in launch.program.positions:
                inputs[each] = self._thread.disguised(inputs[each])
        lanes = len(group) * self._team.kind.row.width
        values = self._compute(part, inputs, self._held[group], lanes)
        for _ in range(stage.watched):
            self._watch(values.pop())
        return values

    def _watch(self, raw: Val) -> None:
        """Leaves the launch's doubt finite only if these floats all are.

        They are taken as products of two. One that overflows only costs a second run.
        """
        function, place = self._function, self._launch.doubt
        doubt = function.load(F32, place, 4)
        values = function.split(function.bitcast(raw, F32.by(raw.type.lanes)), 1)
        for a, b in zip_longest(values[::2], values[1::2], fillvalue=constant(F32, 0)):
            doubt = function.overloaded("fma", a, b, doubt)
        function.store(doubt, place, 4)

    def _typed(self, combiner: Combiner, raw: Val) -> Val:
        return self._function.bitcast(raw, register_type(combiner.term, raw.type.lanes))

    def _store(self, stage: Stage, chunk: Chunk, group: range, packs: dict[int, list[Val]]) -> None:
        """The last stage, for one group."""
        function, columns = self._function, self._launch.columns
        combiners = columns.combiners if columns else {}
        with function.when(chunk.has(group[0])):
            operands = self._launch.operands(outputs=True, moving=True)
            values = dict(zip(operands, self._elements(stage, chunk, group, packs), strict=True))
            terms = {each: self._typed(x, values.pop(each)) for each, x in combiners.items()}
            chunk.store(values, group)
            if columns:
                columns.add(group, terms)
        if columns and self._turn:
            watchers = {each: self._watch for each in combiners if each in stage.watched_sums}
            columns.push(self._turn, group, watchers)
