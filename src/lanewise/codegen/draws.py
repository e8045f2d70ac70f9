"""An element's first draws, for which four neighbouring lanes compute one block between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lanewise.codegen.builder import I64, Function, Val
from lanewise.ir.draws import WORDS, block, written_out
from lanewise.ir.node import Node, fresh, postorder

if TYPE_CHECKING:
    from lanewise.codegen.operations import Operations


def half_of_product(f: Function, node: Node, x: Val) -> Val:
    """LLVM would multiply once for each half. The assembler merges two of these into one."""
    text = f'asm "mul.wide.u32 $0, $1, {node.args[1].attr};", "=l,r"'
    wide = f.pack([f.call(text, I64, [lane]) for lane in f.split(x, 1)])
    return f.resize(wide if node.op == "mul" else f.binary("lshr", wide, 32), 32)


def draw(f: Function, operations: Operations, node: Node, seed: Val, position: Val) -> Val:
    key, at = (fresh("variable", x.dtype) for x in node.args[:2])
    alone, lanes = [written_out(key, at, node.args[2], node.attr)], position.type.lanes

    def emit(roots: Sequence[Node], positions: Val) -> list[Val]:
        values = {key: seed, at: positions}
        for x in postorder(roots, values):
            values[x] = operations.apply(x, [values[arg] for arg in x.args])
        return [values[root] for root in roots]

    if position not in operations.runs or lanes % WORDS or seed.type.lanes > 1:
        return emit(alone, position)[0]
    firsts = f.shuffle(position, None, range(0, lanes, WORDS))
    words = f.join(emit(block(key, at, node.args[2], node.attr), firsts))
    order = [lane // WORDS + lane % WORDS * (lanes // WORDS) for lane in range(lanes)]
    shared = f.shuffle(words, None, order)
    if operations.runs[position]:
        return shared
    straddles = f.compare("ne", f.binary("and", f.resize(firsts, 32), WORDS - 1), 0)
    with f.when(operations.masks.any(operations.masks.hold(straddles, 32)), unlikely=True) as test:
        (own,) = emit(alone, position)
    return test.merge(own, shared)
