"""The CPU's loop over adjacent elements, and the prologue, which always runs on the host.

The launcher brings every other layout to this loop a block at a time, so machine code depends
only on which inputs are broadcast. Their C types are in runtime/native/plan.h.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.codegen.builder import I32, I64, PTR, Function, Module, Val, constant, raw_type
from lanewise.codegen.element import Emitter, emit_elements
from lanewise.codegen.operations import Operations
from lanewise.codegen.target import Target
from lanewise.ir.dtypes import DType
from lanewise.ir.node import postorder
from lanewise.ir.program import Program

_MOST_LANES = 128
# Up to so many nodes on the usual path, a turn works on so many registers' worth of lanes.
# Independent chains hide latency, but they cost registers and compile time.
_REGISTERS_A_TURN = ((64, 4), (400, 2))


def loop_width(program: Program, target: Target) -> int:
    """How many elements one turn of the loop takes."""
    nodes = [x for x in program.usual if x.op != "const"]
    widest = max(x.dtype.itemsize for x in nodes or program.results)
    registers = next((n for size, n in _REGISTERS_A_TURN if len(nodes) <= size), 1)
    if any(x.op == "loop" for x in nodes):
        registers = min(registers, 2)
    return min(_MOST_LANES, registers * target.vector_bytes // widest)


def cpu_module(program: Program, target: Target, broadcast: Sequence[bool]) -> str:
    """Defines `loop`, and `prologue` if the program has one."""
    module = Module(target)
    _loop(module, program, broadcast)
    if program.has_prologue:
        _prologue(module, program)
    return str(module)


def prologue_module(program: Program, target: Target) -> str:
    module = Module(target)
    _prologue(module, program)
    return str(module)


def _prologue(module: Module, program: Program) -> None:
    f = module.function("prologue", [PTR, PTR, PTR], I32)
    numbers, uniforms, watch = f.parameters
    operations = Operations(f)
    leaves = {
        x: operations.from_storage(f.resize(_slot(f, numbers, x.attr), x.dtype.bits), x.dtype)
        for x in postorder(program.prologue)
        if x.op == "number"
    }
    status, *values = Emitter(f, operations, program.prologue, leaves, 1, watch).emit()
    for slot, (value, dtype) in enumerate(zip(values, program.uniforms, strict=True)):
        f.store(f.resize(operations.to_storage(value, dtype), 64), f.offset(uniforms, 8 * slot), 8)
    f.finish(status)


def _slot(f: Function, slots: Val, position: int) -> Val:
    return f.load(I64, f.offset(slots, 8 * position), 8)


def _loop(module: Module, program: Program, broadcast: Sequence[bool]) -> None:
    lanes = loop_width(program, module.target)
    f = module.function("loop", [PTR, I64, PTR, PTR])
    pointers, count, slots, watch = f.parameters
    dtypes = program.inputs + program.outputs
    bases = [f.load(PTR, f.offset(pointers, 8 * i), 8) for i in range(len(dtypes))]
    uniforms = [_slot(f, slots, slot) for slot in range(len(program.uniforms))]
    inputs = [
        _load(f, bases[i], dtype, 1) if program.used[i] and broadcast[i] else None
        for i, dtype in enumerate(program.inputs)
    ]
    entry, turn, done = f.block, f.label(), f.label()
    f.jump(turn)
    f.begin(turn)
    index = f.phi(I64, (constant(I64, 0), entry))

    def place(operand: int) -> Val:
        dtype = dtypes[operand]
        return f.offset(bases[operand], index.value, raw_type(dtype, len(dtype.parts)))

    for i, dtype in enumerate(program.inputs):
        if program.used[i] and not broadcast[i]:
            inputs[i] = _load(f, place(i), dtype, lanes)
    outputs = emit_elements(f, program, inputs, uniforms, lanes, watch)
    for i, parts in enumerate(outputs, len(inputs)):
        order = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
        f.store(f.shuffle(parts[0], parts[1], order) if parts[1:] else parts[0], place(i), 1)
    following = f.binary("add", index.value, lanes)
    index.add(following, f.block)
    f.branch(f.compare("slt", following, count), turn, done)
    f.begin(done)
    f.finish()


def _load(f: Function, pointer: Val, dtype: DType, lanes: int) -> list[Val]:
    """The parts of adjacent elements."""
    count = len(dtype.parts)
    loaded = f.load(raw_type(dtype, lanes * count), pointer, 1)
    if count == 1:
        return [loaded]
    return [f.shuffle(loaded, None, range(part, 2 * lanes, 2)) for part in range(2)]
