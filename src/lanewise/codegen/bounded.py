"""Division that needs no test of its operands' range."""

from __future__ import annotations

from lanewise.codegen.builder import F32, Function, Val, constant
from lanewise.ir.dtypes import FLOAT32
from lanewise.ir.node import Node


def bounded_div(f: Function, node: Node, a: Val, b: Val) -> Val:
    """The correctly rounded quotient, within the range that ir/primitives.py states.

    A GPU divides by refining an estimate of the reciprocal. These are the steps that NVIDIA's
    assembler writes for `rcp.rn` and `div.rn`, without its branch for extreme operands.
    """
    if not f.target.is_gpu or node.dtype is not FLOAT32:
        return f.binary("fdiv", a, b)

    def negated(x: Val) -> Val:
        return f.emit(x.type, f"fneg {x}")

    estimate = f.pack([f.intrinsic("nvvm.rcp.approx.ftz.f", F32, lane) for lane in f.split(b, 1)])
    shortfall = f.overloaded("fma", negated(b), estimate, constant(b.type, 1.0))
    reciprocal = f.overloaded("fma", estimate, shortfall, estimate)
    if node.args[0].op == "const" and node.args[0].attr == 1:
        return reciprocal
    quotient = f.binary("fmul", a, reciprocal)
    # The excess is subtracted, rather than a remainder added, so that a dividend of −0 gives −0.
    excess = f.overloaded("fma", quotient, b, negated(a))
    return f.overloaded("fma", negated(excess), reciprocal, quotient)
