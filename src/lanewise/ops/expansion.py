"""Replaces each built-in's node by its body, until only primitives are left."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from lanewise.frontend.conversion import as_value
from lanewise.frontend.errors import KernelError
from lanewise.frontend.trace import Trace
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64, DType
from lanewise.ir.node import Node, fresh, postorder
from lanewise.ir.primitives import DATA_MOVES, STRUCTURE, is_primitive
from lanewise.ir.promotion import NUMPY
from lanewise.ir.simplify import cast, rebuild, rewrite, stripped
from lanewise.ops.catalogue import EVERY_OP, Catalogue
from lanewise.ops.levels import cheapest
from lanewise.ops.reducers import REDUCERS
from lanewise.tuples import NamedTuple

# Beyond this, compiling would take more than about half a minute.
MOST_NODES = 100_000

# A real `pow` with one of these as a constant takes a few operations in place of a hundred.
SIMPLE_EXPONENTS = (-1, -0.5, 0, 0.5, 1, 2, 3)

# These only tell the front end or the differentiator something about their first argument.
_MARKS = ("seed", "custom", "framed")


class _Body(NamedTuple):
    parameters: list[Node]
    result: Node
    size: int


def unmarked(roots: Sequence[Node]) -> list[Node]:
    """The graph without the nodes that only annotate their first argument."""
    return stripped(roots, _MARKS)


def expand(roots: Sequence[Node], level: int = 0) -> list[Node]:
    """The graph in primitives, with the cheapest versions that are within `level` ULP."""
    order = postorder(roots)
    if any(x.op in _MARKS for x in order):
        # Without the marks, equal calls become one node. Loops in their bodies would not merge.
        order = postorder(roots := unmarked(roots))
    bodies = {x: body for x in order if (body := _body_of(x, level))}
    size = len(order) + sum(body.size for body in bodies.values())
    if size > MOST_NODES:
        raise KernelError(
            f"the kernel is too large: with its built-ins written out it has {size:,} operations, "
            f"and the limit is {MOST_NODES:,}; split it into several kernels"
        )

    if not (bodies or any(x.op == "reduce" for x in order)):
        return list(roots)

    def change(old: Node, args: list[Node]) -> Node:
        if old.op == "reduce":
            return REDUCERS[old.attr[0]].expanded(args[0], old.attr[1], old.dtype)
        if old not in bodies:
            return rebuild(old, args)
        parameters, result, _ = bodies[old]
        return rewrite([result], replacements=dict(zip(parameters, args, strict=True)))[0]

    return rewrite(roots, change)


def _body_of(x: Node, level: int) -> _Body | None:
    if x.op in STRUCTURE or x.op in DATA_MOVES:
        return None
    version = cheapest(x, level)
    if version is None and is_primitive(x.op, x.args[-1].dtype.kind):
        return None
    options: tuple[Any, ...] = () if x.attr is None else (x.attr,)
    if _is_simple_power(x):
        path, options = "power.pow_by_constant", (x.args[1].attr,)
    elif version:
        path, options = version.path, (version.level, *options)
    else:
        kind = x.args[0].dtype.kind
        path = next(path for kinds, path in EVERY_OP[x.op].bodies.items() if kind in kinds)
    # Integer bodies may do their work on a uniform operand once. Floating ones must not know.
    operands = tuple((arg.dtype, arg.dtype.is_integer and arg.is_uniform) for arg in x.args)
    return _trace_body(path, options, x.dtype, operands)


def _is_simple_power(x: Node) -> bool:
    is_real_power = x.op == "pow" and x.dtype.kind == "f"
    return is_real_power and x.args[1].op == "const" and x.args[1].attr in SIMPLE_EXPONENTS


@cache
def _trace_body(
    path: str, options: tuple[Any, ...], dtype: DType, operands: tuple[tuple[DType, bool], ...]
) -> _Body:
    source = operands[0][0]
    module, function = path.rsplit(".", 1)
    body = getattr(import_module(f"lanewise.maths.{module}"), function)
    parameters = [fresh("variable", d, per_element=not uniform) for d, uniform in operands]
    arguments = [Value(x, x.dtype) for x in parameters]
    trace = Trace(Catalogue(), NUMPY, source.part if source.is_inexact else FLOAT64)
    with trace.active():
        value = as_value(trace.resolver.call(body, [*options, *arguments], {}))
    assert not trace.checks and (value.dtype is dtype or not value.strength), (path, value)
    # A body's error was measured with the usual versions of the built-ins that it calls.
    (result,) = expand([cast(value.node, dtype)])
    return _Body(parameters, result, len(postorder([result])))
