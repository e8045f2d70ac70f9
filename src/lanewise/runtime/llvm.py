"""Turns LLVM text into machine code or PTX. LLVM itself is loaded only when something compiles."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from lanewise.locks import LLVM
from lanewise.runtime import _native
from lanewise.runtime.linker import link
from lanewise.tuples import NamedTuple
from lanewise.versions import require

_Result = TypeVar("_Result")


class Machine(NamedTuple):
    """What LLVM compiles for. `features` reads as "+avx2,+fma"."""

    triple: str
    cpu: str
    features: str


class Loaded(NamedTuple):
    """Functions in executable memory, which is freed with the last reference to `code`."""

    addresses: tuple[int, ...]
    code: _native.MachineCode


_X86 = "x86_64-unknown-linux-gnu"
_V3_FEATURES = "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+popcnt"
_V4_FEATURES = _V3_FEATURES + ",+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"

MACHINES = {
    "x86-64-v3": Machine(_X86, "x86-64-v3", _V3_FEATURES),
    "x86-64-v4": Machine(_X86, "x86-64-v4", _V4_FEATURES),
    "aarch64": Machine("aarch64-unknown-linux-gnu", "generic", "+neon,+fp-armv8"),
}

# The machines whose code each processor can run, best first.
_RUNNABLE = {
    "x86-64-v3": ("x86-64-v3",),
    "x86-64-v4": ("x86-64-v4", "x86-64-v3"),
    "aarch64": ("aarch64",),
}

_OPTIMISATION_LEVEL = 2
# Beyond about 10,000 instructions, the time that LLVM takes to optimise CPU code grows much faster
# than the code does. So a longer text is compiled as it stands, to slower code with the same bits.
MAX_OPTIMISED_CHARACTERS = 1 << 20


@cache
def host() -> Machine:
    """The machine that CPU kernels are built for: the best one, unless LANEWISE_CPU names one."""
    return choose_machine(_native.INSTRUCTION_SET, os.environ.get("LANEWISE_CPU"))


def choose_machine(instruction_set: str, wanted: str | None) -> Machine:
    runnable = _RUNNABLE.get(instruction_set)
    if runnable is None:
        raise RuntimeError(
            "lanewise needs an x86-64-v3 processor (AVX2 with FMA), and this one is older"
        )
    if wanted and wanted not in runnable:
        raise ValueError(
            f"LANEWISE_CPU is {wanted!r}, but this processor runs {' or '.join(runnable)}"
        )
    return MACHINES[wanted or runnable[0]]


def versions() -> tuple[str, int]:
    """The version of llvmlite, and the major version of the LLVM in it."""
    import llvmlite

    with LLVM:
        return llvmlite.__version__, _binding().llvm_version_info[0]


def compile_object(text: str, machine: Machine) -> bytes:
    """A position-independent ELF object."""
    return _compile(text, machine, lambda target, module: bytes(target.emit_object(module)))


def compile_assembly(text: str, machine: Machine) -> str:
    """x86 or Arm assembly, or PTX."""
    return _compile(text, machine, lambda target, module: str(target.emit_assembly(module)))


def load_object(elf: bytes, names: Sequence[str]) -> Loaded:
    """Makes an object for the host callable. It may not refer to anything outside itself."""
    image, offsets = link(elf)
    for name in names:
        if name not in offsets:
            raise RuntimeError(f"the generated code does not define {name!r}")
    code = _native.MachineCode(image)
    return Loaded(tuple(code.address + offsets[name] for name in names), code)


def _compile(text: str, machine: Machine, emit: Callable[[Any, Any], _Result]) -> _Result:
    is_huge = len(text) > MAX_OPTIMISED_CHARACTERS and not machine.triple.startswith("nvptx")
    # A context never frees its types and constants, so each compilation gets its own.
    with LLVM, _native.DefaultFloatMode():
        llvm = _binding()
        target = _target_machine(machine, 0 if is_huge else _OPTIMISATION_LEVEL)
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple = machine.triple
            module.data_layout = str(target.target_data)
            module.verify()
            return emit(target, module)


@cache
def _binding() -> Any:
    import llvmlite

    require(llvmlite)
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm


@cache
def _target_machine(machine: Machine, level: int) -> Any:
    target = _binding().Target.from_triple(machine.triple)
    return target.create_target_machine(
        machine.cpu, machine.features, opt=level, reloc="pic", codemodel="small"
    )
