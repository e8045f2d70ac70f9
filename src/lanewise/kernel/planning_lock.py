"""The lock under which calls are traced and planned. No launch runs under it.

It keeps two threads from compiling one variant twice, and from parsing source at once, which
CPython 3.11 does not always survive. A fork waits for it, so a child never inherits a lazy import
or a compilation that another thread had half done.
"""

import gc
import os
import threading

# A fork takes its locks in the reverse of the order they were registered in. LLVM's is taken under
# this one, so it must be registered first.
import lanewise.runtime.llvm  # noqa: F401

_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class _Planning:
    """Holds the lock, and pauses the cycle collector.

    Compiling makes many objects and few cycles, and looking for those takes a tenth of its time.
    """

    def __init__(self) -> None:
        self._was_collecting: list[bool] = []

    def __enter__(self) -> None:
        _lock.acquire()
        self._was_collecting.append(gc.isenabled())
        gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self._was_collecting.pop():
            gc.enable()
        _lock.release()


PLANNING = _Planning()
