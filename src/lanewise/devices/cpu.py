"""The CPU as a device: it chooses a walk for a layout, and finds or builds the loop for it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from lanewise.codegen.cpu import cpu_module, loop_width, prologue_module
from lanewise.codegen.target import Target, cpu_target
from lanewise.devices.device import Counters
from lanewise.ir.reductions import accumulator, is_ordered
from lanewise.locks import imported
from lanewise.runtime import _native, llvm
from lanewise.runtime.cache import fetch
from lanewise.runtime.threads import get_num_threads
from lanewise.tuples import NamedTuple

if TYPE_CHECKING:
    from lanewise.codegen.cpu_rows import RowsKind
    from lanewise.devices.cpu_rows import RowBlocks
    from lanewise.ir.dtypes import DType
    from lanewise.ir.program import Program
    from lanewise.layout.iteration import Layout

    _Kind = str | RowsKind | None
    """Selects a program's code: a letter for each input, a `RowsKind`, or None for its prologue."""
    _Folds = tuple[int, int, bool, tuple[int, ...]]

# Loops kept ready in memory. A plan holds on to its own, so eviction never frees code in use.
MAX_LOOPS = 2048

_ROUTES = {
    "u": "unused, or a table",
    "d": "adjacent, used where it lies",
    "b": "one value for each run",
    "s": "not adjacent along a run, so it goes through a buffer",
    "c": "a position that counts along a run",
    "+": "reduced from a buffer",
}


def _rows() -> Any:
    """Imports `cpu_rows` when it is first needed, so that other programs start sooner."""
    return imported("lanewise.devices.cpu_rows")


class _Traits(NamedTuple):
    """What the C planner needs to know about a program, with a byte for each operand."""

    itemsizes: bytes
    part_sizes: bytes
    total_sizes: bytes
    width: int
    finish_width: int
    instructions: float
    number_count: int
    uniform_count: int
    position_count: int


class _Code(NamedTuple):
    owner: _native.MachineCode
    loops: tuple[int, ...]
    prologue: int


