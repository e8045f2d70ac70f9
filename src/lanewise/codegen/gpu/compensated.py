"""Additions whose error does not grow with the number of terms, in a fixed order."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.codegen.builder import F32, F64, Function, Type, Val, raw_type
from lanewise.codegen.gpu.thread import Thread
from lanewise.ir.dtypes import DType
from lanewise.layout.walk import VECTOR_BYTES


def number_type(dtype: DType, lanes: int) -> Type:
    """The type in which lanes of an accumulator's parts are added."""
    if not dtype.is_inexact:
        return raw_type(dtype, lanes)
    return (F32 if dtype.part.bits == 32 else F64).by(lanes)


def add(function: Function, a: Val, b: Val) -> Val:
    return function.binary("fadd" if a.type.is_float else "add", a, b)


def add_pairwise(function: Function, terms: Sequence[Val]) -> Val:
    """The sum of a number of terms that is a power of two."""
    while len(terms) > 1:
        terms = [add(function, *terms[i : i + 2]) for i in range(0, len(terms), 2)]
    return terms[0]


def accumulate(function: Function, total: Val, error: Val, term: Val) -> tuple[Val, Val]:
    """Adds a term to a total, and what that rounds away to `error` (Knuth's two-sum)."""
    result = add(function, total, term)
    if not total.type.is_float:
        return result, error
    term_kept = function.binary("fsub", result, total)
    total_kept = function.binary("fsub", result, term_kept)
    lost = add(
        function,
        function.binary("fsub", total, total_kept),
        function.binary("fsub", term, term_kept),
    )
    return result, add(function, error, lost)


def settle(function: Function, total: Val, error: Val) -> Val:
    """The corrected total. Once a total is not finite its error means nothing."""
    if not total.type.is_float:
        return total
    is_finite = function.compare("olt", function.overloaded("fabs", error), math.inf)
    return add(function, total, function.select(is_finite, error, 0.0))


def add_across_team(
    thread: Thread, memory: Val, value: Val, member: Val, team: Val, spacing: Val
) -> Val:
    """Sums the values of `team` threads, `spacing` apart, as a tree. Member 0 gets the result.

    Each round the upper half of those left hand their values over, through places in shared
    `memory` that no earlier round used; so one barrier a round is enough.
    """
    function = thread.function
    size = value.type.lanes * value.type.bits // 8
    align = min(size, VECTOR_BYTES)
    own = function.offset(memory, thread.index, value.type)
    before, head, body, after = function.block, function.label(), function.label(), function.label()
    function.jump(head)
    function.begin(head)
    left, total = function.phi(team.type, (team, before)), function.phi(value.type, (value, before))
    function.branch(function.compare("ugt", left.value, 1), body, after)

    function.begin(body)
    half = function.binary("lshr", left.value, 1)
    with function.when(function.compare("ult", function.binary("sub", member, half), half)):
        thread.store(total.value, own, align)
    thread.barrier()
    with function.when(function.compare("ult", member, half)) as receiving:
        partner = function.offset(own, function.binary("mul", half, spacing), value.type)
        combined = add(function, total.value, thread.load(value.type, partner, align))
    total.add(receiving.merge(combined, total.value), function.block)
    left.add(half, function.block)
    function.jump(head)
    function.begin(after)
    return total.value
