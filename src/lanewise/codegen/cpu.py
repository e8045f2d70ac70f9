"""The CPU's loop over adjacent elements, and the prologue, which always runs on the host.

The launcher brings every other layout to this loop a block at a time, so machine code depends
only on which inputs are broadcast. Their C types are in runtime/native/plan.h.
"""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.codegen.builder import I32, I64, PTR, VOID, Function, Module, Val, constant, raw_type
from lanewise.codegen.element import Emitter, emit_elements
from lanewise.codegen.lookups import addresses
from lanewise.codegen.operations import Operations
from lanewise.codegen.target import Target
from lanewise.ir.dtypes import INT64, DType
from lanewise.ir.node import postorder
from lanewise.ir.program import Program

_MOST_LANES = 128
# Up to so many nodes on the usual path, a turn works on so many registers' worth of lanes.
# Independent chains hide latency, but they cost registers and compile time.
_REGISTERS_A_TURN = ((200, 4), (800, 2))
# With a loop, or this many values loaded for each element, four registers' worth would spill.
_MANY_LOADS = 4
# The processor's own prefetching cannot follow this many outputs, as a large backward pass has.
# Such a loop takes whole cache lines, and asks for each operand's this many bytes ahead.
_MANY_OUTPUTS = 16
_PREFETCH_DISTANCE = 256


