"""Correctly rounded float32 quotients and square roots on the GPU, with few tests of range.

A GPU refines an estimate of the reciprocal, or of the reciprocal root. The steps here are those
that NVIDIA's assembler writes for `rcp.rn`, `div.rn` and `sqrt.rn`. It tests each element's range
and branches, which is almost half of the cost. Here all the lanes share one branch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from lanewise.codegen.builder import F32, Function, Val, constant
from lanewise.ir.node import Node

# From this size of operand and of result on, no step underflows. Any other failure, such as an
# overflow or an infinite or subnormal divisor, makes the result 0 or NaN.
_LEAST_SIZE = 2.0**-100
# Fewer lanes save nothing by sharing a branch, unless they also share an operand.
FEWEST_SHARING = 4


def estimate(f: Function, name: str, x: Val) -> Val:
    """`rcp` or `rsqrt`, good to 22 bits. The GPU's takes subnormals for 0."""
    if not f.target.is_gpu:
        return f.binary(
            "fdiv", constant(x.type, 1.0), x if name == "rcp" else f.overloaded("sqrt", x)
        )
    return f.pack([f.intrinsic(f"nvvm.{name}.approx.ftz.f", F32, lane) for lane in f.split(x, 1)])


def refined_quotient(f: Function, node: Node, a: Val, b: Val) -> Val:
    """a/b for operands of moderate size. A divisor of one lane is inverted once."""
    if node.args[1].op == "const" and _LEAST_SIZE < abs(node.args[1].attr) < 1 / _LEAST_SIZE:
        reciprocal = f.binary("fdiv", constant(b.type, 1.0), b)
    else:
        rough = estimate(f, "rcp", b)
        shortfall = f.overloaded("fma", f.negated(b), rough, constant(b.type, 1.0))
        reciprocal = f.overloaded("fma", rough, shortfall, rough)
    if _is_one(node.args[0]):
        return reciprocal
    lanes = max(a.type.lanes, b.type.lanes)
    a, b, reciprocal = (f.splat(x, lanes) for x in (a, b, reciprocal))
    quotient = f.binary("fmul", a, reciprocal)
    # The excess is subtracted, rather than a remainder added, so that −0 over a positive b is −0.
    excess = f.overloaded("fma", quotient, b, f.negated(a))
    return f.overloaded("fma", f.negated(excess), reciprocal, quotient)


def shared_division(f: Function, node: Node, a: Val, b: Val) -> Val:
    """a/b for any operands."""
    quotient = refined_quotient(f, node, a, b)
    dividend, divisor = node.args
    is_sure = dividend.op == "const" and abs(dividend.attr) >= _LEAST_SIZE
    is_sure |= divisor.op == "const" and abs(divisor.attr) >= 1
    tests = [f.compare_size("oge", x, _LEAST_SIZE) for x in (quotient, a)[: 2 - is_sure]]

    def exact() -> Val:
        # NVIDIA's division is slow for 0 over an ordinary b, so that is taken as (b/b)·(0·b).
        top, bottom = (f.splat(x, quotient.type.lanes) for x in (a, b))
        is_zero = f.binary("and", f.compare("oeq", top, 0.0), f.compare("oeq", quotient, 0.0))
        factor = f.select(is_zero, f.binary("fmul", top, bottom), 1.0)
        return f.binary("fmul", f.binary("fdiv", f.select(is_zero, bottom, top), bottom), factor)

    return _checked(f, tests, quotient, exact)


def shared_root(f: Function, x: Val) -> Val:
    """√x for any operand."""
    rough = estimate(f, "rsqrt", x)
    root = f.binary("fmul", x, rough)
    shortfall = f.overloaded("fma", f.negated(root), root, x)
    root = f.overloaded("fma", shortfall, f.binary("fmul", rough, 0.5), root)
    tests = [f.compare("oge", x, _LEAST_SIZE), f.compare("ord", root, root)]
    return _checked(f, tests, root, lambda: f.overloaded("sqrt", x))


def _is_one(x: Node) -> bool:
    return x.op == "const" and x.attr == 1


def _checked(f: Function, tests: Sequence[Val], fast: Val, exact: Callable[[], Val]) -> Val:
    """`fast` if every lane passes every test, and otherwise `exact()`."""
    passes = reduce(partial(f.binary, "and"), [lane for x in tests for lane in f.split(x, 1)])
    with f.when(f.binary("xor", passes, 1), unlikely=True) as test:
        slow = exact()
    return test.merge(slow, fast)
