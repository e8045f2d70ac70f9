"""A thread's place among those that make one total of a reduction, and how they combine."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lanewise.codegen.builder import Type, Val, constant
from lanewise.codegen.casts import register_type
from lanewise.codegen.gpu.argument import Reader
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.totals import Combiner, Level
from lanewise.codegen.gpu.turns import Stacks, Turns
from lanewise.codegen.gpu.walker import Walker
from lanewise.layout.reduction_kind import ReductionKind
from lanewise.layout.walk import WARP, log2

_WARP_BITS = log2(WARP)


class Team:
    """Neighbouring threads go along the walk that packs lie on. Far members are adjacent warps.

    A thread's packs of one turn are `pack_step` places apart.
    """

    def __init__(self, thread: Thread, reader: Reader, kind: ReductionKind) -> None:
        self._thread = thread
        self._function = function = thread.function
        self._kind = kind
        self._near_bits, self._far_bits = reader.value(), reader.value()
        self._turn_bits, self._level = reader.value(), reader.value()
        zero, warp_bits = (constant(reader.index_type, each) for each in (0, _WARP_BITS))
        team_bits = function.binary("sub", warp_bits, self._near_bits)
        warp = function.resize(thread.warp(), zero.type.bits)
        lane = function.binary("urem", reader.thread, WARP)
        group, self._far = self._part(warp, self._far_bits)
        self.pack_step: Val | int = 1
        if kind.along_rows:
            team, self._near = self._part(lane, self._near_bits)
            self.pack_step = function.binary(
                "mul", self._power(self._near_bits), kind.reduced.width
            )
        else:
            self._near, team = self._part(lane, team_bits)
        spacing = kind.reduced.width if kind.along_rows else kind.packs
        self._offset = function.binary("mul", self._near, spacing)
        self._number = function.binary("add", function.binary("shl", group, team_bits), team)
        self._slot = function.binary("add", function.binary("mul", warp, kind.teams), team)
        members = function.binary("sub", self._power(self._near_bits), 1)
        self._members = function.binary("shl", members, zero if kind.along_rows else team_bits)
        self.is_leader = function.compare("eq", function.binary("or", self._near, self._far), 0)

    def _power(self, bits: Val) -> Val:
        return self._function.binary("shl", constant(bits.type, 1), bits)

    def _part(self, number: Val, bits: Val) -> tuple[Val, Val]:
        """The high bits, and that many low ones."""
        function = self._function
        mask = function.binary("sub", self._power(bits), 1)
        return function.binary("lshr", number, bits), function.binary("and", number, mask)

    def number(self, block: Val) -> Val:
        """That of the team, among those of all the blocks that share a split."""
        function = self._function
        bits = function.binary("add", self._near_bits, self._far_bits)
        teams = function.binary("lshr", constant(block.type, self._kind.threads), bits)
        return function.binary("add", function.binary("mul", block, teams), self._number)

    def reduce(
        self,
        take_turn: Callable[[Val, Level], list[Val]],
        combiners: Sequence[Combiner],
        types: Sequence[Type],
        walker: Walker,
        split: Val,
        is_active: Val,
        is_first: bool,
    ) -> list[Val]:
        """The totals of the team's split, which only its leader gets. Every thread takes part.

        `take_turn` is given a thread's first place and the level of the terms, which have the
        `types`. A first pass stays among the narrow levels until it leaves its registers.
        """
        function, kind = self._function, self._kind
        level: Level = 0 if is_first else self._level
        turn_bits = function.binary("add", self._near_bits, kind.turn_bits)
        run_bits = function.binary("add", turn_bits, self._turn_bits)
        run = function.binary("add", function.binary("shl", split, self._far_bits), self._far)
        start = function.binary("shl", run, run_bits)
        end = function.binary("add", start, self._power(run_bits))
        end = function.overloaded("umin", end, walker.count)
        # Near members hold the same totals, so only the first of them has stacks.
        stacks = Stacks(
            self._thread,
            [register_type(c.total, type.lanes) for c, type in zip(combiners, types, strict=True)],
            kind.stack_levels,
            kind.threads // WARP * kind.teams,
            self._slot,
            function.compare("eq", self._near, 0),
        )
        turns = Turns(function, combiners, types, stacks)
        place = function.binary("add", turns.begin(start, end, turn_bits), self._offset)
        with function.when(function.binary("and", is_active, walker.holds(place))) as inside:
            taken = list(zip(combiners, take_turn(place, level), strict=True))
        taken = [(each, inside.merge(x, each.identity(x.type))) for each, x in taken]
        totals = [self._across_near(combiner, value, level) for combiner, value in taken]
        totals = turns.end(totals, function.binary("add", self._level, turn_bits), is_first)
        top = function.binary("add", self._level, run_bits)
        return self._across_far(combiners, stacks, totals, top)

    def _across_near(self, combiner: Combiner, value: Val, level: Level) -> Val:
        """The total of a turn, from that of each pack along a row, or else that of the thread."""
        function, packs = self._function, self._kind.packs
        if not self._kind.along_rows:
            return self._across_lanes(combiner, value, combiner.above(level, log2(packs)))[0]
        with function.when(function.compare("eq", self._near_bits, _WARP_BITS)) as whole:
            total = combiner.packs_across_lanes(function.split(value, 1), WARP, level)
        total = whole.merge(total)
        with function.when(function.compare("ne", self._near_bits, _WARP_BITS)) as part:
            value, level = self._across_lanes(combiner, value, level)
            smaller = combiner.pairwise(function.split(value, 1), level)
        return part.merge(smaller, total)

    def _across_lanes(self, combiner: Combiner, value: Val, level: Level) -> tuple[Val, Level]:
        """A level that is known now is narrow, and stays so."""
        function = self._function
        for bit in range(_WARP_BITS - self._kind.along_rows):
            is_member = function.compare("ne", function.binary("and", self._members, 1 << bit), 0)
            with function.when(is_member) as step:
                combined = combiner.across_lanes(value, 1 << bit, level)
            value = step.merge(combined, value)
            if isinstance(level, Val):
                level = function.binary("add", level, function.resize(is_member, level.type.bits))
        return value, level

    def _across_far(
        self, combiners: Sequence[Combiner], stacks: Stacks, values: Sequence[Val], level: Val
    ) -> list[Val]:
        """The team's totals, which only its leader gets.

        Each member hands its own on once, through its stack, so one barrier a round is enough.
        """
        function, zero = self._function, constant(level.type, 0)
        before, head, body, after = function.block, *(function.label() for _ in range(3))
        function.jump(head)
        function.begin(head)
        done = function.phi(level.type, (zero, before))
        totals = [function.phi(value.type, (value, before)) for value in values]
        values = [total.value for total in totals]
        function.branch(function.compare("ult", done.value, self._far_bits), body, after)

        function.begin(body)
        distance, following = self._power(done.value), function.binary("add", done.value, 1)
        role = function.select(stacks.is_owner, self._part(self._far, following)[1], -1)
        with function.when(function.compare("eq", role, distance)):
            stacks.store(values, zero)
        self._thread.barrier()
        with function.when(function.compare("eq", role, 0)) as receiving:
            received = stacks.load(zero, function.binary("mul", distance, self._kind.teams))
            height = function.binary("add", level, done.value)
            siblings = zip(combiners, values, received, strict=True)
            combined = [combiner.combine(a, b, height) for combiner, a, b in siblings]
        for total, value in zip(totals, combined, strict=True):
            total.add(receiving.merge(value, total.value), function.block)
        done.add(following, function.block)
        function.jump(head)
        function.begin(after)
        return values
