"""Lets one GPU stand in for older ones, and for the compilers of other drivers."""

import subprocess
import tempfile
from pathlib import Path

from lanewise.codegen.gpu.kernels import GpuKernel
from lanewise.devices.cuda_code import Functions, compile_ptx
from lanewise.runtime.cuda import Gpu


def compile_with(capability: int | None, ptxas: str | None) -> None:
    """From now on this process writes PTX for `capability`, and has `ptxas` assemble it."""

    def image(functions: Functions, kernel: GpuKernel) -> tuple[bytes, bool]:
        return compile_ptx(kernel, capability or functions.gpu.capability).encode(), False

    if capability or ptxas:
        Functions.image = image
    if ptxas:
        load = Gpu.load
        Gpu.load = lambda gpu, ptx, name, **options: load(
            gpu, assemble(ptx.decode(), ptxas, gpu.capability), name, **options
        )


def assemble(ptx: str, ptxas: str, capability: int) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx)
        subprocess.run([ptxas, f"-arch=sm_{capability}", source, "-o", result], check=True)
        return result.read_bytes()
