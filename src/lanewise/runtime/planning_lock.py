"""The lock under which calls are traced and planned. No launch runs under it.

It keeps two threads from compiling one variant twice, and from parsing source at once, which
CPython 3.11 does not always survive. A fork waits for it, so a child never inherits a lazy import
or a compilation that another thread had half done.
"""

import os
import threading

# A fork takes its locks in the reverse of the order they were registered in. LLVM's is taken under
# this one, so it must be registered first.
import lanewise.runtime.llvm  # noqa: F401

PLANNING = threading.RLock()
os.register_at_fork(
    before=PLANNING.acquire, after_in_parent=PLANNING.release, after_in_child=PLANNING.release
)
