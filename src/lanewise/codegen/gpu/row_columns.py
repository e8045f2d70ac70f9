"""Reduces down the columns of a team's run of rows, in the tree's order.

A thread keeps a stack of subtrees that works as a binary counter does: a row's terms are combined
with one subtree for each trailing 1 of the row's number, and take the place of the first 0.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from lanewise.codegen.builder import I32, Val, constant
from lanewise.codegen.casts import register_type
from lanewise.codegen.gpu.argument import Reader
from lanewise.codegen.gpu.row_team import RowTeam, chunk_of
from lanewise.codegen.gpu.totals import Combiner, alignment
from lanewise.codegen.gpu.walker import Divisor
from lanewise.layout.row_grid import REGISTER_LEVELS

Watchers = Mapping[int, Callable[[Val], None]]
"""For some operands, what is shown their partial totals."""


class Columns:
    """Reads the grid's last values. Make it before the kernel's first branch.

    `combiners` are by operand, and each has a pointer to its `partials`.
    """

    def __init__(
        self,
        team: RowTeam,
        reader: Reader,
        combiners: Mapping[int, Combiner],
        partials: Sequence[Val],
    ) -> None:
        self.combiners = combiners
        self._team = team
        self._partials = dict(zip(combiners, partials, strict=True))
        self._thread = thread = team.operands.thread
        self._function = function = thread.function
        kind = team.kind
        run, row_count, team_count = reader.value(), reader.value(), reader.value()
        outer, inner = Divisor(function, reader).divide(team.number)
        first = function.binary("mul", inner, run)
        is_active = function.compare("ult", team.number, team_count)
        left = function.overloaded("umin", function.binary("sub", row_count, first), run)
        self._left = function.select(is_active, left, 0)
        self._first = function.binary("add", function.binary("mul", outer, row_count), first)
        self._extent = chunk_of(team, constant(run.type, 0), is_active)
        self._run = function.resize(run, 32)

        own = function.binary("mul", thread.index, kind.stack_bytes)
        self._memory = function.offset(
            function.offset(thread.dynamic_memory(), kind.slot_bytes), own
        )
        self._pairs: dict[tuple[int, range], tuple[Val, Val]] = {}
        """The place in registers for the total of a pair of rows, and its value when empty."""
        self._entries: dict[tuple[int, range], int] = {}
        self._level_bytes = 0
        for operand, combiner in combiners.items():
            type = register_type(combiner.term, kind.group * kind.row.width)
            for group in team.groups:
                self._pairs[operand, group] = function.variable(type), combiner.identity(type)
                self._entries[operand, group] = self._level_bytes
                self._level_bytes += kind.entry_bytes(combiner.term.itemsize)

    def turns(self) -> AbstractContextManager[Val]:
        """The loop over the run. Nothing is left in registers from an earlier one."""
        for place, empty in self._pairs.values():
            self._function.store(empty, place, alignment(empty.type))
        return self._function.repeat(self._run)

    def row(self, turn: Val) -> tuple[Val, Val]:
        """The row for a turn of the run, and whether there is one."""
        function = self._function
        turn = function.resize(turn, self._first.type.bits)
        return function.binary("add", self._first, turn), function.compare("ult", turn, self._left)

    def add(self, group: range, terms: Mapping[int, Val]) -> None:
        """Takes a present group's terms of each operand."""
        for each, x in terms.items():
            place, _ = self._pairs[each, group]
            earlier = self._function.load(x.type, place, alignment(x.type))
            self._function.store(self.combiners[each].combine(earlier, x), place, alignment(x.type))

    def push(self, turn: Val, group: range, watchers: Watchers) -> None:
        """Ends a turn for a group. The run's last turn stores the totals."""
        function, pairs = self._function, {x: self._pairs[x, group] for x in self.combiners}
        is_due = function.binary("and", self._extent.has(group[0]), self._has_bit(turn, 1))
        with function.when(is_due):
            terms = {
                each: function.load(empty.type, place, alignment(empty.type))
                for each, (place, empty) in pairs.items()
            }
            self._push_shared(turn, group, terms, watchers)
            for place, empty in pairs.values():
                function.store(empty, place, alignment(empty.type))

    def _has_bit(self, number: Val, bit: Val | int) -> Val:
        return self._function.compare("ne", self._function.binary("and", number, bit), 0)

    def _push_shared(
        self, turn: Val, group: range, terms: Mapping[int, Val], watchers: Watchers
    ) -> None:
        function, thread = self._function, self._thread
        before, head, carry, stay = function.block, *(function.label() for _ in range(3))
        function.jump(head)
        function.begin(head)
        bit = function.phi(I32, (constant(I32, 1 << REGISTER_LEVELS), before))
        level = function.phi(self._memory.type, (self._memory, before))
        totals = {each: function.phi(x.type, (x, before)) for each, x in terms.items()}
        places = {each: function.offset(level.value, self._entries[each, group]) for each in terms}
        function.branch(self._has_bit(turn, bit.value), carry, stay)

        function.begin(carry)
        for each, total in totals.items():
            waiting = thread.load(total.value.type, places[each], alignment(total.value.type))
            total.add(self.combiners[each].combine(waiting, total.value), carry)
        bit.add(function.binary("shl", bit.value, 1), carry)
        level.add(function.offset(level.value, self._level_bytes), carry)
        function.jump(head)

        function.begin(stay)
        with function.when(function.compare("ne", bit.value, self._run)):
            for each, total in totals.items():
                thread.store(total.value, places[each], alignment(total.value.type))
        with function.when(function.compare("eq", bit.value, self._run)):
            for each, total in totals.items():
                self._store_partials(self._partials[each], group, total.value)
                if each in watchers:
                    watchers[each](total.value)

    def _store_partials(self, pointer: Val, group: range, totals: Val) -> None:
        function, team, scalar = self._function, self._team, totals.type.by(1)
        before = function.binary("mul", team.number, team.row.count)
        start = function.offset(pointer, function.binary("add", before, team.start), scalar)
        for number, pack in zip(group, function.split(totals, team.kind.row.width), strict=True):
            with function.when(self._extent.has(number)):
                place = function.offset(start, number * team.pack_step, scalar)
                self._thread.store(pack, place, alignment(pack.type))
