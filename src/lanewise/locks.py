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


# A fork takes the locks in the reverse of this order. A thread that holds PLANNING may take either
# of the others.
NODES = _lock()
"""Held while a node is interned, so that equal nodes are one object."""
LLVM = _lock()
PLANNING = _lock()
"""Held for lazy imports, while a variant is compiled, and while source is parsed.

CPython 3.11 can crash when two threads parse at once.
"""


def imported(name: str) -> ModuleType:
    """Imports one of our modules that is loaded only when it is first needed."""
    with PLANNING:
        return importlib.import_module(name)
