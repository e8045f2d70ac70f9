"""A graph of primitives that is ready for the code generator."""

from __future__ import annotations

from _blake2 import blake2b  # hashlib's own, without the 4 ms of loading OpenSSL
from collections.abc import Sequence

from lanewise.ir.draws import WIDE, share_blocks
from lanewise.ir.dtypes import INT32, INT64, UINT16, UINT64, DType
from lanewise.ir.loops import use_signs
from lanewise.ir.lowering import (
    element,
    hoist_uniforms,
    prune_loops,
    read_counts,
    read_positions,
    split_complex,
    uniform,
)
from lanewise.ir.node import Node, node, postorder
from lanewise.ir.primitives import STRUCTURE, cost, is_primitive, usual_arguments
from lanewise.ir.printer import listing
from lanewise.ir.roots import compare_squares
from lanewise.ir.simplify import build, const


class Program:
    """What to do for each element, and once beforehand in the prologue.

    `results` has one node per output, and two for a complex one. `prologue` is empty, or has the
    number of the first check that fails (0 for none) and then one node per uniform.

    After the arrays, its `inputs` have a position for each of the `axes`. A position has strides
    like an array, but no memory, and a plan takes no pointer for it. Its last numbers are the
    counts of elements along each set of `counted` axes.
    """

    def __init__(
        self,
        inputs: Sequence[DType],
        outputs: Sequence[DType],
        results: Sequence[Node],
        uniforms: Sequence[DType] = (),
        prologue: Sequence[Node] = (),
        number_count: int = 0,
        axes: Sequence[int | None] = (),
        counted: Sequence[tuple[int, ...]] = (),
    ) -> None:
        self.counted = tuple(counted)
        self.axes = tuple(axes)
        self.inputs = (*inputs, *[INT64] * len(axes))
        self.positions = range(len(inputs), len(self.inputs))
        self.outputs = tuple(outputs)
        self.results = tuple(results)
        self.uniforms = tuple(uniforms)
        self.prologue = tuple(prologue)
        self.number_count = number_count
        nodes = postorder(self.results)
        _verify([*nodes, *postorder(self.prologue)])
        read = {x.attr[0] % len(self.inputs) for x in nodes if x.op == "input"}
        self.used = tuple(position in read for position in range(len(self.inputs)))
        self.tables = sorted({x.attr for x in nodes if x.op == "address"})
        """The inputs that are indexed. They are not `used`, since no loop loads their elements."""
        self.has_prologue = bool(prologue)
        self.reduced = sorted({x.attr[1] for x in nodes if x.op == "reduce"})
        """The axes of its `reduce` nodes. Such a program is cut into passes for a device."""
        self.has_loops = any(x.op == "loop" for x in nodes)
        self.has_draws = bool(axes) and any(x.op == "draw" or x.attr is WIDE for x in nodes)
        self.size = sum(x.op != "const" for x in nodes)
        self.usual = postorder(self.results, edges=usual_arguments)
        """The nodes outside the rare branches."""
        self.cost = max(1, sum(map(cost, self.usual)))
        self.key = blake2b(str(self).encode(), digest_size=20).hexdigest()

    @property
    def pointer_count(self) -> int:
        return self.positions.start + len(self.outputs)

    def __str__(self) -> str:
        text = f"{self.inputs} and {self.number_count} numbers -> {self.outputs}\n"
        if self.prologue:
            text += f"once a call:\n{listing(self.prologue)}\n"
        return f"{text}each element:\n{listing(self.results)}"


def _verify(nodes: Sequence[Node]) -> None:
    for x in nodes:
        known = x.op in STRUCTURE or is_primitive(x.op, x.args[-1].dtype.kind)
        assert known and x.dtype.kind != "c" and x.op != "variable", f"{x} was not expanded"


def make_program(
    inputs: Sequence[DType], results: Sequence[Node], status: Node, number_count: int
) -> Program:
    """The program of an expanded graph. `status` gives the number of the check that fails."""
    status, *flat = compare_squares(use_signs(prune_loops(split_complex([status, *results]))))
    (status, *flat), counted = read_counts([status, *flat], number_count)
    flat, axes = read_positions(flat)
    flat = share_blocks(flat) if axes else flat
    flat, sources = hoist_uniforms(flat)
    prologue = [status, *sources] if sources or status is not const(0, INT32) else []
    outputs = [x.dtype for x in results]
    uniforms, number_count = [x.dtype for x in sources], number_count + len(counted)
    return Program(inputs, outputs, flat, uniforms, prologue, number_count, axes, counted)


def memo_program(source: DType, output: DType) -> Program:
    """Reads each result from a memo of 65,536, whose address is the program's one number."""
    index = build("bitcast", UINT16, element(0, source))
    entry = build("gather", output, uniform(0, UINT64), index)
    prologue = [const(0, INT32), node("number", UINT64, attr=0)]
    return Program([source], [output], [entry], [UINT64], prologue, 1)
