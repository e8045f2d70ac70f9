"""The disk cache of compiled code. Whatever goes wrong with it costs only time.

An entry is one file, named by the digest of its key, that holds a checksum and then the code.
"""

from __future__ import annotations

import os
import stat
import threading
import time
from _blake2 import blake2b  # hashlib's own, without the 4 ms of loading OpenSSL
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

DEFAULT_SIZE_CAP = 256 << 20

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_DIGEST_BYTES = 20
_ENTRY, _PARTIAL = ".lanewise", ".lanewise-partial"
# Entries are spread over this many shards by name. Each has an equal share of the size cap, so a
# write examines one shard only, and no process has to keep a total.
_SHARDS = "0123456789abcdef"
# What a file takes on disk is a multiple of this.
_BLOCK_BYTES = 4096
# A partial file this old was left by a writer that was killed.
_ABANDONED_SECONDS = 600
# The folders whose sources decide what code a program becomes. The others only decide what the
# program is, and its text is in each key.
_COMPILER_FOLDERS = ("codegen", "devices", "ir", "layout", "runtime")


def fetch(key_parts: Iterable[object], build: Callable[[], bytes]) -> tuple[bytes, bool]:
    """The cached result of `build`, and whether it came from disk.

    The `repr` of the parts must say all that the result depends on, the compiler's version aside.
    """
    size_cap = _size_cap()
    key = _digest(repr((_compiler_version(), *key_parts)).encode())
    with _open_folder() as folder:
        content = _read(folder, key) if folder is not None and size_cap else None
        if content is not None:
            return content, True
        content = build()
        if folder is not None and size_cap:
            with suppress(OSError):
                _write(folder, key, content)
            with suppress(OSError):
                _trim(folder, key.hex()[0], size_cap // len(_SHARDS))
        return content, False


def folder_path() -> str:
    if chosen := os.environ.get("LANEWISE_CACHE_DIR"):
        return os.path.abspath(os.path.expanduser(chosen))
    base = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "lanewise")


def _size_cap() -> int:
    text = os.environ.get("LANEWISE_CACHE_BYTES", "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"LANEWISE_CACHE_BYTES must be a whole number of bytes, not {text!r}")
    return int(text) if text else DEFAULT_SIZE_CAP


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=_DIGEST_BYTES).digest()


@cache
def _compiler_version() -> tuple[object, ...]:
    """Changes with lanewise, with llvmlite (a release of which fixes its LLVM), and with edits."""
    import llvmlite

    from lanewise._version import __version__

    folders = [os.path.join(_PACKAGE, name) for name in _COMPILER_FOLDERS]
    return __version__, llvmlite.__version__, *map(source_fingerprint, folders)


def package_version() -> str:
    """Changes with any of lanewise's source, for another compiler's cache of what it made."""
    return _digest(repr(source_fingerprint(_PACKAGE)).encode()).hex()


def source_fingerprint(folder: str) -> list[tuple[str, int, int]]:
    """The name, size and time of each Python file below a folder, which Python itself goes by."""
    files = [each for inner, _, _ in os.walk(folder) for each in _statuses(inner, _is_python)]
    return sorted((name, status.st_size, status.st_mtime_ns) for name, status in files)


def _is_python(name: str) -> bool:
    return name.endswith(".py")


def _statuses(
    folder: str | int, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if wanted(entry.name):
                with suppress(FileNotFoundError):
                    yield entry.name, entry.stat()


def _is_trusted(descriptor: int) -> bool:
    """Whether only this user, or root, can have written it. An entry is run as machine code."""
    status = os.fstat(descriptor)
    others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return status.st_uid in (os.geteuid(), 0) and not others_may_write


@contextmanager
def _open_folder() -> Iterator[int | None]:
    """The folder's descriptor, if it can be used.

    All access goes through the descriptor, so the folder that was checked is the one in use.
    """
    path = folder_path()
    folder = None
    if os.path.isabs(path):  # it is not when the user has no home
        with suppress(OSError):
            os.makedirs(path, mode=0o700, exist_ok=True)
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield folder if folder is not None and _is_trusted(folder) else None
    finally:
        if folder is not None:
            os.close(folder)


def _opener(folder: int) -> Callable[[str, int], int]:
    careful = os.O_NOFOLLOW | os.O_NONBLOCK
    return lambda name, flags: os.open(name, flags | careful, 0o644, dir_fd=folder)


def _read(folder: int, key: bytes) -> bytes | None:
    with suppress(OSError), open(key.hex() + _ENTRY, "rb", opener=_opener(folder)) as file:
        if _is_trusted(file.fileno()):
            checksum, content = file.read(_DIGEST_BYTES), file.read()
            if content is not None and checksum == _digest(key + content):
                with suppress(OSError):
                    os.utime(file.fileno())  # marks it as recently used
                return content
    return None


def _write(folder: int, key: bytes, content: bytes) -> None:
    partial = f"{key.hex()}-{os.getpid()}-{threading.get_native_id()}{_PARTIAL}"
    try:
        with open(partial, "xb", opener=_opener(folder)) as file:
            file.write(_digest(key + content) + content)
        os.replace(partial, key.hex() + _ENTRY, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(partial, dir_fd=folder)
        raise


def _trim(folder: int, shard: str, room: int) -> None:
    """Removes a shard's abandoned files, and its least recently used entries past `room` bytes."""
    files = _statuses(folder, lambda name: name[0] == shard and name.endswith((_ENTRY, _PARTIAL)))
    for name, status in sorted(files, key=lambda file: file[1].st_mtime_ns, reverse=True):
        if name.endswith(_PARTIAL):
            unwanted = time.time() - status.st_mtime > _ABANDONED_SECONDS
        else:
            room -= status.st_size + -status.st_size % _BLOCK_BYTES
            unwanted = room < 0
        if unwanted:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
