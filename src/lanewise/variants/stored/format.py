"""The text of a stored kernel. What a released version wrote must stay readable.

Reading verifies everything, so that no text can lead to ill-formed machine code.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections import Counter
from typing import Any

from lanewise._version import __version__
from lanewise.axes import MOST_AXES, span
from lanewise.ir.dtypes import BOOL, BY_NAME, UINT8, DType, Format
from lanewise.ir.node import Node, fresh, node, postorder, slots
from lanewise.ir.primitives import DATA_MOVES, is_primitive
from lanewise.ir.reductions import TERM_DTYPES, Span, spans_of
from lanewise.ir.signatures import is_well_formed
from lanewise.ir.simplify import stripped
from lanewise.ops.catalogue import EVERY_OP
from lanewise.ops.expansion import expand
from lanewise.ops.levels import LEVELS, level_for
from lanewise.ops.reducers import REDUCERS
from lanewise.variants.kinds import NUMBER_DTYPES
from lanewise.variants.stored.graph import (
    DERIVATIVE_MARKS,
    ERRORS,
    NO_DERIVATIVE,
    Failure,
    Framing,
    Graph,
    Parameter,
)

VERSION = 1


def seal(document: Any) -> str:
    """The text of a document: the format's version, a checksum, and then JSON."""
    body = json.dumps(document, separators=(",", ":"), allow_nan=False)
    return f"lanewise {VERSION} {_checksum(body)} {body}"


def unseal(text: str) -> Any:
    mark, version, checksum, body = text.split(" ", 3)
    require(mark == "lanewise" and int(version) > 0, "it has no header")
    if int(version) > VERSION:
        raise NotImplementedError(
            f"this kernel was saved in version {version} of lanewise's format, but lanewise "
            f"{__version__} reads only up to version {VERSION}; upgrade it"
        )
    require(checksum == _checksum(body), "its checksum is wrong")
    return json.loads(body)


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:32]


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def write_value(x: Any) -> Any:
    """Encodes a node's attr or a call's number so that JSON holds it exactly."""
    if isinstance(x, Format):
        return {"format": list(x)}
    if isinstance(x, tuple):
        return list(map(write_value, x))
    if isinstance(x, complex):
        return {"complex": [write_value(x.real), write_value(x.imag)]}
    if isinstance(x, float) and not math.isfinite(x):
        return {"float": repr(x)}
    if isinstance(x, int) and x.bit_length() > 64:
        return {"int": hex(x)}
    assert x is None or isinstance(x, int | float | str), x
    return x


def read_value(x: Any) -> Any:
    if isinstance(x, list):
        return tuple(map(read_value, x))
    if not isinstance(x, dict):
        return x
    ((tag, content),) = x.items()
    if tag in ("float", "int"):
        return float(content) if tag == "float" else int(content, 16)
    return {"format": Format, "complex": complex}[tag](*read_value(content))


def write_graph(graph: Graph) -> dict[str, Any]:
    """Encodes a graph for JSON. Nodes are numbered in order, after the parameters' leaves."""
    numbers = {leaf: i for i, leaf in enumerate(x for own in graph.leaves for x in own)}
    rows = []
    for x in postorder(graph.roots, set(numbers)):
        attr = x.per_element if x.op == "carried" else x.attr
        row = [x.op, x.dtype.name, [numbers[arg] for arg in x.args]]
        rows.append(row if attr is None else [*row, write_value(attr)])
        numbers[x] = len(numbers)
    return {
        "name": graph.name,
        "max_ulp": level_for(graph.max_ulp) or None,
        "parameters": [
            [x.role, x.dtype.name, *(x[2:] if x.role == "table" else ())] for x in graph.parameters
        ],
        "nodes": rows,
        "results": [[numbers[x], y.name] for x, y in zip(graph.results, graph.dtypes, strict=True)],
        "failures": [[numbers[x.condition], numbers[x.possible], *x[2:]] for x in graph.failures],
        "frames": write_value(graph.frames),
    }


