"""The disk cache: its keys, its size, and entries that cannot be trusted."""

import errno
import os
import signal
import subprocess
import sys
import time

import pytest

from lanewise.runtime import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    path = tmp_path / "cache"
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(path))
    monkeypatch.delenv("LANEWISE_CACHE_BYTES", raising=False)
    return path


def fetch(key="key", content=b"machine code"):
    return cache.fetch([key], lambda: content)


def test_the_second_fetch_reads_the_disk():
    assert fetch() == (b"machine code", False)
    assert fetch(content=b"never built") == (b"machine code", True)
    assert fetch("other", b"other code") == (b"other code", False)


def test_a_key_never_becomes_a_path(folder):
    fetch("../../é\0/name")
    (entry,) = folder.iterdir()
    assert set(entry.stem) <= set("0123456789abcdef")


def test_every_truncation_and_bit_flip_is_a_miss_that_mends_the_entry(folder):
    fetch()
    (entry,) = folder.iterdir()
    good = entry.read_bytes()
    truncated = [good[:n] for n in range(len(good))]
    flipped = [good[:n] + bytes([good[n] ^ 1 << n % 8]) + good[n + 1 :] for n in range(len(good))]
    for damaged in [*truncated, *flipped, good + b"\0"]:
        entry.write_bytes(damaged)
        assert fetch() == (b"machine code", False)
        assert entry.read_bytes() == good


def test_an_entry_under_another_name_is_a_miss(folder):
    fetch("a", b"a")
    (first,) = folder.iterdir()
    fetch("b", b"b")
    (second,) = set(folder.iterdir()) - {first}
    first.replace(second)
    assert fetch("b", b"b") == (b"b", False)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink(path, path)])
def test_something_else_in_an_entrys_place_is_a_miss(folder, make):
    fetch()
    (entry,) = folder.iterdir()
    entry.unlink()
    make(entry)
    assert fetch() == (b"machine code", False)


@pytest.mark.parametrize("mode", [0o777, 0o770, 0o1777])
def test_a_folder_that_others_can_write_is_neither_read_nor_written(folder, mode):
    fetch()
    folder.chmod(mode)
    assert fetch(content=b"built") == (b"built", False)
    fetch("other")
    assert len(list(folder.iterdir())) == 1


def test_an_entry_that_others_can_write_is_not_read(folder):
    fetch()
    next(folder.iterdir()).chmod(0o666)
    assert fetch(content=b"built") == (b"built", False)


def test_another_users_folder_is_not_read(folder, monkeypatch):
    fetch()
    if os.geteuid() == 0:
        os.chown(folder, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert fetch(content=b"built") == (b"built", False)


def test_a_lax_umask_does_not_disable_the_cache():
    before = os.umask(0)
    try:
        assert [fetch()[1], fetch()[1]] == [False, True]
    finally:
        os.umask(before)


def test_a_folder_that_cannot_be_made_costs_only_time(folder, monkeypatch):
    folder.write_text("a file")
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(folder / "below"))
    assert [fetch(), fetch()] == [(b"machine code", False)] * 2


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_refuses_writes_is_still_read(folder, monkeypatch, code):
    def refuse(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    fetch()
    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr(os, "utime", refuse)
    assert fetch() == (b"machine code", True)
    assert fetch("other") == (b"machine code", False)
    assert len(list(folder.iterdir())) == 1


def test_a_failed_build_stores_nothing(folder):
    with pytest.raises(ZeroDivisionError):
        cache.fetch(["key"], lambda: 1 / 0)
    assert not list(folder.iterdir())


def test_the_size_cap_drops_the_least_recently_used_entries_and_no_other_files(folder, monkeypatch):
    cap = 16 * 3 * 4096
    monkeypatch.setenv("LANEWISE_CACHE_BYTES", str(cap))
    fetch("favourite")
    (folder / "a-file-of-the-users").write_bytes(bytes(cap))
    for n in range(200):
        for entry in folder.glob("*.lanewise"):
            os.utime(entry, (0, 0))
        assert fetch("favourite")[1]
        fetch(n, bytes(4000))
    assert cap // 2 < sum(entry.stat().st_size for entry in folder.glob("*.lanewise")) <= cap
    assert (folder / "a-file-of-the-users").exists()


def test_a_cap_of_zero_turns_the_cache_off(monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_BYTES", "0")
    assert [fetch()[1], fetch()[1]] == [False, False]
    monkeypatch.setenv("LANEWISE_CACHE_BYTES", "1GB")
    with pytest.raises(ValueError, match="LANEWISE_CACHE_BYTES"):
        fetch()


def test_the_default_folder(monkeypatch):
    monkeypatch.delenv("LANEWISE_CACHE_DIR")
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.setenv("XDG_CACHE_HOME", "/var/someone")
    assert cache.folder_path() == "/var/someone/lanewise"
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert cache.folder_path() == "/home/someone/.cache/lanewise"


def test_another_compiler_misses(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/emitter.py").write_text("old")
    monkeypatch.setattr(cache, "_compiler_version", lambda: cache.source_fingerprint(str(tmp_path)))
    assert [fetch()[1], fetch()[1]] == [False, True]
    (tmp_path / "inner/emitter.py").write_text("newer")
    assert not fetch()[1]


EIGHT_PROCESSES = """
import os, signal
from lanewise.runtime.cache import fetch

def start(killed):
    if child := os.fork():
        return child
    if killed:
        os.replace = lambda *args, **kwargs: os.kill(os.getpid(), signal.SIGKILL)
    for n in [-1] if killed else list(range(40)) * 2:
        content = str(n).encode() * 20_000
        assert fetch([n], lambda: content)[0] == content
    os._exit(0)

children = [start(killed=n == 3) for n in range(8)]
print(sorted(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children))
"""


def test_eight_processes_share_a_folder_and_one_is_killed_in_mid_write(folder):
    printed = subprocess.check_output([sys.executable, "-c", EIGHT_PROCESSES], text=True)
    assert printed.strip() == str([-signal.SIGKILL.value] + [0] * 7)
    assert all(fetch(n) == (str(n).encode() * 20_000, True) for n in range(40))
    (partial,) = folder.glob("*-partial")
    os.utime(partial, (0, time.time() - 3600))
    assert fetch(-1) == (b"machine code", False)
    assert not partial.exists()
