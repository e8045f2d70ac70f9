"""The axes that a reduction names, checked against the code around it, and its result's shape."""

from __future__ import annotations

from typing import Any

from lanewise.axes import Frame, normalise_axes
from lanewise.frontend.conversion import as_value, truth, unwrap, weaken
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import merge, no_value
from lanewise.frontend.objects.arrays import frame_of, framed, is_reduced
from lanewise.frontend.objects.masks import refuse_selections
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, FLOAT64, INT32, INT64, DType
from lanewise.ir.node import FALSE, Node
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.reductions import IDENTITIES, count
from lanewise.ir.simplify import build, cast, const, either, negate, select
from lanewise.ops.record import lw
from lanewise.ops.reducers import AMAX, SUM, Reducer, term_count


class Row:
    """An array `x`, and the call's `axes` along which it is to be reduced.

    In a library with missing values some terms are `missing`, and are left out. If `x` has been
    converted, it is in the `original` that NaN marks them.
    """

    def __init__(self, x: Any, axis: Any, keepdims: Any = True, original: Any = None) -> None:
        value, trace = as_value(x), current()
        own = frame_of(value)
        axis = trace.frames.numbered(axis, own)
        # NumPy and PyTorch both let an array without axes be reduced along 0 or -1.
        named = [] if not own and unwrap(axis) in (0, -1) else normalise_axes(axis, len(own))
        self._order = trace.frames.axes_in([own[i] for i in sorted(named)])
        self.axes = tuple(sorted(self._order))
        self._kept = tuple([None if i in named else each for i, each in enumerate(own)])
        self.frame: Frame = self._kept
        if not _flag(keepdims):
            self.frame = tuple([each for i, each in enumerate(own) if i not in named])
        dtype = value.dtype if value.strength else trace.settled(value.dtype)
        self.x = Value(cast(value.node, trace.computed(Typed(dtype, Strength.STRONG), True)), dtype)
        refuse_selections([value.node])
        self.missing = FALSE
        if trace.masked or trace.frames.resized:
            inputs = trace.frames.inputs_of_terms(value.node, value.inputs)
            self.missing = trace.masked(_span(own), inputs) if trace.masked else FALSE
            if trace.frames.resized:
                trace.frames.require_own_labels(inputs, self.axes)
        if trace.frames.labelled_by:
            is_nan = truth(lw.isnan(self.x if original is None else original))
            self.missing = either(self.missing, is_nan)
        if self.axes:
            self._check_place()
            self._fail_whole_rows()

    def reduced(self, reducer: Reducer, x: Any = None, dtype: DType | None = None) -> Value:
        """A reducer's result for the array or for other terms of its shape, with the axes kept."""
        value, trace = self.x if x is None else as_value(x), current()
        typed = Typed(dtype or reducer.result_dtype(trace.rules, value.dtype), Strength.STRONG)
        term = cast(value.node, reducer.term_dtype(value.node.dtype, typed.dtype))
        if self.missing is FALSE and self.axes:
            total = reducer.over(term, self.axes)
        else:
            identity = const(IDENTITIES[reducer.combiner](term.dtype), term.dtype)
            total = reducer.accumulated(select(self.missing, identity, term), self.axes)
            total = reducer.finished(total, self._present(), term.dtype)
            if reducer.combiner == "add" and not self.axes:  # as every sum does, to its -0.0
                total = build("add", term.dtype, total, identity)
        return Value(cast(total, trace.computed(typed, True)), *typed)

    def result(self, x: Value) -> Value:
        """A value that is made of totals, as an array of the reduced shape."""
        is_zero_d = not self.frame and current().rules.library == "PyTorch"
        return framed(
            Value(x.node, x.dtype, Strength.ZERO_D if is_zero_d else Strength.STRONG), self.frame
        )

    def count(self) -> Value:
        """How many terms there are, as a Python float."""
        if self.missing is FALSE:
            return term_count(self.axes)
        return weaken(Value(self._present(), INT64), FLOAT64)

    def _present(self) -> Node:
        return SUM.over(cast(negate(self.missing), INT64), self.axes)

    def index(self) -> Node:
        """Each term's position in its row, in C order."""
        index = const(0, INT64)
        for axis in self._order:
            outer = build("mul", INT64, index, cast(count((axis,)), INT64))
            own = current().index(axis)
            index = own if index.op == "const" else build("add", INT64, outer, own)
        return index

    def require_terms(self, name: str) -> None:
        error = ValueError(f"{name} has no value over an axis of length 0")
        current().check(truth(term_count(self.axes) == 0), error)

    def _check_place(self) -> None:
        trace = current()
        if trace.frames.reduced not in ((), self.axes):
            raise KernelError(
                f"all the reductions in a kernel must run over the same axes, but this is over "
                f"{self.axes} and an earlier one over {trace.frames.reduced}; split the kernel, "
                "or leave a last sum or mean out of it and call `k.sum` or `k.mean`"
            )
        trace.frames.reduced = self.axes
        if any(condition.free for condition in trace.path):
            raise KernelError(
                "a reduction cannot be inside a loop whose length is known only when the kernel "
                "runs; name its bound in lw.kernel(static=...), or call the kernel in the loop"
            )
        if any(map(self._varies, trace.path)):
            raise KernelError(
                "a reduction cannot be inside a branch that only some of its elements take; "
                "reduce before the branch, or reduce lw.where(condition, x, 0)"
            )

    def _varies(self, x: Node) -> bool:
        return x.per_element and not _span(current().frames.of(x)).isdisjoint(self.axes)

    def _fail_whole_rows(self) -> None:
        """An element that has raised has no term to give, so its row has no total."""
        trace = current()
        for scope in trace.scopes[1:]:
            if scope.failed is FALSE or not self._varies(scope.failed):
                continue
            if scope.catches:
                raise KernelError(
                    "a reduction cannot follow an error of single elements inside one `try`; "
                    "move it after the `try`"
                )
            scope.failed = trace.frames.mark(_any(scope.failed, self.axes), self._kept)


def _span(frame: Frame) -> frozenset[int]:
    return frozenset(current().frames.axes_in(frame))


def _flag(keepdims: Any) -> bool:
    flag = truth(keepdims)
    if flag.op != "const":
        raise KernelError("`keepdims` must be a constant; name it in lw.kernel(static=...)")
    return bool(flag.attr)


def unless_failed(x: Value, failed: Node) -> Value:
    """A result that has no value where an element that it stands for has raised."""
    frames = current().frames
    if not is_reduced(x):
        return as_value(merge(failed, no_value(x), x))
    frame = frame_of(x)
    axes = tuple(sorted(_span(frames.of(failed)) - _span(frame)))
    return framed(as_value(merge(_any(failed, axes), no_value(x), x)), frame)


def _any(condition: Node, axes: tuple[int, ...]) -> Node:
    return cast(AMAX.over(cast(condition, INT32), axes), BOOL) if axes else condition
