"""Emits what a program does to its elements. Every device's loops and grids are built on this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from lanewise.codegen.builder import (
    Function,
    Type,
    Val,
    structure,
    undefined,
)
from lanewise.codegen.casts import register_type
from lanewise.codegen.lanes import conditions_last, varying
from lanewise.codegen.operations import Operations, literal
from lanewise.codegen.outlining import Arm, outline
from lanewise.codegen.scopes import Placement, Scope
from lanewise.ir.dtypes import BOOL
from lanewise.ir.loops import carry_products
from lanewise.ir.node import Node, node, postorder
from lanewise.ir.program import Program
from lanewise.ir.simplify import const, negate
from lanewise.locks import imported

Stored = Val | Sequence[Val]


def emit_elements(
    function: Function,
    program: Program,
    inputs: Sequence[Stored | None],
    uniforms: Sequence[Val],
    lanes: int,
    watch: Val | None = None,
    runs: Mapping[int, bool] | None = None,
) -> list[tuple[Val, ...]]:
    """The parts of each output, from the parts of each input that is used.

    All are integers of the stored size. An input may have one lane, and is then worked on once. A
    uniform may be its whole 8-byte slot. Loops count down the `watch`, if there is one. The
    inputs in `runs` are positions that count up by one, as for `Operations.runs`.
    """
    operations = Operations(function)
    on_gpu = function.target.is_gpu
    # A CPU has too few registers to carry more round a loop.
    roots = outline(carry_products(program.results) if on_gpu else program.results, retest=on_gpu)
    leaves = {}
    for x in postorder(roots):
        if x.op == "input":
            stored = inputs[x.attr[0]]
            assert stored is not None
            raw = stored if isinstance(stored, Val) else stored[x.attr[1]]
            leaves[x] = operations.from_storage(raw, x.dtype)
            if runs and (operand := x.attr[0] % len(inputs)) in runs:
                operations.runs[leaves[x]] = runs[operand]
        elif x.op == "address":
            leaves[x] = uniforms[len(program.uniforms) + program.tables.index(x.attr)]
        elif x.op == "uniform":
            raw = function.resize(uniforms[x.attr], x.dtype.bits)
            leaves[x] = operations.from_storage(raw, x.dtype)
    values = Emitter(function, operations, roots, leaves, lanes, watch).emit()
    flat = (
        function.splat(operations.to_storage(value, x.dtype), lanes)
        for x, value in zip(roots, values, strict=True)
    )
    return [tuple(next(flat) for _ in dtype.parts) for dtype in program.outputs]


class Emitter:
    """Emits one graph into a function, given the values of its leaves."""

    def __init__(
        self,
        function: Function,
        operations: Operations,
        roots: Sequence[Node],
        leaves: Mapping[Node, Val],
        lanes: int,
        watch: Val | None = None,
    ) -> None:
        self.function = self._f = function
        self.operations = operations
        self._masks = operations.masks
        self._roots = roots
        self.lanes = lanes
        self.watch = watch
        self.values = dict(leaves)
        self.order = postorder(roots, leaves)
        self.placement = Placement(self.order, roots)
        self._uses_left = Counter([*roots, *(arg for x in self.order for arg in x.args)])
        self._defined: list[Node] = []
        self.results: dict[Node, dict[int, Node]] = {}
        for x in self.order:
            if x.op == "const":
                self.values[x] = literal(x)
            elif x.op == "result":
                self.results.setdefault(x.args[0], {})[x.attr] = x
        self.wide = varying(self.order, (x for x, at in leaves.items() if at.type.lanes > 1))

    def emit(self) -> list[Val]:
        self.block(self.placement.root, self._roots)
        return [self.values[root] for root in self._roots]

    def block(self, scope: Scope, wanted: Sequence[Node]) -> None:
        """Emits the nodes of a scope that the wanted ones need."""
        for x in postorder(wanted, self.values, conditions_last if self._f.target.is_gpu else None):
            if x in self.values or x.op == "carried" or self.placement.scope(x) is not scope:
                continue
            if x.op == "loop":
                imported("lanewise.codegen.loops").Loop(self, x).emit()
            elif x.op == "outlined":
                self._outlined(x)
            else:
                if x.op == "select":
                    self._arm(x, True)
                    self._arm(x, False)
                self.define(x, self.operations.apply(x, [self.values[arg] for arg in x.args]))
            self._uses_left.subtract(x.args)

    def define(self, x: Node, value: Val) -> None:
        self.values[x] = value
        self._defined.append(x)

    def _arm(self, select: Node, side: bool) -> None:
        """Emits a costly arm behind a test. Where it is skipped no lane looks at its values."""
        condition, wanted = select.args[0], select.args[1 if side else 2]
        scope = self.placement.inner(select, (condition, side))
        if scope is None or wanted in self.values:
            return
        mask, start = self.values[condition], len(self._defined)
        with self._f.when(self._masks.any(mask if side else self.operations.invert(mask))) as test:
            self.block(scope, [wanted])
            self._defined[start:] = [x for x in self._defined[start:] if self._uses_left[x]]
            live = {x: self.mergeable(x, self.values[x]) for x in self._defined[start:]}
        self.values |= {x: test.merge(value) for x, value in live.items()}

    def mergeable(self, x: Node, value: Val) -> Val:
        masks = self._masks
        return masks.fit(value, masks.merged(value.type)) if x.dtype is BOOL else value

    def _type(self, x: Node, lanes: int) -> Type:
        """How a node's value goes round a loop, or to and from a rare arm."""
        masks = self._masks
        return masks.merged(masks.type(lanes)) if x.dtype is BOOL else register_type(x.dtype, lanes)

    def fitted(self, x: Node, lanes: int) -> Val:
        """A node's value, in that type."""
        value, type = self.values[x], self._type(x, lanes)
        return self._masks.fit(value, type) if x.dtype is BOOL else self._f.splat(value, lanes)

    def _outlined(self, call: Node) -> None:
        """Takes the usual values, unless some lane needs the rare arm."""
        f, arm, results = self._f, call.attr, self.results[call]
        lanes = max(self.values[arg].type.lanes for arg in call.args)
        usual = [self.fitted(x, lanes) for x in call.args[1 : 1 + len(arm.selects)]]
        with f.when(self._masks.any(self.values[call.args[0]]), unlikely=True) as test:
            passed = zip(arm.parameters, call.args[1 + len(arm.selects) :], strict=True)
            given = {x: self.fitted(arg, lanes) for x, arg in passed}
            take = self._zero_or_call if arm.vanishes else self._call
            chosen = take(call, given, lanes)
        for i, x in results.items():
            self.define(x, test.merge(chosen[i], usual[i]))

    def _zero_or_call(self, call: Node, given: dict[Node, Val], lanes: int) -> dict[int, Val]:
        """Makes no call if all the rare lanes give 0."""
        (select,) = call.attr.selects
        is_rare, _, usual = select.args
        roots = [
            node("select", select.dtype, (is_rare, const(0, select.dtype), usual)),
            node("bitwise_and", BOOL, (is_rare, negate(call.attr.vanishes))),
        ]
        inner = Emitter(self._f, self.operations, roots, given, lanes)
        _, is_left = inner.emit()
        zeroed = inner.fitted(roots[0], lanes)
        with self._f.when(self._masks.any(is_left), unlikely=True) as test:
            chosen = self._call(call, given | {usual: zeroed}, lanes)
        return {0: test.merge(chosen[0], zeroed)}

    def _call(self, call: Node, given: dict[Node, Val], lanes: int) -> dict[int, Val]:
        """Calls a rare arm on one register's worth of lanes at a time."""
        f, arm = self._f, call.attr
        widest = max(x.dtype.itemsize for x in postorder(arm.selects, arm.parameters))
        step = 1 if f.target.is_gpu else min(lanes, f.target.vector_bytes // max(widest, 4))
        name, returns = self._arm_function(arm, step)
        pieces = [f.split(given[x], step) for x in arm.parameters]
        returned = [f.call(f"@{name}", returns, args) for args in zip(*pieces, strict=True)]
        return {
            i: f.join([f.emit(self._type(x, step), f"extractvalue {r}, {i}") for r in returned])
            for i, x in self.results[call].items()
        }

    def _arm_function(self, arm: Arm, lanes: int) -> tuple[str, Type]:
        """A rare arm's function. It returns each select's value, at once if no lane is rare."""
        types = [self._type(x, lanes) for x in arm.selects]
        f = Function(
            self._f.module, [self._type(x, lanes) for x in arm.parameters], structure(types)
        )
        f.attributes.append("noinline")
        operations = Operations(f)
        leaves = dict(zip(arm.parameters, f.parameters, strict=True))

        def values(position: int) -> list[Val]:
            roots = [x.args[position] for x in arm.selects]
            inner = Emitter(f, operations, roots, leaves, lanes)
            inner.emit()
            return [inner.fitted(x, lanes) for x in roots]

        (mask,) = Emitter(f, operations, arm.selects[0].args[:1], leaves, lanes).emit()
        usual = values(2)
        with f.when(operations.masks.any(mask)) as test:
            chosen = values(1)
            for i, x in enumerate(arm.selects if lanes > 1 else ()):
                either = operations.select(mask, chosen[i], usual[i], x.dtype)
                chosen[i] = operations.masks.fit(either, types[i]) if x.dtype is BOOL else either
        returned = undefined(f.returns)
        for i, value in enumerate([test.merge(*pair) for pair in zip(chosen, usual, strict=True)]):
            returned = f.emit(f.returns, f"insertvalue {returned}, {value}, {i}")
        f.finish(returned)
        return f.module.private(f), f.returns
