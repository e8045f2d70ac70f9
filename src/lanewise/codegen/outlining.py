"""Moves rare arms out of the usual path, each into a function of its own."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import Node, node, postorder
from lanewise.ir.primitives import cost, is_rare_select, usual_arguments
from lanewise.ir.simplify import const
from lanewise.tuples import NamedTuple

# An arm this cheap costs less to compute and select than to test for.
_CHEAP_ARM = 3
_TESTS = ("rare", "eq", "ne", "lt", "le", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")


class Arm(NamedTuple):
    """What an `outlined` node computes, in terms of the nodes that it is given.

    `selects` share one condition. The node's arguments are that condition, each select's value
    where it is false, and then the values of `parameters`.
    """

    parameters: tuple[Node, ...]
    selects: tuple[Node, ...]

    @property
    def vanishes(self) -> Node | None:
        """The comparison of a parameter under which a lone select's arm opens by giving 0.

        That is an underflow, which masks and tails make too common for a call. The arm must not
        read the usual value, which is overwritten with the 0.
        """
        (is_rare, arm, usual), given = self.selects[0].args, set(self.parameters)
        if self.selects[1:] or arm.op != "select" or arm.args[1] is not const(0, arm.dtype):
            return None
        read, test = (
            postorder([is_rare, arm], edges=lambda x: () if x in given else x.args),
            arm.args[0],
        )
        is_plain = test.op == "lt" and all(x in given or x.op == "const" for x in test.args)
        return test if is_plain and usual not in read and arm not in given else None


def outline(roots: Sequence[Node], *, retest: bool) -> list[Node]:
    """The graph with `outlined` nodes for its rare selects. Siblings share one.

    With `retest`, an arm works its condition out again from the numbers that it compares. The usual
    path then need not keep a truth value for each lane.
    """
    order = postorder(roots)
    if not any(map(is_rare_select, order)):
        return list(roots)
    usual = set(postorder(roots, edges=usual_arguments))
    rare = {x for x in usual if is_rare_select(x)}
    given = usual | {x for x in order if x.op in ("input", "address", "uniform", "number")}
    given |= {x for x in order if x.op == "result" and x.args[0] in usual}

    # Selects at one depth cannot depend on each other.
    depth: dict[Node, int] = {}
    for x in order:
        depth[x] = max((depth[arg] for arg in x.args), default=0) + (x in rare)

    def stage(x: Node) -> tuple[int, bool]:
        return depth[x], x not in rare

    new: dict[Node, Node] = {}
    for (_, is_plain), members in groupby(sorted(order, key=stage), stage):
        if is_plain:
            for x in members:
                _copy(x, new)
            continue
        siblings: dict[object, list[Node]] = {}
        for x in members:
            siblings.setdefault((x.args[0], x.free), []).append(x)
        for selects in siblings.values():
            _replace(selects, given, new, retest)
    return [new[root] for root in roots]


def _copy(x: Node, new: dict[Node, Node]) -> None:
    new[x] = node(x.op, x.dtype, tuple(new[arg] for arg in x.args), x.attr) if x.args else x


def _replace(selects: list[Node], given: set[Node], new: dict[Node, Node], retest: bool) -> None:
    condition, usual = selects[0].args[0], [x.args[2] for x in selects]
    results = [x.args[1] for x in selects]
    needed = postorder(results, edges=lambda x: () if x in given else x.args)
    if sum(cost(x) for x in needed if x not in given) + len(selects) <= _CHEAP_ARM:
        for x in selects:
            _copy(x, new)
        return
    tested = [condition]
    if retest:
        steps = postorder(tested, edges=lambda x: x.args if _is_test(x) else ())
        tested = [x for x in steps if not _is_test(x)]
    wanted = dict.fromkeys([*tested, *usual, *(x for x in needed if x in given)])
    parameters = tuple(x for x in wanted if x.op != "const")
    args = tuple(new[arg] for arg in (condition, *usual, *parameters))
    call = node("outlined", BOOL, args, Arm(parameters, tuple(selects)))
    for position, x in enumerate(selects):
        new[x] = node("result", x.dtype, (call,), position)


def _is_test(x: Node) -> bool:
    return x.op == "abs" or (x.dtype is BOOL and x.op in _TESTS)
