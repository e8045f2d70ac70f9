"""The C launcher in native/."""

from collections.abc import Callable, Sequence
from typing import Final

# Plans

class Plan:
    pointer_count: Final[int]
    number_count: Final[int]
    scratch_bytes: Final[int]
    def run(
        self, pointers: Sequence[int], numbers: Sequence[int], stream: int = 0, scratch: int = 0
    ) -> int: ...

def run_many(
    plans: Sequence[Plan],
    pointers: Sequence[Sequence[int]],
    numbers: Sequence[Sequence[int]],
    stream: int = 0,
    /,
) -> tuple[int, int]: ...
def run_prologue(
    address: int, numbers: Sequence[int], number_count: int, uniform_count: int, /
) -> int: ...

# The host processor

INSTRUCTION_SET: Final[str]

class DefaultFloatMode:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

class MachineCode:
    address: Final[int]
    def __init__(self, image: bytes, /) -> None: ...

# NVIDIA GPUs

class GpuPlan(Plan):
    def __init__(
        self,
        driver: tuple[int, int, int, int, int],
        make_error: Callable[[int], Exception],
        launches: tuple[tuple[int, int, int, bytes, bytes], ...],
        pointer_count: int,
        number_count: int,
        uniform_count: int,
        prologue: int,
        owner: object,
        scratch_bytes: int,
        batching: tuple[int, int],
    ) -> None: ...
