"""What the emitters need to know about a processor."""

from __future__ import annotations

from typing import Literal

from lanewise.tuples import NamedTuple


class Target(NamedTuple):
    """A processor, as far as it changes the code that is emitted for it."""

    family: Literal["x86", "arm", "gpu"]
    triple: str
    vector_bytes: int
    """The size of a vector register; on the GPU, of the widest load."""
    mask_registers: bool
    """Whether vectors of truth values have registers of their own."""
    capability: int = 0
    """A GPU's compute capability, as in 90."""

    @property
    def is_gpu(self) -> bool:
        return self.family == "gpu"

    @property
    def native_lanes(self) -> int:
        """How many four-byte elements one instruction works on."""
        return 1 if self.is_gpu else self.vector_bytes // 4


def cpu_target(triple: str, features: str) -> Target:
    """The target of an x86-64-v3 or AArch64 host, from LLVM's feature string."""
    if not triple.startswith("x86_64"):
        return Target("arm", triple, 16, False)
    wide = {"+avx512f", "+avx512bw", "+avx512dq", "+avx512vl"} <= set(features.split(","))
    return Target("x86", triple, 64 if wide else 32, wide)


def gpu_target(capability: int) -> Target:
    """The target of an NVIDIA GPU."""
    return Target("gpu", "nvptx64-nvidia-cuda", 16, True, capability)