def read_graph(data: dict[str, Any]) -> Graph:
    """Decodes a graph. Raises for anything that `write_graph` could not have returned."""
    parameters = [_read_parameter(*each) for each in data["parameters"]]
    leaves = [each.new_leaves() for each in parameters]
    nodes = dict(enumerate(x for own in leaves for x in own))
    tables = {
        own[0]: x.dtype for x, own in zip(parameters, leaves, strict=True) if x.role == "table"
    }
    for op, name, args, *attr in data["nodes"]:
        x = _read_node(op, BY_NAME[name], tuple([nodes[i] for i in args]), *attr)
        require(_is_valid(x, tables), f"node {len(nodes)} is not a valid `{op}`")
        nodes[len(nodes)] = x
    results, dtypes = zip(*[(nodes[i], BY_NAME[name]) for i, name in data["results"]], strict=True)
    failures = [Failure(nodes[a], nodes[b], *error) for a, b, *error in data["failures"]]
    name, max_ulp = data["name"], data["max_ulp"]
    require(type(name) is str and max_ulp in (None, *LEVELS), "its options are not valid")
    frames = None if data["frames"] is None else Framing(*read_value(data["frames"]))
    graph = Graph(name, parameters, leaves, results, dtypes, failures, max_ulp, frames)
    _verify(graph, tables)
    return graph


def _read_parameter(role: str, name: str, rank: int = 0, is_empty: bool = False) -> Parameter:
    dtype = BY_NAME[name]
    rules = {
        "array": rank == 0,
        "number": rank == 0 and dtype in [passed for _, passed in NUMBER_DTYPES.values()],
        "table": type(rank) is int and 0 < rank <= MOST_AXES and type(is_empty) is bool,
    }
    require(rules[role], f"a parameter is not a valid {role}")
    return Parameter(role, dtype, rank, is_empty)


def _read_node(op: str, dtype: DType, args: tuple[Node, ...], attr: Any = None) -> Node:
    if op == "carried":
        return fresh(op, dtype, *args, per_element=bool(attr))
    return node(op, dtype, args, read_value(attr))


def _is_valid(x: Node, tables: dict[Node, DType]) -> bool:
    """Whether a node is well formed. Only `result` may use a loop, and only `read` a table."""
    operands = x.args[1:] if x.op in ("read", "result") else x.args
    if any(arg.op == "loop" or arg in tables for arg in operands):
        return False
    if x.op == "read" and x.dtype is not {BOOL: UINT8}.get(held := tables[x.args[0]], held.part):
        return False
    if x.op == NO_DERIVATIVE:
        return x.args[0].dtype is x.dtype and x.attr is None
    if x.op == "reduce":
        reducer, term = REDUCERS[x.attr[0]], x.args[0].dtype
        is_term = term in TERM_DTYPES or (
            term.kind == x.dtype.kind == "c" and reducer.combiner == "add"
        )
        return is_term and is_well_formed(x)
    is_structure = not x.args or x.op in ("loop", "result")
    if is_structure or x.op in DATA_MOVES or is_primitive(x.op, x.args[-1].dtype.kind):
        return is_well_formed(x)
    # `_verify` writes out a built-in's body, which refuses the wrong operands.
    return x.op in EVERY_OP and not any(each.dtype.is_narrow for each in (x, *x.args))


def _verify(graph: Graph, tables: dict[Node, DType]) -> None:
    roots = graph.roots
    is_value = all(x.op != "loop" and x not in tables and not x.free for x in roots)
    loops = [x for x in postorder(roots) if x.op == "loop"]
    owners = Counter(leaf for x in loops for leaf, _, _ in slots(x))
    require(is_value and max(owners.values(), default=1) == 1, "its loops do not nest")
    for condition, possible, kind, message in graph.failures:
        is_condition = condition.dtype is possible.dtype is BOOL and possible.is_uniform
        require(is_condition and kind in ERRORS and type(message) is str, "an error is not valid")
    require(_fits_its_frames(graph), "its axes are not valid")
    expand(stripped(roots, DERIVATIVE_MARKS), level_for(graph.max_ulp))


def _fits_its_frames(graph: Graph) -> bool:
    """Whether every axis is one of the call's, and each result varies only within its frame."""
    order = postorder(graph.roots)
    named = [
        x.attr[1] if x.op == "reduce" else x.attr for x in order if x.op in ("reduce", "count")
    ]
    if graph.frames is None:
        return not named
    arrays, results = graph.frames
    axes = range(-max(map(len, arrays), default=0), 0)
    for frame in (*arrays, *results, *named):
        long = [axis for axis in frame if axis is not None]
        if not all(type(x) is int and x in axes for x in long) or long != sorted(set(long)):
            return False
    leaves = [
        own[0] for x, own in zip(graph.parameters, graph.leaves, strict=True) if x.role == "array"
    ]
    given = dict(zip(leaves, map(span, arrays), strict=True))
    every = Span().union(*given.values())

    def leaf_span(x: Node) -> Span:
        if x.op == "position":
            return every if x.attr is None else every & {axes[x.attr]}
        return given.get(x, Span())

    varying = spans_of(graph.results, leaf_span)
    return all(varying[x] <= span(y) for x, y in zip(graph.results, results, strict=True))
