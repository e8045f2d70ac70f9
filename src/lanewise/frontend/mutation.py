"""Changes the arrays and objects that a kernel made.

Both sides of a branch are read, so a change takes effect only where the present path holds: the
new content is a select between the new and the old. Every change is journalled, to be taken back
when code is read again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import dropwhile, islice
from typing import Any

from lanewise.frontend.conversion import as_value, cast_value, convert
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import Tentative, merge, merge_variables
from lanewise.frontend.guards import MISSING
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value, builtin
from lanewise.ir.node import FALSE, TRUE, Node
from lanewise.ir.promotion import Strength, can_cast_same_kind
from lanewise.ir.simplify import both, negate, select

_IN_A_LOOP = (
    "a loop that is not unrolled cannot change {} that was made before it; assign the new value "
    "to a variable, or give the loop constant bounds"
)


def changing_an_operand(group: Iterable[Value]) -> KernelError:
    if any(id(x) in current().places for x in group):
        return KernelError(
            "a kernel cannot change a captured array; do that outside it, or put a module that "
            "keeps statistics in evaluation mode"
        )
    return KernelError(
        "a kernel cannot change its argument; return the new value, and call the kernel with out= "
        "to write it in place"
    )


def path_conditions(known: Iterable[Node] = ()) -> list[Node]:
    """When the code being read runs. Elements that are on their way to a handler do not run it."""
    trace = current()
    within_a_try = dropwhile(lambda scope: not scope.catches, trace.scopes)
    caught = (negate(scope.failed) for scope in within_a_try)
    return [x for x in (*trace.path, *caught) if x is not TRUE and x not in known]


def sharers(x: Value) -> list[Value]:
    """A value, and all that may be the same memory."""
    found, pending = {id(x): x}, [x]
    while pending:
        new = {id(y): y for y in pending.pop().shares if id(y) not in found}
        found |= new
        pending += new.values()
    return list(found.values())


def is_stale(x: Value) -> bool:
    try:
        return not x.node
    except KernelError:
        return True


def make_stale(x: Value) -> None:
    """Makes any further use of an array an error."""
    if not is_stale(x):
        current().journal.append(partial(setattr, x, "node", x.node))
        del x.node


def write(x: Any, new: Any, where: Node = TRUE, *, to_argument: bool = False) -> Value:
    """Stores into an array, converting to its dtype. `to_argument` changes the kernel's copy."""
    trace = current()
    if not isinstance(x, Value) or not (x.node.per_element or x.inputs or x.is_array):
        raise KernelError("this is a number, not an array that can be changed in place")
    group = sharers(x)
    if not to_argument and any(y.is_argument for y in group):
        raise changing_an_operand(group)
    if x.serial < trace.reading.loop_start:
        raise KernelError(_IN_A_LOOP.format("an array"))
    mask, first = trace.reading.only_where or (where, 0)
    if where is not mask and x.serial < first:
        raise KernelError("under `if mask.any()` this change is not made through that mask")
    if trace.reading.no_grad and trace.differentiating and x.node.op not in ("detach", "const"):
        raise KernelError("under no_grad a kernel cannot change an array in place; make a new one")
    new, old = as_value(new), x.node
    held = trace.computed(x.typed, True)
    if x.strength is not Strength.WEAK and new.strength and new.dtype is not x.dtype:
        new = cast_value(new, x.dtype)
    node = select(reduce(both, path_conditions(), where), convert(new, held), convert(x, held))
    if trace.reading.no_grad and node.dtype.is_inexact:
        node = builtin("detach", Value(node, node.dtype)).node
    trace.journal += [partial(setattr, x, name, getattr(x, name)) for name in ("exact", "inputs")]
    trace.journal.append(partial(setattr, x, "node", old))
    x.node, x.exact, x.inputs = node, None, x.inputs | new.inputs
    for other in group[1:]:
        make_stale(other)
    return x


def store(x: Any, result: Any) -> Value:
    """Makes an operation's result the content of an array, as `out=` and `x.add_` do."""
    source, target = as_value(result).dtype, as_value(x).dtype
    if not can_cast_same_kind(source, target):
        raise TypeError(f"a result of {source} cannot be stored in place in an array of {target}")
    return write(x, result)


def _changeable(x: object) -> Node:
    """Refuses an object that cannot be changed here. Returns when the change would happen."""
    name = f"a {type(x).__name__}"
    if id(x) not in current().made:
        raise KernelError(
            f"a kernel cannot change {name} from outside it; make a copy, or return the results"
        )
    path = current().made[id(x)][1]
    if path is None:
        raise KernelError(
            f"a kernel cannot change {name} that a branch or loop has chosen or passed on; "
            "make a copy"
        )
    current().changed.append(id(x))
    conditions = path_conditions(path)
    if any(x.op == "carried" for x in conditions):
        raise KernelError(_IN_A_LOOP.format(name))
    return reduce(both, conditions, TRUE)


def ignore_exit(condition: Node, first_made: int, first_changed: int) -> None:
    """Lets the objects of one call change freely on the path that goes on after a `return`.

    The elements that returned cannot see them again, unless they were put in an older object.
    """
    trace = current()
    newer = list(islice(trace.made, first_made, None))
    if set(trace.changed[first_changed:]).issubset(newer):
        for key in newer:
            x, path = trace.made[key]
            # Under a further condition, some elements that meet this one have not returned.
            if path is not None and not path_conditions(path | {condition}):
                trace.made[key] = x, path | {condition}


def reshape(x: Any, change: Callable[[], Any]) -> Any:
    """Makes a change to a list, dict or set that may alter its length."""
    if _changeable(x) is not TRUE:
        raise _varies(x)
    before = x.copy()
    current().step(1 + len(x) // 256)
    current().journal += [partial(x.extend if type(x) is list else x.update, before), x.clear]
    return change()


def replace(
    x: object, old: Any, new: Any, put: Callable[[Any], object], remove: Callable[[], object]
) -> None:
    """Sets one entry or attribute, whose `old` content may be MISSING."""
    condition = _changeable(x)
    if condition is not TRUE:
        if old is MISSING and isinstance(x, dict):
            raise _varies(x)
        if old is MISSING or isinstance(old, Tentative):
            partly = merge_variables(condition, {"": new}, {} if old is MISSING else {"": old})[""]
            new = partly.state[0] if partly.state[1] is FALSE else partly
        else:
            new = merge(condition, new, old)
    put(new)
    current().journal.append(remove if old is MISSING else partial(put, old))


def _varies(x: object) -> KernelError:
    return KernelError(
        f"a {type(x).__name__} cannot gain or lose entries under a condition that is known only "
        "when the kernel runs; give it the entry beforehand, or choose the value with `if`"
    )
