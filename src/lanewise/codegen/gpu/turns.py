"""A loop whose iterations' values are combined as a tree.

It counts in binary: at each level, the total of a left subtree waits for its right sibling. An
inner loop keeps the lowest levels in registers, and an outer one the others on stacks.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from lanewise.codegen.builder import Function, Phi, Type, Val, constant
from lanewise.codegen.gpu.thread import Thread
from lanewise.codegen.gpu.totals import Combiner, Level, alignment
from lanewise.layout.reduction_kind import REGISTER_LEVELS
from lanewise.layout.walk import VECTOR_BYTES


class Stacks:
    """Places in shared memory for accumulators: at each depth, a row of `slots` for each output.

    A thread's own are at `slot`, and it may use them if it `is_owner`.
    """

    def __init__(
        self,
        thread: Thread,
        types: Sequence[Type],
        depths: int,
        slots: int,
        slot: Val,
        is_owner: Val,
    ) -> None:
        self._thread = thread
        self._types = types
        self._slots, self._slot, self.is_owner = slots, slot, is_owner
        *starts, size = accumulate(
            [depths * slots * x.lanes * x.bits // 8 for x in types], initial=0
        )
        memory = thread.shared_memory(max(size, VECTOR_BYTES))
        self._starts = [thread.function.offset(memory, start) for start in starts]

    def store(self, values: Sequence[Val], depth: Val) -> None:
        for value, place in zip(values, self._places(depth, 0), strict=True):
            self._thread.store(value, place, alignment(value.type))

    def load(self, depth: Val, distance: Val | int = 0) -> list[Val]:
        """What lies in the slot that is `distance` after the thread's own."""
        places = zip(self._types, self._places(depth, distance), strict=True)
        return [self._thread.load(type, place, alignment(type)) for type, place in places]

    def _places(self, depth: Val, distance: Val | int) -> list[Val]:
        function = self._thread.function
        slot = function.binary("add", self._slot, distance)
        index = function.binary("add", function.binary("mul", depth, self._slots), slot)
        stacks = zip(self._starts, self._types, strict=True)
        return [function.offset(start, index, type) for start, type in stacks]


class Turns:
    """The loop's values have the `types`. Only the owners of stacks get the right totals."""

    def __init__(
        self,
        function: Function,
        combiners: Sequence[Combiner],
        types: Sequence[Type],
        stacks: Stacks,
    ) -> None:
        self._function = function
        self._combiners = combiners
        self._types = types
        self._stacks = stacks

    def begin(self, start: Val, end: Val, step_bits: Val) -> Val:
        """Opens the loop over places from `start` to `end`, and returns the turn's first place."""
        function = self._function
        self._start, self._end, self._step_bits = start, end, step_bits
        self._before = function.block
        self._outer, self._inner, self._after = (function.label() for _ in range(3))
        function.branch(function.compare("ult", start, end), self._outer, self._after)
        function.begin(self._outer)
        self._first = function.phi(start.type, (constant(start.type, 0), self._before))
        function.jump(self._inner)
        function.begin(self._inner)
        self._turn = function.phi(start.type, (self._first.value, self._outer))
        self._waiting = [
            [
                function.phi(type, (combiner.identity(type), self._outer))
                for _ in range(REGISTER_LEVELS)
            ]
            for combiner, type in zip(self._combiners, self._types, strict=True)
        ]
        return self._place(self._turn.value)

    def _place(self, turn: Val) -> Val:
        function = self._function
        return function.binary("add", self._start, function.binary("shl", turn, self._step_bits))

    def end(self, values: Sequence[Val], level: Val, is_narrow: bool) -> list[Val]:
        """Closes the loop, and returns the totals as accumulators.

        `level` is that of a turn's values. If they are in the terms' dtype, `is_narrow` promises
        that the levels in registers are too.
        """
        function, turn, levels = self._function, self._turn.value, REGISTER_LEVELS
        values = [
            self._in_registers(combiner, value, waiting, 0 if is_narrow else level)
            for combiner, value, waiting in zip(self._combiners, values, self._waiting, strict=True)
        ]
        following = function.binary("add", turn, 1)
        self._turn.add(following, function.block)
        has_more = function.compare("ult", self._place(following), self._end)
        has_room = function.compare("ne", function.binary("urem", following, 1 << levels), 0)
        full, push = function.label(), function.label()
        function.branch(function.binary("and", has_more, has_room), self._inner, full)

        function.begin(full)
        number = function.binary("lshr", turn, levels)
        # The last subtree takes in all that wait, and any other only its siblings.
        carries = function.binary("xor", function.binary("add", number, 1), -1)
        taken = function.select(has_more, function.binary("and", number, carries), number)
        taken = function.select(self._stacks.is_owner, taken, 0)
        values = [each.widen(value) for each, value in zip(self._combiners, values, strict=True)]
        values, depth = self._from_stacks(values, taken, function.binary("add", level, levels))
        last = function.block
        function.branch(has_more, push, self._after)

        function.begin(push)
        with function.when(self._stacks.is_owner):
            self._stacks.store(values, depth)
        self._first.add(following, function.block)
        function.jump(self._outer)

        function.begin(self._after)
        return [
            function.phi(x.type, (combiner.identity(x.type), self._before), (x, last)).value
            for combiner, x in zip(self._combiners, values, strict=True)
        ]

    def _in_registers(
        self, combiner: Combiner, value: Val, waiting: Sequence[Phi], level: Level
    ) -> Val:
        """The inner loop's total so far. A level at which nothing waits holds the identity."""
        function = self._function
        for height, left in enumerate(waiting):
            value = combiner.combine(left.value, value, combiner.above(level, height))
            within = function.binary("urem", self._turn.value, 2 << height)
            held = left.value
            if left is not waiting[-1]:
                held = combiner.padded(held, function.compare("ne", within, (2 << height) - 1))
            is_left = function.compare("eq", within, (1 << height) - 1)
            held = held if height else combiner.identity(value.type)
            left.add(function.select(is_left, value, held), function.block)
        return value

    def _from_stacks(self, values: Sequence[Val], taken: Val, level: Val) -> tuple[list[Val], Val]:
        """Combines what waits at the depths that are bits of `taken`; returns the next depth."""
        function = self._function
        before, head, body, after = function.block, *(function.label() for _ in range(3))
        function.jump(head)
        function.begin(head)
        depth = function.phi(taken.type, (constant(taken.type, 0), before))
        totals = [function.phi(value.type, (value, before)) for value in values]
        left = function.binary("lshr", taken, depth.value)
        function.branch(function.compare("ne", left, 0), body, after)

        function.begin(body)
        height = function.binary("add", level, depth.value)
        with function.when(function.compare("ne", function.binary("and", left, 1), 0)) as waits:
            siblings = zip(self._combiners, self._stacks.load(depth.value), totals, strict=True)
            combined = [combiner.combine(x, total.value, height) for combiner, x, total in siblings]
        for total, value in zip(totals, combined, strict=True):
            total.add(waits.merge(value, total.value), function.block)
        depth.add(function.binary("add", depth.value, 1), function.block)
        function.jump(head)
        function.begin(after)
        return [total.value for total in totals], depth.value
