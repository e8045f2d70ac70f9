"""Emits what a program does to its elements. Every device's loops and grids are built on this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from lanewise.codegen.builder import (
    I32,
    I64,
    PTR,
    Function,
    Phi,
    Type,
    Val,
    structure,
    undefined,
)
from lanewise.codegen.casts import register_type
from lanewise.codegen.operations import Operations, literal
from lanewise.codegen.outlining import Arm, outline
from lanewise.codegen.scopes import Placement, Scope
from lanewise.ir.dtypes import BOOL
from lanewise.ir.node import Node, postorder, slots
from lanewise.ir.program import Program

Stored = Val | Sequence[Val]


def emit_elements(
    function: Function,
    program: Program,
    inputs: Sequence[Stored | None],
    uniforms: Sequence[Val],
    lanes: int,
    watch: Val | None = None,
) -> list[tuple[Val, ...]]:
    """The parts of each output, from the parts of each input that is used.

    All are integers of the stored size. An input may have one lane, and is then worked on once. A
    uniform may be its whole 8-byte slot. Loops count down the `watch`, if there is one.
    """
    operations = Operations(function)
    roots = outline(program.results)
    leaves = {}
    for x in postorder(roots):
        if x.op == "input":
            stored = inputs[x.attr[0]]
            assert stored is not None
            raw = stored if isinstance(stored, Val) else stored[x.attr[1]]
            leaves[x] = operations.from_storage(raw, x.dtype)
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
        self._f = function
        self._operations = operations
        self._masks = operations.masks
        self._roots = roots
        self._lanes = lanes
        self._watch = watch
        self._values = dict(leaves)
        self._order = postorder(roots, leaves)
        self._placement = Placement(self._order, roots)
        self._uses_left = Counter([*roots, *(arg for x in self._order for arg in x.args)])
        self._defined: list[Node] = []
        self._results: dict[Node, dict[int, Node]] = {}
        for x in self._order:
            if x.op == "const":
                self._values[x] = literal(x)
            elif x.op == "result":
                self._results.setdefault(x.args[0], {})[x.attr] = x
        self._wide = self._find_wide()

    def emit(self) -> list[Val]:
        self._block(self._placement.root, self._roots)
        return [self._values[root] for root in self._roots]

    def _find_wide(self) -> set[Node]:
        """The nodes whose lanes may differ. Others, such as most loop counters, stay scalar."""
        wide = {x for x, value in self._values.items() if value.type.lanes > 1}
        loops = [x for x in self._order if x.op == "loop"]
        sources = {leaf: rest for x in loops for leaf, *rest in slots(x)}
        for x in loops:
            sources |= {r: [x.args[0], x.args[i]] for i, r in self._results[x].items()}
        count = -1
        while loops and count != len(wide):
            count = len(wide)
            for x in self._order:
                if not wide.isdisjoint(sources.get(x, x.args)):
                    wide.add(x)
        return wide

    def _block(self, scope: Scope, wanted: Sequence[Node]) -> None:
        """Emits the nodes of a scope that the wanted ones need."""
        for x in postorder(wanted, self._values):
            if x in self._values or x.op == "carried" or self._placement.scope(x) is not scope:
                continue
            if x.op == "loop":
                self._loop(x)
            elif x.op == "outlined":
                self._outlined(x)
            else:
                if x.op == "select":
                    self._arm(x, True)
                    self._arm(x, False)
                self._define(x, self._operations.apply(x, [self._values[arg] for arg in x.args]))
            self._uses_left.subtract(x.args)

    def _define(self, x: Node, value: Val) -> None:
        self._values[x] = value
        self._defined.append(x)

    def _arm(self, select: Node, side: bool) -> None:
        """Emits a costly arm behind a test. Where it is skipped no lane looks at its values."""
        condition, wanted = select.args[0], select.args[1 if side else 2]
        scope = self._placement.inner(select, (condition, side))
        if scope is None or wanted in self._values:
            return
        mask, start = self._values[condition], len(self._defined)
        with self._f.when(self._masks.any(mask if side else self._operations.invert(mask))) as test:
            self._block(scope, [wanted])
            self._defined[start:] = [x for x in self._defined[start:] if self._uses_left[x]]
            live = {x: self._mergeable(x, self._values[x]) for x in self._defined[start:]}
        self._values |= {x: test.merge(value) for x, value in live.items()}

    def _mergeable(self, x: Node, value: Val) -> Val:
        masks = self._masks
        return masks.fit(value, masks.merged(value.type)) if x.dtype is BOOL else value

    def _type(self, x: Node, lanes: int) -> Type:
        """How a node's value goes round a loop, or to and from a rare arm."""
        masks = self._masks
        return masks.merged(masks.type(lanes)) if x.dtype is BOOL else register_type(x.dtype, lanes)

    def _fitted(self, x: Node, type: Type) -> Val:
        value = self._values[x]
        return self._masks.fit(value, type) if x.dtype is BOOL else self._f.splat(value, type.lanes)

    def _loop(self, loop: Node) -> None:
        """Turns while any lane is active. A lane that has finished keeps its results."""
        f, results = self._f, self._results[loop]
        leaves, first, following = zip(*slots(loop), strict=True)
        # A scalar that lanes read at different turns needs a vector beside it, to keep theirs.
        held = [(i, self._lanes if leaf in self._wide else 1) for i, leaf in enumerate(leaves)]
        final = {i: (i, self._lanes if x in self._wide else 1) for i, x in results.items()}
        held += [key for key in final.values() if key not in held]
        starts = [self._fitted(first[i], self._type(leaves[i], lanes)) for i, lanes in held]
        entry, head, body, done = f.block, f.label(), f.label(), f.label()
        f.jump(head)
        f.begin(head)
        phis = {key: f.phi(x.type, (x, entry)) for key, x in zip(held, starts, strict=True)}
        self._values |= {leaf: phi.value for leaf, phi in zip(leaves, phis.values(), strict=False)}
        active = self._values[leaves[0]]
        f.branch(self._masks.any(active), body, done)
        f.begin(body)
        scope = self._placement.inner(loop, loop)
        assert scope
        self._block(scope, following)
        updates: list[tuple[Phi, Val]] = []
        for key, phi in phis.items():
            x = following[key[0]]
            value = self._fitted(x, phi.value.type)
            if key[0] == 0:
                value = f.binary("and", value, active)
            elif active.type.lanes > 1 and key in final.values():
                value = self._operations.select(active, value, phi.value, x.dtype)
            updates.append((phi, self._mergeable(x, value)))
        self._count_turn(done)
        for phi, value in updates:
            phi.add(value, f.block)
        f.jump(head)
        f.begin(done)
        for i, x in results.items():
            self._define(x, phis[final[i]].value)

    def _count_turn(self, done: str) -> None:
        """Now and then asks the launcher whether to stop, so that Ctrl-C ends any loop."""
        f, watch = self._f, self._watch
        if watch is None:
            return
        budget = f.binary("sub", f.load(I64, watch, 8), 1)
        f.store(budget, watch, 8)
        with f.when(f.compare("sle", budget, 0), unlikely=True):
            stop = f.call(f.load(PTR, f.offset(watch, 8), 8).ref, I32, [watch])
            onward = f.label()
            f.branch(f.compare("ne", stop, 0), done, onward)
            f.begin(onward)

    def _outlined(self, call: Node) -> None:
        """If any lane needs a rare arm, calls it on one register's worth of lanes at a time."""
        f, arm, results = self._f, call.attr, self._results[call]
        count = len(arm.results)
        lanes = max(self._values[arg].type.lanes for arg in call.args)
        widest = max(x.dtype.itemsize for x in postorder(arm.results, arm.parameters) or call.args)
        step = 1 if f.target.is_gpu else min(lanes, f.target.vector_bytes // max(widest, 4))
        usual = [self._fitted(x, self._type(x, lanes)) for x in call.args[1 : 1 + count]]
        condition, passed = call.args[0], (call.args[0], *call.args[1 + count :])
        name, returns = self._arm_function(arm, step)
        with f.when(self._masks.any(self._values[condition]), unlikely=True) as test:
            pieces = [f.split(self._fitted(x, self._type(x, lanes)), step) for x in passed]
            returned = [f.call(f"@{name}", returns, args) for args in zip(*pieces, strict=True)]
            chosen = {}
            for i, x in results.items():
                type = self._type(x, step)
                rare = f.join([f.emit(type, f"extractvalue {r}, {i}") for r in returned])
                either = self._operations.select(self._values[condition], rare, usual[i], x.dtype)
                chosen[i] = self._mergeable(x, either)
        for i, x in results.items():
            self._define(x, test.merge(chosen[i], usual[i]))

    def _arm_function(self, arm: Arm, lanes: int) -> tuple[str, Type]:
        """The function of a rare arm: it takes a mask, and does nothing if no lane is set."""
        types = [self._type(x, lanes) for x in arm.results]
        mask = self._masks.merged(self._masks.type(lanes))
        parameters = [mask, *(self._type(x, lanes) for x in arm.parameters)]
        f = Function(self._f.module, parameters, structure(types))
        f.attributes.append("noinline")
        operations = Operations(f)
        leaves = dict(zip(arm.parameters, f.parameters[1:], strict=True))
        with f.when(operations.masks.any(f.parameters[0])) as test:
            inner = Emitter(f, operations, arm.results, leaves, lanes)
            inner.emit()
            values = [inner._fitted(*pair) for pair in zip(arm.results, types, strict=True)]
        merged = [test.merge(value) for value in values]
        returned = undefined(f.returns)
        for i, value in enumerate(merged):
            returned = f.emit(f.returns, f"insertvalue {returned}, {value}, {i}")
        f.finish(returned)
        return f.module.private(f), f.returns
