"""A kernel for one set of argument types: its typed graph, and the programs made from that."""

from __future__ import annotations

import copy
from _blake2 import blake2b  # hashlib's own, without the 4 ms of loading OpenSSL
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import count
from types import FunctionType
from typing import Any

from lanewise.axes import Frame
from lanewise.frontend.captures import admit
from lanewise.frontend.errors import KernelError, Location, locate, locations
from lanewise.frontend.flow import Unreachable
from lanewise.frontend.frames import Frames
from lanewise.frontend.objects.tables import Table
from lanewise.frontend.source import find_source
from lanewise.frontend.trace import Trace, current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import INT32, INT64, UINT64, DType
from lanewise.ir.lowering import element
from lanewise.ir.node import FALSE, TRUE, Node, node, postorder
from lanewise.ir.printer import listing
from lanewise.ir.program import Program, make_program
from lanewise.ir.promotion import Rules, Strength, Typed
from lanewise.ir.reductions import totals_in
from lanewise.ir.simplify import build, cast, const, either, select, stripped
from lanewise.ops.catalogue import Catalogue
from lanewise.ops.expansion import expand
from lanewise.ops.levels import level_for
from lanewise.ops.record import Op
from lanewise.variants.definition import Definition, inline, stored_dtype
from lanewise.variants.kinds import (
    NUMBER_DTYPES,
    Argument,
    ArrayArgument,
    ConstantArgument,
    NumberArgument,
    TableArgument,
)


class MayRaise(KernelError):
    """Some element of this call may raise, so it has to go through `kernel/raising.py`."""

    def __str__(self) -> str:
        return (
            f"an element of `{self.args[0]}` may raise, and under jit or graph capture a call "
            'cannot wait to see whether one does; use lw.kernel(errors="nan")'
        )


