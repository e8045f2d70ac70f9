"""The C launcher in native/."""

from collections.abc import Callable, Sequence
from typing import Any, Final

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
    scratch: Sequence[int] = ...,
    /,
) -> tuple[int, int]: ...
def run_prologue(
    address: int, numbers: Sequence[int], number_count: int, uniform_count: int, /
) -> int: ...

class CpuPlan(Plan):
    routes: Final[str]
    tile: Final[tuple[int, ...]]
    run_axes: Final[int]
    tiled: Final[bool]
    slices: Final[int]
    workspace_bytes: Final[int]
    def __init__(
        self,
        layout: tuple[
            tuple[int, ...], tuple[tuple[int, ...], ...], tuple[int, ...], int, tuple[bool, ...]
        ],
        traits: tuple[bytes, bytes, bytes, int, int, float, int, int, int],
        rows: tuple[object, ...] = ...,
        /,
    ) -> None: ...
    def bind(
        self,
        owner: object,
        loop: int,
        prologue: int,
        finish: int = 0,
        combiners: tuple[tuple[tuple[int, int, bool, tuple[int, ...]], ...], ...] = (),
        /,
    ) -> None: ...

# The thread pool

MAX_THREADS: Final[int]

def get_thread_limit() -> int: ...
def set_thread_limit(limit: int, /) -> None: ...
def work_alone(alone: bool, /) -> bool: ...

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
        driver: tuple[int, ...],
        make_error: Callable[[int], Exception],
        launches: tuple[tuple[int, int, int, int, bytes, bytes, tuple[int, int]], ...],
        pointer_count: int,
        number_count: int,
        uniform_count: int,
        prologue: int,
        owner: object,
        scratch_bytes: int,
    ) -> None: ...

# The fast path

CONSTANT_TYPES: Final[set[type]]

class EmptyPlan(Plan):
    def __init__(
        self, check: Callable[[Sequence[int]], int] | None, pointer_count: int, number_count: int, /
    ) -> None: ...

class Replay:
    def __init__(
        self,
        plan: Plan,
        input_sources: tuple[int, ...],
        number_sources: tuple[tuple[int, int], ...],
        allocators: tuple[Callable[[], object] | None, ...],
        job: object,
        name: str,
        selection: object,
        watches: tuple[tuple[object, int, object, object, object], ...],
        returns_tuple: bool,
        scratch_allocator: Callable[..., object] | None,
        stream_getter: Callable[[], int] | None,
        presenter: Callable[[object], object] | None,
        parts: tuple[tuple[int, int], ...],
        /,
    ) -> None: ...

class Replayer:
    def __init__(self, static_positions: int, static_names: frozenset[str], /) -> None: ...
    def _replay(self, values: tuple[Any, ...], out: Any, ran: list[Any] | None, /) -> Any: ...
    def _replay_each(self, values: tuple[Any, ...], out: Any, ran: list[Any] | None, /) -> Any: ...
    def _replay_reduction(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], options: tuple[Any, ...], /
    ) -> Any: ...

def call_natively(subclass: type[Replayer], /) -> None: ...
def make_detour(
    job: Replayer,
    places: tuple[tuple[int, object, object, type, tuple[int, ...] | None], ...],
    sizes: tuple[int, ...],
    assembler: Callable[[Any], object] | None,
    /,
) -> Replay: ...
def teach_library(name: str, /, *access: object) -> None: ...
def set_recorders(by_name: dict[str, Callable[..., Any]], /) -> None: ...
def set_missing(missing: object, /) -> None: ...

# Memos

class MemoPlan(Plan):
    def __new__(cls, inner: Plan, address: int, /) -> MemoPlan: ...

# Passes

class SequencePlan(Plan):
    def __new__(
        cls,
        steps: tuple[tuple[Plan, tuple[int, ...]], ...],
        pointer_count: int,
        temporary_bytes: int,
        /,
    ) -> SequencePlan: ...

# XLA

def xla_handler(for_cuda: bool, /) -> object: ...
def add_xla_plan(
    key: str, device: int, plan: Plan, array_count: int, uniform_count: int, sizes: bytes, /
) -> None: ...
def compute_uniforms(prologue: int, slots: bytes, uniform_count: int, /) -> tuple[int, bytes]: ...
