"""The exact operations that the code generator knows. Everything else expands into them.

Each is defined for every input and, but for `bounded_div` outside its range, gives the same bits on
every device. `evaluate.py` states their meaning in plain Python.
"""

from __future__ import annotations

from lanewise.ir.node import Node
from lanewise.tuples import NamedTuple


class Primitive(NamedTuple):
    kinds: str
    """The kinds of dtype that its last argument may have."""
    cost: int = 1
    """Roughly how many instructions it takes."""


PRIMITIVES = {
    "add": Primitive("iuf"),
    "sub": Primitive("iuf"),
    "mul": Primitive("iuf"),
    "neg": Primitive("iuf"),
    "abs": Primitive("if"),
    "maximum": Primitive("iuf", 2),
    "minimum": Primitive("iuf", 2),
    "div": Primitive("f", 8),
    # Division for operands of known size, which a GPU does in half the steps. In float32, 1/b needs
    # 2^-126 ≤ |b| < 2^126. Otherwise b must also be positive, and a and the quotient 0 or between
    # 2^-100 and 2^126 in size; any finite a will do if b is 1 or 2. NaN passes through. Any other
    # result depends on the device, so it must not reach an output.
    "bounded_div": Primitive("f", 6),
    "sqrt": Primitive("f", 8),
    "fma": Primitive("f"),
    "floor": Primitive("f"),
    "ceil": Primitive("f"),
    "trunc": Primitive("f"),
    "round": Primitive("f"),
    "copysign": Primitive("f", 2),
    "eq": Primitive("iuf"),
    "ne": Primitive("iuf"),
    "lt": Primitive("iuf"),
    "le": Primitive("iuf"),
    "bitwise_and": Primitive("biu"),
    "bitwise_or": Primitive("biu"),
    "bitwise_xor": Primitive("biu"),
    "bitwise_not": Primitive("biu"),
    # The count is taken modulo the width.
    "shift_left": Primitive("iu"),
    "shift_right": Primitive("iu"),
    # Python's `//` and `%`. A divisor of 0 counts as 1.
    "quotient": Primitive("iu", 24),
    "modulo": Primitive("iu", 24),
    "multiply_high": Primitive("u", 6),
    "leading_zeros": Primitive("iu", 4),
    "select": Primitive("biuf"),
    "cast": Primitive("biuf"),
    "bitcast": Primitive("iuf", 0),
    # An entry of the constant tuple in `attr`; the index is clamped.
    "lookup": Primitive("iu", 4),
    # The entry of a table in memory: its address, then an index that is within it.
    "gather": Primitive("u", 4),
    # A number in a table: the table's `address`, then an offset in bytes that is within it.
    "read": Primitive("i", 4),
    # Whether a body's operand is a constant. This is settled when the body is written out.
    "is_constant": Primitive("iu", 0),
    # 32 random bits, from a seed, a position and a count; `draws.py` states their meaning.
    "draw": Primitive("i", 16),
    # Its argument, with the hint that this is seldom true.
    "rare": Primitive("b", 0),
}

# Leaves, and the parts of loops, outlined branches and reductions.
_LEAVES = ("const", "input", "address", "position", "number", "count", "uniform", "variable")
STRUCTURE = frozenset((*_LEAVES, "carried", "loop", "outlined", "result", "reduce", "average"))
# These only move values about, so no dtype needs a body for them. lowering.py splits complex ones.
DATA_MOVES = frozenset(("select", "cast", "real", "imag", "complex"))

# The number of iterations that a loop is assumed to run when its cost is estimated.
LOOP_TURNS = 16


def is_primitive(op: str, kind: str) -> bool:
    return op in PRIMITIVES and kind in PRIMITIVES[op].kinds


def single_cost(node: Node) -> int:
    """Roughly how many instructions a node of an expanded graph takes, each time that it runs."""
    if node.op in ("quotient", "modulo") and node.args[1].op == "const":
        return 1 if node.args[1].attr.bit_count() == 1 else PRIMITIVES["multiply_high"].cost + 4
    return PRIMITIVES[node.op].cost if node.op in PRIMITIVES else 0


def cost(node: Node) -> int:
    """A node's cost over all the iterations of a loop that it is in."""
    return single_cost(node) * (LOOP_TURNS if node.free else 1)


def is_rare_select(node: Node) -> bool:
    return node.op == "select" and node.args[0].op == "rare"


def usual_arguments(node: Node) -> tuple[Node, ...]:
    """A node's arguments, without the branch that a `rare` condition selects."""
    return (node.args[0], node.args[2]) if is_rare_select(node) else node.args