def loop_width(program: Program, target: Target, unloaded: int = 0) -> int:
    """How many elements one turn of the loop takes, if this many of its inputs need no loads."""
    nodes = [x for x in program.usual if x.op != "const"]
    # Positions and counts of draws are int64, but little of the work is on them.
    counted = [x for x in nodes if not (program.axes and x.dtype is INT64)]
    widest = max(x.dtype.itemsize for x in counted or program.results)
    registers = next((n for size, n in _REGISTERS_A_TURN if len(nodes) <= size), 1)
    loads = sum(x.op == "input" for x in nodes) - unloaded
    if any(x.op == "loop" for x in nodes) or loads >= _MANY_LOADS:
        registers = min(registers, 2)
    # A block of random words is one long chain, and may have fewer registers than the rest.
    if any(x.op == "draw" for x in nodes) or (program.has_draws and widest == 8):
        registers *= 2
    if len(program.outputs) >= _MANY_OUTPUTS:
        registers = max(registers, 64 // target.vector_bytes)
    return min(_MOST_LANES, registers * target.vector_bytes // widest)


def cpu_module(
    program: Program, target: Target, broadcast: Sequence[bool], counting: Sequence[bool] = ()
) -> str:
    """Defines `loop`, and `prologue` if the program has one.

    A position that is broadcast, or is `counting` up by one, is worked out from its pointer.
    """
    module = Module(target)
    _loop(module, program, broadcast, [i for i, flag in enumerate(counting) if flag])
    if program.has_prologue:
        add_prologue(module, program)
    return str(module)


def prologue_module(program: Program, target: Target) -> str:
    module = Module(target)
    add_prologue(module, program)
    return str(module)


def add_prologue(module: Module, program: Program) -> None:
    f = module.function("prologue", [PTR, PTR, PTR], I32)
    numbers, uniforms, watch = f.parameters
    operations = Operations(f)
    leaves = {
        x: operations.from_storage(f.resize(slot_at(f, numbers, x.attr), x.dtype.bits), x.dtype)
        for x in postorder(program.prologue)
        if x.op == "number"
    }
    status, *values = Emitter(f, operations, program.prologue, leaves, 1, watch).emit()
    for slot, (value, dtype) in enumerate(zip(values, program.uniforms, strict=True)):
        f.store(f.resize(operations.to_storage(value, dtype), 64), f.offset(uniforms, 8 * slot), 8)
    f.finish(status)


def slot_at(f: Function, slots: Val, position: int) -> Val:
    return f.load(I64, f.offset(slots, 8 * position), 8)


def _loop(
    module: Module, program: Program, broadcast: Sequence[bool], counting: Sequence[int]
) -> None:
    lanes = loop_width(program, module.target)
    f = module.function("loop", [PTR, I64, PTR, PTR])
    pointers, count, slots, watch = f.parameters
    dtypes = program.inputs + program.outputs
    bases = [f.load(PTR, f.offset(pointers, 8 * i), 8) for i in range(len(dtypes))]
    uniforms = [slot_at(f, slots, slot) for slot in range(len(program.uniforms))]
    uniforms += addresses(f, program, bases)
    inputs: list[list[Val] | None] = [None] * len(program.inputs)
    for i, dtype in enumerate(program.inputs):
        if program.used[i] and broadcast[i]:
            is_position = i in program.positions
            base = bases[i]
            inputs[i] = [position_at(f, base)] if is_position else load_parts(f, base, dtype, [0])
    moving = [d for i, d in enumerate(program.inputs) if program.used[i] and not broadcast[i]]
    order = _lane_order({*moving, *program.outputs}, lanes, module.target)
    entry, turn, done = f.block, f.label(), f.label()
    f.jump(turn)
    f.begin(turn)
    index = f.phi(I64, (constant(I64, 0), entry))

    def place(operand: int) -> Val:
        dtype = dtypes[operand]
        pointer = f.offset(bases[operand], index.value, raw_type(dtype, len(dtype.parts)))
        if len(program.outputs) >= _MANY_OUTPUTS:
            read_as_data = (constant(I32, option) for option in (0, 3, 1))
            f.intrinsic("prefetch.p0", VOID, f.offset(pointer, _PREFETCH_DISTANCE), *read_as_data)
        return pointer

    for i, dtype in enumerate(program.inputs):
        if i in counting:
            steps = f.pack([constant(I64, lane) for lane in order])
            # Spare lanes hold the first element, and a loop need not end at another's position.
            if program.has_loops:
                left = f.splat(f.binary("sub", count, index.value), lanes)
                steps = f.select(f.compare("slt", steps, left), steps, 0)
            inputs[i] = [f.binary("add", f.splat(position_at(f, place(i)), lanes), steps)]
        elif program.used[i] and not broadcast[i]:
            inputs[i] = load_parts(f, place(i), dtype, order)
    outputs = emit_elements(
        f, program, inputs, uniforms, lanes, watch, dict.fromkeys(counting, False)
    )
    for i, parts in enumerate(outputs, len(inputs)):
        store_parts(f, place(i), parts, order)
    following = f.binary("add", index.value, lanes)
    index.add(following, f.block)
    f.branch(f.compare("slt", following, count), turn, done)
    f.begin(done)
    f.finish()


def position_at(f: Function, pointer: Val) -> Val:
    """The position that an address stands for, as `position_at` in runtime/native/cpu/walk.h."""
    return f.binary("sub", f.binary("lshr", f.convert("ptrtoint", pointer, I64), 3), 1)


def _lane_order(dtypes: set[DType], lanes: int, target: Target) -> list[int]:
    """The element that each lane holds.

    AVX2 parts complex numbers cheaply only within each half of a register, which swaps the middle
    two of every four groups of elements. If all operands are alike, they can stay swapped.
    """
    dtype, *others = dtypes
    group = 16 // dtype.itemsize
    if others or dtype.kind != "c" or target.vector_bytes != 32 or lanes < 4 * group:
        return list(range(lanes))
    starts = (run + i * group for run in range(0, lanes, 4 * group) for i in (0, 2, 1, 3))
    return [start + i for start in starts for i in range(group)]


def load_parts(f: Function, pointer: Val, dtype: DType, order: Sequence[int]) -> list[Val]:
    """The parts of adjacent elements."""
    loaded = f.load(raw_type(dtype, len(order) * len(dtype.parts)), pointer, 1)
    if dtype.kind != "c":
        return [loaded]
    return [f.shuffle(loaded, None, [2 * i + part for i in order]) for part in range(2)]


def store_parts(f: Function, pointer: Val, parts: Sequence[Val], order: Sequence[int]) -> None:
    lanes = len(order)
    woven = [order.index(i) + part * lanes for i in range(lanes) for part in range(2)]
    f.store(f.shuffle(parts[0], parts[1], woven) if parts[1:] else parts[0], pointer, 1)
