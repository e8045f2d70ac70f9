"""Makes loops cheaper with what one iteration knows of the next. No pass changes a result."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.ir.node import FALSE, TRUE, Node, fresh, loop, postorder, slots
from lanewise.ir.simplify import build, const, rebuild, rewrite


def implied(condition: Node) -> dict[Node, bool]:
    """The truth values that are known where a condition holds."""
    known: dict[Node, bool] = {}
    pending = [(condition, True)]
    while pending:
        x, truth = pending.pop()
        if x not in known:
            known[x] = truth
            if x.op == "bitwise_not":
                pending.append((x.args[0], not truth))
            elif x.op == ("bitwise_and" if truth else "bitwise_or"):
                pending += [(arg, truth) for arg in x.args]
    return known


def _not_negative(condition: Node) -> set[Node]:
    """The signed integers that are at least 0 where a condition holds."""
    found = set()
    for x, truth in implied(condition).items():
        if x.op in ("lt", "le") and x.args[0].dtype.kind == "i":
            lower, upper = x.args if truth else reversed(x.args)
            if lower.op == "const" and lower.attr >= 0:
                found.add(upper)
    return found


def use_signs(roots: Sequence[Node]) -> list[Node]:
    """Clears the sign bit of a dividend that the loop's condition shows to be clear.

    LLVM then drops the steps for negative numbers, as in `while n > 0: n //= 10`.
    """
    leaves = set()
    for x in postorder(roots):
        if x.op == "loop":
            (_, enters, again), *others = slots(x)
            at_first, later = _not_negative(enters), _not_negative(again)
            leaves |= {leaf for leaf, first, then in others if first in at_first and then in later}

    def change(old: Node, args: list[Node]) -> Node:
        if old.op in ("quotient", "modulo", "shift_right") and old.args[0] in leaves:
            args[0] = build("bitwise_and", old.dtype, args[0], const(old.dtype.max, old.dtype))
        return rebuild(old, args)

    return rewrite(roots, change) if leaves else list(roots)


def carry_products(roots: Sequence[Node]) -> list[Node]:
    """Carries a product that one iteration computes of new values, and the next one again.

    `while x * x < 4: x = x * x + c` would otherwise square each value twice. It costs a register.
    """
    repeated: dict[Node, dict[Node, Node]] = {}
    order = postorder(roots)
    products = {x.args: x for x in order if x.op == "mul" and x.free}
    for x in order:
        if x.op == "loop":
            following = {leaf: then for leaf, _, then in slots(x)}
            body = set(postorder(following.values()))
            for args, product in products.items():
                if product in body and all(arg in following for arg in args):
                    later = products.get(tuple(following[arg] for arg in args))
                    if later in body and later is not product:
                        repeated.setdefault(x, {})[product] = later
    if not repeated:
        return list(roots)
    carried = [x for each in repeated.values() for x in each]
    new = {x: fresh("carried", x.dtype, per_element=x.per_element) for x in carried}
    for x in order:
        if x in repeated:
            first = {leaf: new[start] for leaf, start, _ in slots(x)}
            rows = [[new[each] for each in slot] for slot in slots(x)]
            for product, later in repeated[x].items():
                start = build("mul", product.dtype, *(first[arg] for arg in product.args))
                rows.append([new[product], start, new[later]])
            new[x] = loop(*zip(*rows, strict=True))
        elif x not in new:
            new[x] = rebuild(x, [new[arg] for arg in x.args])
    return [new[root] for root in roots]


def unrolled(roots: Sequence[Node], most_nodes: int) -> list[Node] | None:
    """The graph with each loop written out whose condition is a constant in every iteration.

    None if that takes more than `most_nodes` new nodes.
    """
    finals: dict[Node, list[Node]] = {}
    left = most_nodes

    def change(old: Node, args: list[Node]) -> Node:
        nonlocal left
        if old.op == "result" and args[0] in finals:
            return finals[args[0]][int(old.attr)]
        new = rebuild(old, args)
        if new.op == "loop" and not new.free:
            leaves, values, following = map(list, zip(*slots(new), strict=True))
            inside = postorder(following, edges=lambda x: x.args if x.free else ())
            outside = {x: x for x in inside if not x.free}
            while values[0] is TRUE and left >= 0:
                left -= len(inside) - len(outside) + 1
                values = rewrite(
                    following, change, outside | dict(zip(leaves, values, strict=True))
                )
            if values[0] is FALSE:
                finals[new] = values
        return new

    found = rewrite(roots, change)
    return found if left >= 0 else None