class CpuDevice:
    """The CPU. Code depends only on the program, and on which inputs are constant along a run."""

    def __init__(self) -> None:
        self._machine = llvm.host()
        self._target = cpu_target(self._machine.triple, self._machine.features)
        self._loops: OrderedDict[tuple[str, _Kind], _Code] = OrderedDict()
        self._folds: dict[tuple[str, DType], llvm.Loaded] = {}
        get_num_threads()  # settles the default, which the launcher reads

    def plan(
        self,
        program: Program,
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
        *,
        batched: bool = False,
    ) -> _native.Plan:
        plan = _native.CpuPlan(layout, _traits(program, self._target))
        return self._bound(plan, self._code(program, _loop_kind(plan, layout), counters), program)

    def plan_reduction(
        self,
        program: Program,
        finish: Program,
        combiners: tuple[str | None, ...],
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
        *,
        batched: bool = False,
    ) -> _native.Plan:
        if blocks := _rows().choose_reducing_blocks(program, combiners, layout, self._target):
            return self._plan_blocks(blocks, program, finish, combiners, counters)
        plan = _native.CpuPlan(layout, _traits(program, self._target, finish, combiners))
        code = self._code(program, _loop_kind(plan, layout), counters)
        return self._bound(plan, code, program, finish, combiners)

    def plan_rows(
        self,
        program: Program,
        finish: Program | None,
        combiners: tuple[str | None, ...],
        layout: Layout,
        pointers: Sequence[int],
        counters: Counters,
    ) -> _native.Plan | None:
        blocks: RowBlocks | None = _rows().choose_blocks(program, combiners, layout, self._target)
        return blocks and self._plan_blocks(blocks, program, finish, combiners, counters)

    def _plan_blocks(
        self,
        blocks: RowBlocks,
        program: Program,
        finish: Program | None,
        combiners: tuple[str | None, ...],
        counters: Counters,
    ) -> _native.Plan:
        code = self._code(program, blocks.kind, counters)
        traits = _traits(program, self._target, finish, combiners)
        rows = _rows().describe_blocks(blocks, self._target, code.loops, self._combiner)
        plan = _native.CpuPlan(blocks.layout, traits._replace(width=blocks.width(False)), rows)
        return self._bound(plan, code, program, finish, combiners)

    def explain(
        self, program: Program, layout: Layout, pointers: Sequence[int], assembly: bool
    ) -> str:
        traits = _traits(program, self._target)
        plan = _native.CpuPlan(layout, traits)
        lines = [
            f"loop: CPU ({self._machine.cpu}), {traits.width} elements a step",
            f"  {_describe_walk(plan, layout)}",
            *(f"  {line}" for line in _describe_routes(plan, layout)),
        ]
        if assembly:
            text = self._module(program, _loop_kind(plan, layout))
            lines += ["", llvm.compile_assembly(text, self._machine)]
        return "\n".join(lines)

    def check(self, program: Program, numbers: Sequence[int]) -> int:
        address, _owner = self.prologue(program)
        return _native.run_prologue(address, numbers, program.number_count, len(program.uniforms))

    def prologue(self, program: Program) -> tuple[int, object]:
        """The address of the prologue, or 0 if there is none, and the object that keeps it."""
        if not program.has_prologue:
            return 0, None
        code = self._code(program, None, Counters())
        return code.prologue, code.owner

    def _combiner(self, name: str, term: DType) -> tuple[_Folds, ...]:
        """The `Combiner` of runtime/native/cpu/fold.h. Its code is never freed."""
        dtypes = term, accumulator(name, term)
        for dtype in dtypes:
            if (name, dtype) not in self._folds:
                self._folds[name, dtype] = self._load_folds(name, dtype)
        vector, ordered = self._target.vector_bytes, is_ordered(name, term)
        return tuple(
            (x.itemsize, vector // x.itemsize, ordered, self._folds[name, x].addresses)
            for x in dtypes
        )

    def _load_folds(self, name: str, dtype: DType) -> llvm.Loaded:
        from lanewise.codegen.cpu_folds import FOLDS, folds_module

        elf, _ = fetch(
            ("folds", name, dtype.name, self._machine),
            lambda: llvm.compile_object(folds_module(name, dtype, self._target), self._machine),
        )
        return llvm.load_object(elf, FOLDS)

    def _bound(
        self,
        plan: _native.CpuPlan,
        code: _Code,
        program: Program,
        finish: Program | None = None,
        combiners: tuple[str | None, ...] = (),
    ) -> _native.Plan:
        if finish is None:
            plan.bind(code.owner, code.loops[0], code.prologue)
            return plan
        last = self._code(finish, "d" * len(finish.inputs), Counters())
        reduced = zip(combiners, program.outputs, strict=True)
        folds = tuple([self._combiner(each, dtype) for each, dtype in reduced if each])
        plan.bind((code.owner, last.owner), code.loops[0], code.prologue, last.loops[0], folds)
        return plan

    def _code(self, program: Program, kind: _Kind, counters: Counters) -> _Code:
        key = program.key, kind
        if key not in self._loops:
            self._loops[key] = self._load(program, kind, counters)
        self._loops.move_to_end(key)
        while len(self._loops) > MAX_LOOPS:
            self._loops.popitem(last=False)
        return self._loops[key]

    def _load(self, program: Program, kind: _Kind, counters: Counters) -> _Code:
        elf, from_disk = fetch(
            (program.key, kind, self._machine),
            lambda: llvm.compile_object(self._module(program, kind), self._machine),
        )
        if isinstance(kind, tuple):
            loops = [f"stage{i}" for i in range(len(kind.widths))]
        else:
            loops = ["loop"] * (kind is not None)
        addresses, owner = llvm.load_object(elf, loops + ["prologue"] * program.has_prologue)
        counters.loaded += from_disk
        counters.compiled += not from_disk
        return _Code(owner, addresses[: len(loops)], addresses[-1] if program.has_prologue else 0)

    def _module(self, program: Program, kind: _Kind) -> str:
        if kind is None:
            return prologue_module(program, self._target)
        if isinstance(kind, tuple):
            return str(
                imported("lanewise.codegen.cpu_rows").rows_module(program, kind, self._target)
            )
        return cpu_module(program, self._target, *([route == x for route in kind] for x in "bc"))


cpu_device = cache(CpuDevice)


def _loop_kind(plan: _native.CpuPlan, layout: Layout) -> str:
    """A letter for each input: "b" if it is broadcast, "c" if it is a position, otherwise "d"."""
    return plan.routes[: layout.input_count].replace("s", "d").replace("u", "d")


@lru_cache(maxsize=256)
def _traits(
    program: Program,
    target: Target,
    finish: Program | None = None,
    combiners: tuple[str | None, ...] = (),
) -> _Traits:
    dtypes = program.inputs + program.outputs
    used = program.used + (True,) * len(program.outputs)
    totals = iter(finish.inputs if finish else ())
    return _Traits(
        bytes(dtype.itemsize for dtype in dtypes),
        bytes(dtype.part.itemsize * is_used for dtype, is_used in zip(dtypes, used, strict=True)),
        bytes(next(totals).itemsize if each else 0 for each in combiners).rjust(len(dtypes), b"\0"),
        loop_width(program, target),
        loop_width(finish, target) if finish else 1,
        _instructions(program),
        program.number_count,
        len(program.uniforms),
        len(program.axes),
    )


def _instructions(program: Program) -> float:
    """The cost of an element, where 1 is an instruction on a lane of four bytes."""
    dtypes = program.inputs[: program.positions.start] + program.outputs
    lane_bytes = max(dtype.computed.part.itemsize for dtype in dtypes)
    return program.cost * lane_bytes / 4


def _describe_walk(plan: _native.CpuPlan, layout: Layout) -> str:
    block = " x ".join(map(str, reversed(plan.tile)))
    if plan.tiled:
        return f"tiles of {block}, because an operand is transposed"
    if plan.run_axes > 1:
        return f"blocks of {block}, with {plan.run_axes} axes in each run, because rows are short"
    if len(layout.shape) > 1:
        return f"blocks of {block}, with a run for each row, because rows are long"
    return f"blocks of {block} along one axis"


def _describe_routes(plan: _native.CpuPlan, layout: Layout) -> list[str]:
    names = [f"input {i}" for i in range(layout.input_count)]
    names += [f"output {i}" for i in range(len(layout.strides) - layout.input_count)]
    swapped = {**_ROUTES, "s": "in the other byte order, so it goes through a buffer"}
    return [
        f"{name}: {(swapped if is_swapped else _ROUTES)[route]}"
        for name, route, is_swapped in zip(names, plan.routes, layout.swapped, strict=True)
    ]
