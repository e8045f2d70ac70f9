"""Emits a loop, which repeats while any lane is active. A finished lane keeps its results."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from lanewise.codegen.builder import I32, I64, PTR, Function, Val
from lanewise.codegen.operations import literal
from lanewise.ir.evaluate import to_bits
from lanewise.ir.loops import implied
from lanewise.ir.node import TRUE, Node, slots
from lanewise.tuples import NamedTuple

if TYPE_CHECKING:
    from lanewise.codegen.element import Emitter

# More constants than this would take registers from a GPU loop's own values.
_MOST_HELD_CONSTANTS = 12


class _Register(NamedTuple):
    """What goes round the loop for the carried value at some position."""

    position: int
    lanes: int
    is_copy: bool = False


class Loop:
    def __init__(self, emitter: Emitter, loop: Node) -> None:
        self._emitter = emitter
        self._f = emitter.function
        self._results = emitter.results[loop]
        self._leaves, self._first, self._following = zip(*slots(loop), strict=True)
        self._known = implied(self._following[0])
        body = emitter.placement.inner(loop, loop)
        assert body
        self._body = body
        self._in_step = self._leaves[0] not in emitter.wide
        """Whether all lanes leave together, so that no mask is needed."""
        self._state = [self._register(i, leaf) for i, leaf in enumerate(self._leaves)]
        # An integer runs on in a finished lane, so that it need not wait for the condition, and its
        # result is a copy. A float is stopped, or it might reach subnormals, which can be slow.
        self._final = {
            i: self._register(i, x, x.dtype.is_integer and not self._in_step)
            for i, x in self._results.items()
        }

    def _register(self, position: int, x: Node, is_copy: bool = False) -> _Register:
        return _Register(position, self._emitter.lanes if x in self._emitter.wide else 1, is_copy)

    def emit(self) -> None:
        emitter, f, mask = self._emitter, self._f, self._state[0]
        values, masks = emitter.values, emitter.operations.masks
        starts = {
            x: emitter.fitted(self._first[x.position], x.lanes)
            for x in dict.fromkeys([*self._state, *self._final.values()])
        }
        constants = self._hold_constants() if f.target.is_gpu and emitter.lanes == 1 else []
        body, done, entry = f.label(), f.label(), f.block
        f.branch(masks.any(values[self._first[0]] if self._in_step else starts[mask]), body, done)
        f.begin(body)
        phis = {x: f.phi(start.type, (start, entry)) for x, start in starts.items()}
        values |= {leaf: phis[x].value for leaf, x in zip(self._leaves, self._state, strict=True)}
        if self._in_step:
            values[self._leaves[0]] = literal(TRUE)
        stops = _count_iteration(f, emitter.watch, done) if emitter.watch else []
        emitter.block(self._body, self._following)
        values |= {x: literal(x) for x in constants}
        onward = {x: self._onward(x, phi.value) for x, phi in phis.items()}
        ends = {
            i: emitter.fitted(self._following[i], x.lanes) if self._in_step else onward[x]
            for i, x in self._final.items()
        }
        again, last = (
            masks.any(values[self._following[0]] if self._in_step else onward[mask]),
            f.block,
        )
        for x, phi in phis.items():
            phi.add(onward[x], last)
        f.branch(again, body, done)
        f.begin(done)
        for i, result in self._results.items():
            early = [(starts[self._final[i]], block) for block in (entry, *stops)]
            emitter.define(result, f.phi(ends[i].type, (ends[i], last), *early).value)

    def _onward(self, register: _Register, old: Val) -> Val:
        """A register's value in the next iteration."""
        emitter, x = self._emitter, self._following[register.position]
        if self._in_step or (register.position and register not in self._final.values()):
            return emitter.fitted(self._if_repeating(x), register.lanes)
        new, active = emitter.fitted(x, register.lanes), emitter.values[self._leaves[0]]
        if register.position == 0:
            return self._f.binary("and", new, active)
        return emitter.mergeable(x, emitter.operations.select(active, new, old, x.dtype))

    def _if_repeating(self, x: Node) -> Node:
        """A value less the selects, such as a `break` makes, that matter only if the loop ends."""
        placement = self._emitter.placement
        while x.op == "select" and x.args[0] in self._known and placement.scope(x) is self._body:
            side = self._known[x.args[0]]
            if placement.inner(x, (x.args[0], side)):
                break
            x = x.args[1 if side else 2]
        return x

    def _hold_constants(self) -> list[Node]:
        """Puts in registers, and returns, constants that a GPU would load at each iteration.

        An instruction has room for the upper 32 bits of one constant.
        """
        emitter, f, wanted = self._emitter, self._f, dict[Node, None]()
        for x in emitter.order:
            is_arithmetic = x.dtype.kind == "f" and x.op in ("add", "sub", "mul", "fma")
            if is_arithmetic and emitter.placement.scope(x) is self._body:
                known = [arg for arg in x.args if arg.op == "const"]
                long = [c for c in known if c.dtype.bits > 32 and to_bits(c.attr, c.dtype) % 2**32]
                wanted |= dict.fromkeys(long or known[:-1])
        held = list(islice(wanted, _MOST_HELD_CONSTANTS))
        # These masks have no bit in common. The assembler does not know that, so it cannot fold.
        sides = (f.intrinsic(f"nvvm.read.ptx.sreg.lanemask.{side}", I32) for side in ("lt", "ge"))
        zero = f.binary("and", *sides)
        for x in held:
            hidden = zero if x.dtype.bits == 32 else f.bitcast(f.splat(zero, 2), I64)
            bits = f.binary("xor", hidden, to_bits(x.attr, x.dtype))
            emitter.values[x] = f.bitcast(bits, literal(x).type)
        return held


def _count_iteration(f: Function, watch: Val, done: str) -> list[str]:
    """Now and then asks the launcher whether to stop, so that Ctrl-C ends any loop.

    Returns the blocks that may jump to `done`.
    """
    budget = f.binary("sub", f.load(I64, watch, 8), 1)
    f.store(budget, watch, 8)
    with f.when(f.compare("sle", budget, 0), unlikely=True):
        stop = f.call(f.load(PTR, f.offset(watch, 8), 8).ref, I32, [watch])
        asking, onward = f.block, f.label()
        f.branch(f.compare("ne", stop, 0), done, onward)
        f.begin(onward)
    return [asking]