class Variant:
    """A definition traced on arguments of given types, the last of which have these keywords.

    It is valid for as long as all its `guards` hold.
    """

    def __init__(
        self,
        definition: Definition,
        arguments: Sequence[Argument],
        keywords: Sequence[str],
        rules: Rules,
        input_frames: tuple[Frame, ...] = (),
    ) -> None:
        self.input_frames = input_frames
        self._definition = definition
        self._arguments = tuple(arguments)
        self._keywords = tuple(keywords)
        self._rules = rules
        self._level = level_for(definition.max_ulp)
        self._arrays = [x for x in self._arguments if isinstance(x, ArrayArgument | TableArgument)]
        self._inputs = [x.dtype for x in self._arrays]
        kinds = [x.kind for x in self._arguments if isinstance(x, NumberArgument)]
        self._first_table_slot = len(kinds) + kinds.count("complex")
        ranks = [x.rank for x in self._arrays if isinstance(x, TableArgument)]
        self._number_count = self._first_table_slot + 2 * sum(ranks)
        trace = self._new_trace()
        with trace.active():
            returned = self._inline(list(self._values(trace)))
            self.returns_tuple = isinstance(returned, tuple)
            results = returned if self.returns_tuple else (returned,)
            self.dtypes = tuple(map(stored_dtype, results))
            frames = self._frames_of(results) if trace.frames.are_used else None
        self.strengths = tuple(x.strength for x in results)
        self.axes = frozenset(trace.axes)
        """The axes along which it reads `lw.index`. None stands for the flat index."""
        self.guards = tuple(trace.guards.values())
        self._results = [x.node for x in results]
        self.frames = frames
        """The frames of the results, or None if the graph is valid for inputs of any shapes."""
        self.rank = len(trace.frames.call)
        """How many of the call's axes the function sees. The others are a batch's."""
        if frames is not None:
            self._results = stripped(self._results, ["framed"])
        self._raised = trace.scopes[0].raised if definition.errors else ()
        checks = [*trace.checks.items()]
        checks += [(x.condition, x.error) for x in self._raised if x.condition.is_uniform]
        varying = (x.possible for x in self._raised if not x.condition.is_uniform)
        if (possible := reduce(either, varying, FALSE)) is not FALSE:
            checks.append((possible, MayRaise(definition.name)))
        self.may_raise, self.may_always_raise = possible is not FALSE, possible is TRUE
        """Whether an element may raise for some of the call's Python numbers, and for all."""
        self._errors = [error for _, error in checks]
        self._status = const(0, INT32)
        for number, (failure, _) in reversed(list(enumerate(checks, 1))):
            self._status = select(failure, const(number, INT32), self._status)
        self._programs: dict[object, Program] = {}

    def traced_again(self, arguments: Sequence[Argument]) -> Variant:
        return Variant(self._definition, arguments, self._keywords, self._rules, self.input_frames)

    def _frames_of(self, results: Sequence[Value]) -> tuple[Frame, ...]:
        try:
            return tuple([current().frames.of_result(x.node, x.inputs) for x in results])
        except KernelError as error:
            raise self._located(error) from None

    def _new_trace(self) -> Trace:
        types = (Typed(x.dtype, x.strength) for x in self._arrays)
        trace = Trace(Catalogue(), self._rules, self._rules.weak_float(types))
        trace.frames = Frames(self.input_frames)
        arrays = enumerate(self._arrays)
        trace.scalars = frozenset(i for i, x in arrays if type(x) is ArrayArgument and x.is_scalar)
        split = len(self._arguments) - len(self._keywords)
        names = [*self._definition.signature.parameters, *[""] * split][:split]
        pairs = zip((*names, *self._keywords), self._arguments, strict=True)
        labels = (name for name, x in pairs if isinstance(x, ArrayArgument | TableArgument))
        trace.labels = dict(enumerate(labels))
        return trace

    def _values(self, trace: Trace) -> Iterator[Any]:
        """What the function is given for each argument."""
        positions, slots, table_slots = count(), count(), count(self._first_table_slot)
        for x in self._arguments:
            if isinstance(x, ConstantArgument):
                yield admit(x.value)
            elif isinstance(x, ArrayArgument):
                typed = trace.rules.promote([Typed(x.dtype, x.strength)])
                stored = element(next(positions), x.dtype)
                yield Value(cast(stored, typed.dtype.computed), *typed)
            elif isinstance(x, TableArgument):
                address = node("address", UINT64, attr=next(positions))
                sizes = tuple(
                    node("number", INT64, attr=next(table_slots)) for _ in range(2 * x.rank)
                )
                lengths, strides = sizes[: x.rank], sizes[x.rank :]
                typed = Typed(x.dtype, x.strength)
                yield Table(typed, None if x.is_empty else address, lengths, strides)
            else:
                dtype, passed = NUMBER_DTYPES[x.kind]
                parts = [node("number", part, attr=next(slots)) for part in passed.parts]
                whole = build("complex", passed, *parts) if parts[1:] else parts[0]
                yield Value(whole, dtype, Strength.WEAK)

    def _inline(self, values: list[Any]) -> Any:
        try:
            return inline(self._definition, self._keywords, values)
        except Unreachable:
            error = KernelError(f"`{self._definition.name}` raises on every path")
        except RecursionError:
            error = KernelError("expressions or branches nest too deeply; name some of the steps")
        except KernelError as raised:
            error = raised
        raise self._located(error) from error.__cause__

    def _located(self, error: KernelError) -> Exception:
        function = self._definition.function
        if isinstance(function, Op):
            return TypeError(f"{function.name}: {error}")
        function = self._definition.origin.function
        if isinstance(function, FunctionType):
            code, source = function.__code__, None
            with suppress(RecursionError):
                source = find_source(function)
            line = source.tree.lineno if source else code.co_firstlineno
            text = source.line(line) if source else ""
            locate(error, Location(code.co_filename, line, code.co_name, text))
        return error

    def describe(self) -> str:
        """The typed graph, with its built-ins not yet written out."""
        heading = f"with the maths of max_ulp={self._level}\n" if self._level else ""
        heading += f"with results along the axes {self.frames}\n" if self.frames else ""
        return heading + listing(self._results)

    @cached_property
    def digest(self) -> str:
        """A hash of the results' graph, which is the same in every process."""
        return blake2b(self.describe().encode(), digest_size=16).hexdigest()

    @cached_property
    def reused_axes(self) -> tuple[int, ...]:
        """The axes of a total that is spread back over its own row, or () if there is none."""
        for x in totals_in(self._results) if self.frames else ():
            if x.attr[1] in _reduced_axes(x.args[0]):
                return tuple(x.attr[1])
        pairs = zip(self._results, self.frames or (), strict=False)
        spread = (axes for x, frame in pairs for axes in _reduced_axes(x) if axes[0] in frame)
        return next(spread, ())

    @cached_property
    def reduced_axes(self) -> frozenset[int]:
        """The axes along which any of its totals runs."""
        return frozenset().union(*[x.attr[1] for x in totals_in(self._results)])

    @property
    def roots(self) -> list[Node]:
        """The typed graph: the results, each element's errors, and the status of the checks."""
        return [*self._results, *[x.condition for x in self._raised], self._status]

    @cached_property
    def has_loops(self) -> bool:
        """Whether the function has loops of its own. Unlike the built-ins', they may not end."""
        return any(x.op == "loop" for x in postorder(self._results))

    @cached_property
    def _expanded(self) -> list[Node]:
        return expand([self._status, *self._results], self._level)

    def program(self, out_dtypes: Sequence[DType] | None = None) -> Program:
        """The program that stores these dtypes."""
        dtypes = tuple(out_dtypes or self.dtypes)
        if dtypes not in self._programs:
            status, *results = self._expanded
            results = list(map(cast, self.rounded(results, dtypes), dtypes))
            made = make_program(self._inputs, results, status, self._number_count)
            self._programs[dtypes] = made
        return self._programs[dtypes]

    def rounded(self, results: Sequence[Node], dtypes: Sequence[DType]) -> list[Node]:
        """Rounds each result to its own dtype, if it is then to be stored in another one."""
        triples = zip(results, self.dtypes, dtypes, strict=True)
        return [x if dtype is own else cast(x, own) for x, own, dtype in triples]

    def result_frames(self, call: Frame) -> tuple[Frame, ...]:
        """Each result's frame in a call, which may have a batch's axes in front."""
        if self.frames is None:
            return (call,) * len(self.dtypes)
        return tuple([call[: len(call) - self.rank] + frame for frame in self.frames])

    def failure(
        self, check: int, numbers: Sequence[complex], table_shapes: Sequence[Sequence[int]] = ()
    ) -> BaseException:
        """The error of a failed check."""
        recorded = self._errors[check - 1]
        if isinstance(recorded, MayRaise):
            return copy.copy(recorded)
        return self._retraced(recorded, numbers, (), table_shapes)

    def element_failure(
        self, code: int, numbers: Sequence[complex], elements: Sequence[complex]
    ) -> BaseException:
        """The error that an element with these inputs raises."""
        return self._retraced(self._raised[code - 1].error, numbers, elements)

    def _retraced(
        self,
        recorded: BaseException,
        numbers: Sequence[complex],
        elements: Sequence[complex] = (),
        table_shapes: Sequence[Sequence[int]] = (),
    ) -> BaseException:
        """Traces again on the actual numbers, so that the error's message can show them."""
        trace, actual, inputs = self._new_trace(), iter(numbers), enumerate(elements)
        found: list[BaseException] = []
        shapes = iter(table_shapes)

        def known(argument: Argument, x: Any) -> Any:
            if isinstance(argument, NumberArgument):
                return admit(next(actual))
            if isinstance(argument, TableArgument):
                next(inputs, None)
                if table_shapes:
                    x.lengths = tuple(const(length, INT64) for length in next(shapes))
            elif elements and isinstance(argument, ArrayArgument):
                position, number = next(inputs)
                x.node = const(number, x.node.dtype)
                x.inputs = frozenset([position]) - trace.scalars
            return x

        try:
            with trace.active():
                self._inline(list(map(known, self._arguments, self._values(trace))))
        except Exception as raised:
            found.append(raised)
        found += [*trace.checks.values(), *(x.error for x in trace.scopes[0].raised)]
        place = locations(recorded)[:1]
        for error in found:
            if type(error) is type(recorded) and place in ([], locations(error)[:1]):
                return error.with_traceback(None)
        try:
            made = copy.copy(recorded)
        except TypeError:
            return recorded.with_traceback(None)
        made.__notes__ = list(getattr(recorded, "__notes__", ()))
        return made


def _reduced_axes(root: Node) -> list[tuple[int, ...]]:
    return [x.attr[1] for x in totals_in([root])]
