"""What Python's operator symbols stand for, `is` and `in` among them."""

from __future__ import annotations

import ast
from operator import not_
from typing import Any

from lanewise.frontend.conversion import NUMERIC, Maybe, Quantified, as_value, truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import Choice, merge, over_choices
from lanewise.frontend.objects.sequences import contains
from lanewise.frontend.operators import operate
from lanewise.frontend.trace import invoke
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, DType
from lanewise.ir.simplify import both, either

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "bitwise_left_shift",
    ast.RShift: "bitwise_right_shift",
    ast.Invert: "bitwise_not",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


def operator_name(operator: ast.AST) -> str:
    if type(operator) not in OPERATORS:
        raise KernelError("a kernel works on single elements, so it has no matrix product")
    return OPERATORS[type(operator)]


def apply(operator: ast.AST, *operands: Any) -> Any:
    return operate(operator_name(operator), *operands)


def compare(operator: ast.cmpop, a: Any, b: Any) -> Any:
    if isinstance(operator, ast.IsNot | ast.NotIn):
        return invoke(
            not_, compare(ast.Is() if isinstance(operator, ast.IsNot) else ast.In(), a, b)
        )
    if isinstance(operator, ast.Is):
        return is_same(a, b)
    return contains(b, a) if isinstance(operator, ast.In) else apply(operator, a, b)


def is_same(a: Any, b: Any) -> Any:
    if a is b:
        return True
    if Choice in (type(a), type(b)):
        return over_choices(is_same, a, b)
    if isinstance(a, DType) or isinstance(b, DType):
        return a == b
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Maybe):
            return merge(x.is_none, other is None, is_same(x.value, other))
        if isinstance(x, Quantified) and x.choice:
            return merge(truth(x.choice[0]), *(is_same(side, other) for side in x.choice[1:]))
        if isinstance(x, Value) and isinstance(other, bool):
            return x.dtype is BOOL and x == other
        if isinstance(x, Value | Quantified) and isinstance(other, (*NUMERIC, Quantified)):
            raise KernelError("compare numbers with ==, not with `is`")
    return False


def join_quantified(is_and: bool, first: Quantified, rest: Any) -> Any:
    """`all(a) and all(b)` is `all(a & b)`, and so for `any` with `or`, or with a Python number."""
    second = rest.condition if isinstance(rest, Quantified) else truth(rest)
    is_alike = isinstance(rest, Quantified) and first.every == rest.every == is_and
    sides = (rest, first) if is_and else (first, rest)
    if second.per_element and not is_alike:
        return merge(truth(first), *map(as_value, sides))
    choice = (first, *sides) if not is_alike or first.choice or rest.choice else ()
    condition = (both if is_and else either)(first.condition, second)
    return Quantified(first.every, condition, choice=choice)
