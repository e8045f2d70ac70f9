"""Reads `for` and `while`, as a loop node or unrolled."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from lanewise.frontend.conversion import as_value, truth, unwrap
from lanewise.frontend.errors import KernelError, NeedsCall, is_final
from lanewise.frontend.flow import Outcome, fork, merge, resume
from lanewise.frontend.objects.sequences import Span, items
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.objects.views import require_current, view
from lanewise.frontend.operators import operate
from lanewise.frontend.reading.expressions import Expressions
from lanewise.frontend.reading.frame import Step, assigned_names
from lanewise.frontend.value import builtin
from lanewise.ir.node import FALSE, TRUE
from lanewise.ir.simplify import negate
from lanewise.locks import imported

if TYPE_CHECKING:
    from lanewise.frontend.reading.loops import Loop

# A constant range is unrolled while that takes no more than this many expressions.
_UNROLLED_STEPS = 1000
_MOST_UNROLLED_ITERATIONS = 4096


class Iteration(Expressions):
    """A frame that can read loops."""

    def _While(self, tree: ast.While) -> Outcome:
        test = partial(self.evaluate, tree.test)
        loop = self._loop(assigned_names([tree.test, *tree.body]), test, self._body(tree))

        def iterations() -> Iterator[Step]:
            for _ in range(_MOST_UNROLLED_ITERATIONS):
                if (condition := truth(test())) is FALSE:
                    return
                if condition is not TRUE:
                    break
                yield self._body(tree)
            raise KernelError("the loop does not end on a constant condition")

        return self._either(
            partial(loop.read, self._else(tree)), partial(self._unroll, tree, iterations)
        )

    def _For(self, tree: ast.For) -> Outcome:
        source = self.evaluate(tree.iter)

        def iteration(item: Any) -> Outcome:
            self.assign(tree.target, item)
            return self.block(tree.body)

        def unrolled(*first: Step) -> Outcome:
            entries = view(items(source), source)

            def steps() -> Iterator[Step]:
                yield from first
                for position in range(len(first), len(entries)):
                    require_current(entries, position)
                    yield partial(iteration, entries[position])
                require_current(entries, len(entries))

            return self._unroll(tree, steps)

        if isinstance(source, Table):
            return self._count(tree, Span(0, source.shape[0], 1), lambda i: iteration(source.at(i)))
        counted = partial(self._count, tree, source, iteration)
        if isinstance(source, Span):
            return counted()
        if not isinstance(source, range) or not source[1:]:
            return unrolled()
        # The first iteration shows how large the body is. It is kept if the loop is unrolled, and
        # otherwise the answer is, so that nested loops are not read exponentially often.
        if (tree, source) not in self.trace.reading.counted:
            before, steps, undo = self.variables, self.trace.steps, self.trace.checkpoint()
            self.variables = dict(before)
            first = iteration(source[0])
            is_small = not source[_UNROLLED_STEPS // (self.trace.steps - steps + 1) :]
            if is_small and first.keys().isdisjoint(("break", "return")):
                return unrolled(lambda: first)
            undo()
            self.variables = before
            self.trace.reading.counted.add((tree, source))
        return self._either(counted, unrolled)

    def _loop(self, names: Any, test: Callable[[], Any], body: Step) -> Loop:
        """Its module is loaded on first need, so that other kernels start sooner."""
        made: Loop = imported("lanewise.frontend.reading.loops").Loop(self, names, test, body)
        return made

    def _body(self, tree: ast.While) -> Step:
        return partial(self.block, tree.body)

    def _else(self, tree: ast.For | ast.While) -> Step:
        return partial(self.block, tree.orelse)

    def _either(self, looped: Callable[[], Outcome], unrolled: Callable[[], Outcome]) -> Outcome:
        """A real loop if the body allows it. One that needs constant iterations is unrolled."""
        before, undo, reading = self.variables, self.trace.checkpoint(), self.trace.reading
        ways = [(looped, False), (unrolled, reading.defers), (looped, True)][: 2 + reading.defers]
        refusals: list[KernelError] = []
        for read, defers in ways:
            self.variables = dict(before)
            try:
                with reading.setting(defers=defers):
                    return read()
            except KernelError as error:
                if is_final(error) and (not refusals or isinstance(error, NeedsCall)):
                    raise
                refusals.append(error)
                undo()
        raise refusals[0]

    def _unroll(
        self, tree: ast.For | ast.While, iterations: Callable[[], Iterator[Step]]
    ) -> Outcome:
        def taken(iteration: Step) -> Outcome:
            return resume(self.sequence([iteration]), "continue")

        outcome = self.sequence(partial(taken, iteration) for iteration in iterations())
        if not tree.orelse or "next" not in outcome:
            return resume(outcome, "break")
        finished, self.variables = outcome.pop("next")
        with self.trace.under(finished):
            rest = self.block(tree.orelse)
        return fork(negate(finished), resume(outcome, "break"), rest)

    def _count(
        self, tree: ast.For, span: range | Span, iteration: Callable[[Any], Outcome]
    ) -> Outcome:
        """A loop over a range, with a counter that the body cannot see."""
        counter, stop, step = f"counter at {tree.lineno}:{tree.col_offset}", span.stop, span.step
        self.variables[counter] = span.start

        def is_before(a: Any, b: Any) -> Any:
            return operate("bitwise_and", step > 0, a < b) | operate("bitwise_and", step < 0, a > b)

        def body() -> Outcome:
            now = self.variables[counter]
            if as_value(now).exact:
                following = now + step
            else:
                following = unwrap(builtin("add", now, step))
                if not (isinstance(step, int) and abs(step) == 1):
                    # A step that wraps round has passed the end.
                    following = merge(truth(is_before(now, following)), following, stop)
            self.variables[counter] = following
            if isinstance(span, range):
                self.trace.reading.bounds[now.node] = max(abs(span.start), abs(span.stop))
            return iteration(now)

        names = [counter, *assigned_names([tree.target, *tree.body])]
        loop = self._loop(names, lambda: is_before(self.variables[counter], stop), body)
        return loop.read(self._else(tree), always_ends=True)
