"""From a described GPU kernel to PTX, and on to a function that the driver has loaded."""

from __future__ import annotations

import re
from collections.abc import Hashable

from lanewise.codegen.gpu.argument import USUAL_ARGUMENT_BYTES
from lanewise.codegen.gpu.errata import avoid_errata
from lanewise.codegen.gpu.kernels import GpuKernel
from lanewise.codegen.gpu.thread import ENTRY
from lanewise.codegen.target import gpu_target
from lanewise.devices.device import Counters
from lanewise.runtime import cache, llvm
from lanewise.runtime.cuda import Gpu

# The capabilities that PTX is written for. The driver compiles it for any later GPU as well.
CAPABILITIES = (75, 80, 90)
# Each LLVM writes other PTX, and so meets other faults of NVIDIA's assembler. One is added here
# once the tests and the fuzzer have run on a GPU with it.
TESTED_LLVM = {22: "0.48 to 0.50"}


def check_llvm() -> None:
    version, major = llvm.versions()
    if major not in TESTED_LLVM:
        raise RuntimeError(
            f"llvmlite {version} has LLVM {major}, whose GPU code has not been tested; install "
            f"llvmlite {' or '.join(TESTED_LLVM.values())} from PyPI, or a newer lanewise"
        )


def ptx_capability(capability: int) -> int:
    return max(known for known in CAPABILITIES if known <= capability)


def compile_ptx(kernel: GpuKernel, capability: int) -> str:
    target = gpu_target(ptx_capability(capability))
    version = "+ptx78" if kernel.argument.size <= USUAL_ARGUMENT_BYTES else "+ptx81"
    machine = llvm.Machine(target.triple, f"sm_{target.capability}", version)
    return avoid_errata(llvm.compile_assembly(kernel.text(target), machine))


def renamed(image: bytes, name: str) -> tuple[bytes, str]:
    """PTX whose function has a kernel's name, for profilers to show, and that function's name.

    The disk cache holds it without one, so kernels that compute alike share an entry.
    """
    entry = "_".join(["lanewise", *re.findall("[A-Za-z0-9]+", name)])
    return image.replace(ENTRY.encode(), entry.encode()), entry


class Functions:
    """The kernels that are loaded on one GPU. The driver keeps their code; this keeps handles."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._handles: dict[Hashable, int] = {}

    def handle(self, kernel: GpuKernel, counters: Counters) -> int:
        key = kernel.key, counters.name
        if key not in self._handles:
            image, from_disk = self.image(kernel)
            self._handles[key] = self.gpu.load(
                *renamed(image, counters.name), is_dynamic=kernel.dynamic_bytes > 0
            )
            counters.loaded += from_disk
            counters.compiled += not from_disk
        return self._handles[key]

    def image(self, kernel: GpuKernel) -> tuple[bytes, bool]:
        """What the driver loads, and whether it came from disk."""
        capability = ptx_capability(self.gpu.capability)
        key = "ptx", capability, kernel.key

        def build() -> bytes:
            check_llvm()
            return compile_ptx(kernel, capability).encode()

        return cache.fetch(key, build)
