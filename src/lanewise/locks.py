"""The locks of the whole package. No launch runs under them, and none of the user's code.

Tracing a function runs the user's properties and special methods, which may wait for other threads
that call kernels. So tracing holds no lock, and takes these only for its own brief steps.

A fork waits for each lock, so a child never inherits work that another thread had half done.
"""

import importlib
import os
import threading
from types import ModuleType


def _lock() -> threading.RLock:
    lock = threading.RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


# A fork takes them in the reverse of this order. The first two may be taken under the last.
NODES = _lock()
"""For making a node of a graph, of which there must be just one."""
LLVM = _lock()
PLANNING = _lock()
"""For lazy imports, for compiling a variant just once, and for parsing source, which CPython 3.11
does not always survive on two threads."""


def imported(name: str) -> ModuleType:
    """A module of ours that is loaded on first need."""
    with PLANNING:
        return importlib.import_module(name)
