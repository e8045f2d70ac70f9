"""Runs tasks, side by side if asked, so that one that fails or crashes costs only itself."""

from __future__ import annotations

import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar

Task = TypeVar("Task")


class Failure(NamedTuple):
    reason: str


OUT_OF_TIME = Failure("not finished within the time limit")


def _attempt(perform: Callable[[Task], Any], task: Task) -> Any:
    try:
        return perform(task)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")


def _serve(perform: Callable[[Task], Any], pipe: Connection) -> None:
    while True:
        pipe.send(_attempt(perform, pipe.recv()))


class _Worker:
    def __init__(self, perform: Callable[[Task], Any]) -> None:
        context = multiprocessing.get_context("spawn")  # A forked process cannot use CUDA.
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(perform, far_end), daemon=True)
        self.process.start()
        far_end.close()

    def outcome(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            return Failure(f"the process ended with status {self.process.exitcode}")

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_here(perform: Callable[[Task], Any], tasks: Sequence[Task]) -> Iterator[tuple[Task, Any]]:
    """Each task with what `perform` returned for it, or with a `Failure`."""
    return ((task, _attempt(perform, task)) for task in tasks)


def run_apart(
    perform: Callable[[Task], Any], tasks: Sequence[Task], jobs: int, seconds: float | None
) -> Iterator[tuple[Task, Any]]:
    """`run_here` in other processes, in order of completion.

    A process is replaced after a failure, which may have left its CUDA context unusable.
    """
    deadline = None if seconds is None else time.monotonic() + seconds
    waiting = deque(tasks)
    idle: list[_Worker] = []
    busy: dict[Any, tuple[_Worker, Task]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                worker, task = idle.pop() if idle else _Worker(perform), waiting.popleft()
                busy[worker.pipe] = worker, task
                worker.pipe.send(task)
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                break
            for pipe in wait(list(busy), left):
                worker, task = busy.pop(pipe)
                outcome = worker.outcome()
                if isinstance(outcome, Failure):
                    worker.stop()
                else:
                    idle.append(worker)
                yield task, outcome
    finally:
        for worker in [*idle, *(worker for worker, _ in busy.values())]:
            worker.stop()
    for task in [*(task for _, task in busy.values()), *waiting]:
        yield task, OUT_OF_TIME
