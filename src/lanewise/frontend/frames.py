"""The shapes of the arrays in a function that reduces some of them.

In the graph every value has the call's shape, and a total is repeated along the reduced axes. The
shape that the plain function would see is kept beside it: a `framed` node marks a value as an
array with a frame of its own, and all else broadcasts from those marks and the inputs.

Until it is a result, an array may have the call's axes in any order, or several of them merged into
one, which then has a positive number.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import zip_longest
from typing import Any

from lanewise.axes import Frame, joint_frame, span
from lanewise.frontend.errors import KernelError
from lanewise.ir.node import Node, node, postorder, slots

_MISALIGNED = (
    "a reduction dropped an axis, so its result no longer lines up with the other arrays; give it "
    "keepdims=True, and pass an argument that has one entry for each row as y[..., None]"
)

_RESHAPED = (
    "a kernel moves no element, so arrays that are reshaped or transposed must be combined only "
    "with others that are viewed alike, and be reduced or viewed back before they are returned; "
    "otherwise reshape them before the call"
)

_TWO_SHAPES = (
    "the branches of a condition give arrays of different shapes; name the condition's parameters "
    "in lw.kernel(static=...), or branch outside the kernel"
)

_CHANGED_BY_A_LOOP = (
    "a loop changes this array's shape, which would then depend on how often the loop runs; "
    "broadcast it before the loop, as with `+ zeros_like(x)`"
)

_Side = tuple[Node, frozenset[int]]
"""A value, and further sources that it is broadcast with."""


class Frames:
    """Part of a trace. An array's source is an input's position, or below 0 a mark's number."""

    def __init__(self, inputs: Sequence[Frame] = ()) -> None:
        self._sources = dict(enumerate(inputs))
        self._mark_count = 0
        self.call: Frame = joint_frame(inputs) or ()
        """That of the call, but for the axes of a batch that the function does not see."""
        self.seen = frozenset(range(-len(self.call), 0))
        """The axes that it does see."""
        self.are_used = False
        """Whether the graph depends on the inputs' frames."""
        self.reduced: tuple[int, ...] = ()
        """The axes of the function's own reductions."""
        self.names: tuple[str | None, ...] = ()
        """Those of the call's axes, in a library that has names for them."""
        self.labelled_by: str | None = None
        """The library, "pandas" or "xarray", whose objects the plain function would be given."""
        self.may_lack_labels = False
        """Whether an argument is a bare array, or a function has made one, as `np.where` does."""
        self.resized: frozenset[tuple[int, int]] = frozenset()
        """Each input and axis where the joint labels are not the input's own."""
        self.branches: dict[Node, tuple[Node, Sequence[_Side]]] = {}
        """The values that branches or loops have joined: the condition, and what each way gave."""
        self.has_views = False
        """Whether the function has reshaped or transposed an array."""
        self._merged: list[tuple[int, ...]] = [()]
        self.keeps_ranks = False
        """Whether axes of length 1 are kept where a function adds them to numbers or arguments."""
        self.lost_rank = False
        """Whether such an axis was left out, since only totals and `shape` can show it."""
        self.takes_all = False
        """Whether terms count as made of every input, as the results of a kernel do."""

    def __getitem__(self, source: int) -> Frame:
        self.are_used = True
        return self._sources[source]

    def mark(self, x: Node, frame: Frame) -> Node:
        self.are_used = True
        self._mark_count += 1
        self._sources[-self._mark_count] = frame
        return node("framed", x.dtype, (x,), -self._mark_count)

    def of(self, x: Node, sources: Iterable[int] = ()) -> Frame:
        """The frame of a value that is broadcast with some further sources."""
        self.are_used = True
        sources = sources_of([x]).union(sources)
        frames = [self[source] for source in sources]
        frames += [self.call for y in _unmarked([x]) if y.op == "position"]
        self.require_one_shape(x, sources)
        frame = self._joint(frames)
        if self._pairs_by_name(sources) and (frame is not None or not self.may_lack_labels):
            return tuple(sorted(frozenset().union(*map(span, frames))))
        if frame is None:
            raise self._misaligned()
        return frame

    def _misaligned(self) -> KernelError:
        return KernelError(_RESHAPED if self.has_views else _MISALIGNED)

    def _joint(self, frames: Sequence[Frame]) -> Frame | None:
        """That of arrays broadcast together, or None if this mixes up the call's axes."""
        if not self.has_views:
            return joint_frame(frames)
        columns = [set(axes) - {None} for axes in zip_longest(*map(reversed, frames))]
        joint = tuple([next(iter(axes), None) for axes in reversed(columns)])
        every = self.axes_in([axis for axes in columns for axis in axes])
        return joint if len(set(every)) == len(self.axes_in(joint)) == len(every) else None

    def merged(self, axes: Sequence[int]) -> int | None:
        """What stands in a frame for some of the call's axes, flattened in this order."""
        if len(axes) < 2:
            return axes[0] if axes else None
        if tuple(axes) not in self._merged:
            self._merged.append(tuple(axes))
        return self._merged.index(tuple(axes))

    def entries(self) -> list[int | None]:
        """All that may stand in a frame."""
        return [None, *self.seen, *range(1, len(self._merged))]

    def axes_in(self, frame: Iterable[int | None]) -> tuple[int, ...]:
        """The call's axes in a frame, in its order."""
        groups = (self._merged[each] if each > 0 else (each,) for each in frame if each)
        return tuple([axis for group in groups for axis in group])

    def require_one_shape(self, x: Node, sources: frozenset[int]) -> None:
        """Refuses a value whose shape depends on a branch or loop that whole arrays take.

        A side that is only a number stands for an array of the other's shape.
        """
        for joined in filter(self.branches.__contains__, _unmarked([x])):
            condition, sides = self.branches[joined]
            ways = {sources_of(_with_starts(y, joined)) | more for y, more in sides} - {frozenset()}
            if len(ways) < 2 or self.span_of([condition]):
                continue
            others = sources_of([x], [joined]) | sources.difference(*ways)
            if len({self._joint([self[i] for i in others | way]) for way in ways}) > 1:
                raise KernelError(_CHANGED_BY_A_LOOP if joined.op == "result" else _TWO_SHAPES)

    def rank_of(self, x: Node, sources: Iterable[int]) -> int:
        """How many axes a value has in this call. The graph must not come to depend on that."""
        known = (self._sources.get(i, ()) for i in sources_of([x]).union(sources))
        return max(map(len, known), default=0)

    def padded(self, x: Node, sources: frozenset[int], rank: int) -> Frame | None:
        """A value's frame with axes of length 1 in front, if it needs any and they would show."""
        if self.rank_of(x, sources) >= rank:
            return None
        if not (self.keeps_ranks or self.are_used):
            self.lost_rank = True
            return None
        own = self.of(x, sources)
        return (None,) * (rank - len(own)) + own

    def must_keep_ranks(self) -> bool:
        """Whether the function must be read again, now with the axes that were left out."""
        is_due = self.lost_rank and self.are_used and not self.keeps_ranks
        self.keeps_ranks |= is_due
        return is_due

    def _pairs_by_name(self, sources: Iterable[int]) -> bool:
        """Whether a total of xarray has lost an axis, so that positions say nothing."""
        is_named = self.labelled_by == "xarray"
        return is_named and any(i < 0 and len(self[i]) < len(self.names) for i in sources)

    def span_of(self, nodes: Iterable[Node]) -> frozenset[int]:
        """The axes of the arrays that some nodes are made of."""
        return frozenset().union(*[self.axes_in(self[source]) for source in sources_of(nodes)])

    def inputs_of_terms(self, x: Node, sources: Iterable[int]) -> frozenset[int]:
        """The inputs whose elements make those of a value, other than through a total."""
        if self.takes_all:
            return frozenset([source for source in self._sources if source >= 0])
        found = postorder([x], edges=lambda y: () if y.op == "reduce" else y.args)
        own = [y.attr[0] for y in found if y.op == "input"]
        return frozenset([source for source in (*own, *sources) if source >= 0])

    def require_own_labels(self, inputs: frozenset[int], axes: Iterable[int]) -> None:
        """Refuses terms that other inputs' labels have added to or taken from."""
        for axis in axes:
            along = {i for i, frame in self._sources.items() if i >= 0 and axis in frame}
            if along - inputs and all((i, axis) in self.resized for i in along & inputs):
                raise KernelError(
                    f"the arguments have different labels along {self.names[axis]!r} and are "
                    "aligned first, which would change a reduction of only some of them; reduce "
                    "those before the call, or align them yourself"
                )

    def hide(self, x: Node) -> frozenset[int]:
        """Keeps an input that the function knows nothing of out of its shapes. Returns its axes."""
        axes = self.span_of([x])
        self._sources |= dict.fromkeys(sources_of([x]), ())
        return axes

    def numbered(self, axis: Any, own: Frame) -> Any:
        """One axis or several of an array with this frame, with positions in place of names."""
        if isinstance(axis, (tuple, list)):
            return tuple([self.numbered(each, own) for each in axis])
        is_position = self.labelled_by == "xarray" and type(axis) is int
        if is_position and None in (own[: axis + 1] if axis >= 0 else own[axis:]):
            raise KernelError(
                f"this array lacks some of the call's dimensions, so axis {axis} might mean "
                "either of two; give the dimension's name"
            )
        if not (self.names and isinstance(axis, str)):
            return axis
        names = tuple([each and self.names[each] for each in own])
        if axis not in names:
            raise ValueError(f"'axis' is {axis!r}, which is not among the dimensions {names}")
        return names.index(axis)

    def of_result(self, x: Node, sources: Iterable[int] = ()) -> Frame:
        """A result that owes nothing to a reduction has the call's shape, as in any kernel."""
        sources = sources_of([x]).union(sources)
        frame = self.of(x, sources) if min(sources, default=0) < 0 else self.call
        if joint_frame([frame]) is None or max(span(frame), default=0) > 0:
            raise self._misaligned()
        return frame


