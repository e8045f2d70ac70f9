"""How many threads a CPU call may use."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from lanewise.runtime import _native


def set_num_threads(n: int) -> None:
    """Sets the most threads that one CPU call uses, its caller's included, for the whole process.

    Results do not depend on it. Small calls use one thread whatever it is.
    """
    try:
        count = operator.index(n)
    except TypeError:
        raise TypeError(f"the number of threads must be an int, not {type(n).__name__}") from None
    if not 1 <= count <= _native.MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {_native.MAX_THREADS}, not {n}")
    _native.set_thread_limit(count)


def get_num_threads() -> int:
    """The most threads that one CPU call uses.

    Until it is set, this is LANEWISE_NUM_THREADS, else OMP_NUM_THREADS, else the number of CPUs
    that the process's affinity and cgroup allow.
    """
    if not _native.get_thread_limit():
        default = min(requested_threads(os.environ) or available_cpus(), _native.MAX_THREADS)
        _native.set_thread_limit(_native.get_thread_limit() or default)
    return _native.get_thread_limit()


def requested_threads(environment: Mapping[str, str]) -> int | None:
    """OpenMP's variable may list a count for each level of nesting, and is not ours to refuse."""
    if own := environment.get("LANEWISE_NUM_THREADS", "").strip():
        if not own.isdecimal() or int(own) < 1:
            raise ValueError(f"LANEWISE_NUM_THREADS must be a whole number above 0, not {own!r}")
        return int(own)
    outermost = environment.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) or None if outermost.isdecimal() else None


def available_cpus() -> int:
    return min([len(os.sched_getaffinity(0)), *cgroup_limits("/proc/self")])


def cgroup_limits(process: str) -> Iterator[int]:
    """The CPU quotas, rounded up, of the groups that hold the process with this /proc folder."""
    for folder in _cgroup_folders(process):
        words = _read(f"{folder}/cpu.max").split() or [
            _read(f"{folder}/cpu.cfs_{name}_us").strip() for name in ("quota", "period")
        ]
        # No quota reads as "max" in version 2, and as -1 in version 1.
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            quota, period = map(int, words)
            yield -(-quota // period)


def _cgroup_folders(process: str) -> Iterator[str]:
    """The process's own group and those above it, in each hierarchy that can limit CPU time."""
    groups = {}
    for line in _read(f"{process}/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = group
    for kind, root, mount_point in _cpu_mounts(process):
        if kind in groups:
            # A container may see its own group mounted as the root of the hierarchy.
            below = os.path.relpath(groups[kind] or "/", root).split("/")
            for depth in range(1 if below[0] in (".", "..") else len(below) + 1):
                yield os.path.join(mount_point, *below[:depth])


def _cpu_mounts(process: str) -> Iterator[tuple[str, str, str]]:
    for line in _read(f"{process}/mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, _, options = filesystem.partition(" ")
        if kind == "cgroup2" or (kind == "cgroup" and "cpu" in options.split(" ")[-1].split(",")):
            root, mount_point = mount.split(" ")[3:5]
            yield kind, root, mount_point


def _read(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""
