"""Runs trials in other processes, so that one which aborts or hangs is a result like any other."""

import multiprocessing
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

Trial = Callable[[int], None]


def _serve(connection: Connection, prepare: Callable[[], None] | None) -> None:
    if prepare:
        prepare()
    while True:
        trial, seed = connection.recv()
        try:
            trial(seed)
        except Exception:
            connection.send(traceback.format_exc())
        else:
            connection.send(None)


class Worker:
    """A process that is replaced after each failure, which may have ruined its CUDA context."""

    def __init__(self, prepare: Callable[[], None] | None = None, patience: float = 120) -> None:
        self._prepare = prepare
        self._patience = patience
        self._process = None

    def run(self, trial: Trial, seed: int) -> str | None:
        """What went wrong, if anything."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._connection, theirs = context.Pipe()
            self._process = context.Process(
                target=_serve, args=(theirs, self._prepare), daemon=True
            )
            self._process.start()
            theirs.close()
        self._connection.send((trial, seed))
        try:
            answered = self._connection.poll(self._patience)
            failure = self._connection.recv() if answered else f"no end in {self._patience} s"
        except (EOFError, ConnectionError):
            self._process.join()
            failure = f"the process ended with status {self._process.exitcode}"
        if failure:
            self.close()
        return failure

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None
