"""Truth values, bits, and choosing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise.frontend.conversion import as_value, cast_value, choose, truth
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BOOL, BY_NAME, find_dtype
from lanewise.ir.node import Node
from lanewise.ir.simplify import both, build, either, negate, rewrite
from lanewise.ops.record import Op, Typing, in_array_libraries, lw


def _logical(name: str, join: Callable[[Node, Node], Node]) -> Op:
    def formula(a: Any, b: Any, /) -> Value:
        a, b = as_value(a), as_value(b)
        return Value(join(truth(a), truth(b)), BOOL, max(a.strength, b.strength))

    doc = f"Logical {name} of any dtypes: a number is true unless it is zero."
    return Op(
        f"logical_{name}", "", doc, formula=formula, spellings=in_array_libraries(f"logical_{name}")
    )


def _bitwise(name: str, symbol: str) -> Op:
    spellings = in_array_libraries(f"bitwise_{name}")
    return Op(f"bitwise_{name}", "a b", f"`a {symbol} b`.", "biu", spellings=spellings)


def _shift(side: str, symbol: str) -> Op:
    name = f"bitwise_{side}_shift"
    doc = f"`a {symbol} b`. A count that is negative, or the width or more, shifts everything out."
    bodies = {"iu": f"integers.{side}_shift"}
    return Op(name, "a b", doc, "iu", Typing.COUNTING, bodies, spellings=in_array_libraries(name))


def logical_not(x: Any, /) -> Value:
    x = as_value(x)
    return Value(negate(truth(x)), BOOL, x.strength)


def where(condition: Any, a: Any, b: Any, /) -> Value:
    condition = as_value(condition)
    chosen = choose(truth(condition), a, b)
    strength = chosen.strength and max(chosen.strength, condition.strength)
    result = Value(chosen.node, chosen.dtype, strength, chosen.wide)
    result.exact = chosen.exact
    return result


def cast(x: Any, /, dtype: Any, *, rng: Any = None) -> Value:
    found = find_dtype(dtype)
    if found is None:
        raise TypeError(f"cast takes one of the dtypes {', '.join(BY_NAME)}; not {dtype!r}")
    return cast_value(x if rng is None else lw.round_randomly(x, found, rng), found)


def detach(x: Any, /) -> Value:
    x = as_value(x)
    return DETACH.atom(x) if x.dtype.is_inexact and x.node.op not in ("const", "detach") else x


DETACH = Op(
    "detach",
    "x",
    "`x`, with no gradient.",
    bodies={"fc": "exact.same"},
    formula=detach,
    spellings="torch.detach jax.lax.stop_gradient",
)


def _given_partials(y: Value, value: Value, *pairs: Value) -> list[Any]:
    """A slope may be written in terms of the result, whose own derivative it then needs."""
    slopes = rewrite([x.node for x in pairs[1::2]], replacements={value.node: y.node})
    return [None, *(x for slope in slopes for x in (Value(slope, *y.typed), None))]


INTERNAL = (
    Op(
        "with_slopes",
        "value x slope",
        "`value`, whose derivative by each `x` that follows is the `slope` after it.",
        "f",
        bodies={"f": "exact.same"},
        partials=_given_partials,
    ),
)

RECORDS = (
    DETACH,
    _logical("and", both),
    _logical("or", either),
    _logical("xor", partial(build, "bitwise_xor", BOOL)),
    Op(
        "logical_not",
        "",
        "Whether a number is zero. `out` may have any dtype.",
        formula=logical_not,
        spellings=in_array_libraries("logical_not"),
    ),
    _bitwise("and", "&"),
    _bitwise("or", "|"),
    _bitwise("xor", "^"),
    Op(
        "bitwise_not",
        "x",
        "`~x`. For a bool, its negation.",
        "biu",
        spellings=in_array_libraries("bitwise_not"),
    ),
    _shift("left", "<<"),
    _shift("right", ">>"),
    Op(
        "where",
        "",
        "`a` where the condition is true, and `b` elsewhere.",
        formula=where,
    ),
    Op(
        "cast",
        "",
        "`x` rounded to a dtype. A float saturates in an integer, and NaN gives 0. "
        "In a kernel, an `lw.Random` as `rng` rounds a float stochastically.",
        formula=cast,
        spellings="numpy.astype",
        static=("dtype",),
    ),
)
