"""Builds a call's loop for a named machine, links it with our own linker, and runs it there."""

import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lanewise.codegen.cpu import cpu_module
from lanewise.codegen.target import cpu_target
from lanewise.planning.call import Call
from lanewise.planning.results import as_tuple
from lanewise.runtime import _native, llvm
from lanewise.runtime.linker import link
from lanewise.variants.kinds import slots_of
from tests.support.libraries import assert_same_bits
from tools.processors.cases import Case

CROSS_COMPILER = "aarch64-linux-gnu-gcc"
EMULATOR = "qemu-aarch64"


def _is_native(machine: str) -> bool:
    try:
        llvm.choose_machine(_native.INSTRUCTION_SET, machine)
    except ValueError:
        return False
    return True


def obstacle(machine: str) -> str | None:
    """Why a machine's code cannot run here, if it cannot."""
    if _is_native(machine):
        return None if shutil.which("gcc") else "gcc is not installed"
    if machine != "aarch64":
        return f"this processor does not run {machine}"
    if not (shutil.which(CROSS_COMPILER) and shutil.which(EMULATOR)):
        return "needs Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross"
    return None


def linked(call: Call, machine: str) -> tuple[bytes, dict[str, int]]:
    """The image of a call's loop, and its symbols. An input of one element is broadcast."""
    chosen = llvm.MACHINES[machine]
    broadcast = tuple(each.shape == (1,) for each in call.inputs)
    text = cpu_module(call.variant.program(), cpu_target(chosen.triple, chosen.features), broadcast)
    return link(llvm.compile_object(text, chosen))


class Runner:
    """A process on a machine, real or emulated."""

    def __init__(self, machine: str, process: subprocess.Popen) -> None:
        self.machine = machine
        self._process = process

    def compare(self, case: Case) -> None:
        """Raises, with the case's name in a note, unless it gives the bits of an ordinary call."""
        try:
            results = as_tuple(case.kernel(*case.args, **case.kwargs))
            self._send(case.describe(), results)
            replies = [self._process.stdout.read(each.nbytes) for each in results]
            for reply, result in zip(replies, results, strict=True):
                assert_same_bits(np.frombuffer(reply, result.dtype), result)
        except Exception as error:
            error.add_note(f"{case.name} on {self.machine}")
            raise

    def _send(self, call: Call, results: tuple[np.ndarray, ...]) -> None:
        image, offsets = linked(call, self.machine)
        inputs = [each.array for each in call.inputs]
        slots = slots_of(call.numbers)
        code = len(image), offsets["loop"], offsets.get("prologue", -1)
        header = struct.pack("<7q", *code, results[0].size, len(slots), len(inputs), len(results))
        words = np.array([*slots, *(each.nbytes for each in (*inputs, *results))], np.uint64)
        self._process.stdin.write(header + image + b"".join(x.tobytes() for x in (words, *inputs)))
        self._process.stdin.flush()


@contextmanager
def runner(machine: str) -> Iterator[Runner]:
    native = _is_native(machine)
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "runner"), Path(__file__).with_name("runner.c")
        compiler = ["gcc"] if native else [CROSS_COMPILER, "-static"]
        subprocess.run([*compiler, "-O1", source, "-o", program], check=True)
        # The oldest core that has NEON, so that any newer instruction would be refused.
        command = [program] if native else [EMULATOR, "-cpu", "cortex-a53", program]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield Runner(machine, process)