def _unmarked(roots: Iterable[Node], ends: Container[Node] = ()) -> list[Node]:
    """A loop's result is made of its own slot, those that it reads, and the test for going on."""
    carried: dict[Node, Sequence[Node]] = {}

    def edges(x: Node) -> Sequence[Node]:
        if x.op == "framed" or x in ends:
            return ()
        if x.op != "result":
            return carried.get(x, x.args)
        own = list(slots(x.args[0]))
        carried.update((leaf, values) for leaf, *values in own[1:])
        return own[0][2], *own[x.attr][1 if x.attr else 2 :]

    return postorder(roots, edges=edges)


def _with_starts(x: Node, joined: Node) -> list[Node]:
    """A value, and if it is from a loop's first iteration, the first values that it reads."""
    if joined.op != "result" or not x.free:
        return [x]
    read = set(_unmarked([x]))
    return [x, *(first for leaf, first, _ in slots(joined.args[0]) if leaf in read)]


def sources_of(roots: Iterable[Node], ends: Container[Node] = ()) -> frozenset[int]:
    """The inputs and marks whose shapes broadcast to that of some nodes, short of any `ends`."""
    found = (x for x in _unmarked(roots, ends) if x.op in ("input", "framed"))
    return frozenset(x.attr if x.op == "framed" else x.attr[0] for x in found)
