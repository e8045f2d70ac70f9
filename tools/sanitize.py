"""Runs the C launcher's tests under AddressSanitizer and UBSan. It needs only gcc.

The launcher is built into a temporary copy of the package, so the installed one is left alone.
Arguments, if there are any, go to pytest in place of the usual selection.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
FLAGS = ["-std=gnu11", "-Og", "-g1", "-ffp-contract=off", "-fvisibility=hidden", "-fPIC"]

TESTS = [
    "tests/runtime/test_walk.py",
    "tests/runtime/test_reduction.py",
    "tests/runtime/test_rows.py",
    "tests/runtime/test_pool.py",
    "tests/runtime/test_caller.py",
    "tests/arrays/test_numpy_arrays.py",
    "tests/planning/test_replay.py",
    "tests/kernel/test_refusals.py",
    "tests/planning/test_aliasing.py",
    "tests/planning/test_foreach.py",
    "tests/devices/test_cuda_plans.py",
    "tests/planning/test_bounds.py",
    "tests/planning/test_replay_limits.py",
]
# The first limits the address space, which leaves no room for the sanitizer's own. The others
# are long, and repeat what shorter tests do.
LEFT_OUT = ["refuses_threads", "2_to_the_32_terms", "memory_is_flat"]


def build(folder: Path) -> None:
    """Puts the package in `folder`, with a sanitized launcher."""
    package = folder / "lanewise"
    shutil.copytree(ROOT / "src/lanewise", package, ignore=shutil.ignore_patterns("*.so"))
    include = f"-I{sysconfig.get_path('include')}"

    def compile_one(source: Path) -> Path:
        target = source.with_suffix(".o")
        subprocess.run(
            ["gcc", *FLAGS, *SANITIZERS, include, "-c", source, "-o", target], check=True
        )
        return target

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = list(pool.map(compile_one, sorted(package.glob("runtime/native/**/*.c"))))
    module = package / f"runtime/_native{sysconfig.get_config_var('EXT_SUFFIX')}"
    link = ["gcc", "-shared", *SANITIZERS, *objects, "-lpthread", "-ldl", "-o", module]
    subprocess.run(link, check=True)


def _library(name: str) -> str:
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


def environment(folder: Path) -> dict[str, str]:
    """AddressSanitizer writes into `folder`, in the tests' own child processes too."""
    log = f"log_path={folder / 'report'}"
    return {
        **os.environ,
        "PYTHONPATH": str(folder),
        # Python's own allocator would hide small blocks from the sanitizer.
        "PYTHONMALLOC": "malloc",
        # The sanitizer looks for C++'s throw when it starts, and PyTorch throws.
        "LD_PRELOAD": f"{_library('libasan.so')} {_library('libstdc++.so.6')}",
        # Python leaves memory behind at exit, so leaks have a test of their own.
        "ASAN_OPTIONS": f"{log}:detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2"
        ":quarantine_size_mb=32",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }


def _findings(folder: Path) -> list[str]:
    """The reports, less the mere warnings about tests that ask for too much memory."""
    texts = [path.read_text() for path in sorted(folder.glob("report.*"))]
    return [text for text in texts if "ERROR" in text]


def main(arguments: list[str]) -> int:
    selection = arguments or [
        *TESTS,
        "-n",
        "auto",
        "-m",
        "not gpu",
        "-k",
        f"not ({' or '.join(LEFT_OUT)})",
    ]
    with tempfile.TemporaryDirectory(prefix="lanewise-sanitize-") as name:
        folder = Path(name)
        build(folder)
        options = {"cwd": ROOT, "env": environment(folder)}
        where = "from lanewise.runtime import _native; print(_native.__file__)"
        loaded = subprocess.check_output([sys.executable, "-c", where], text=True, **options)
        if not loaded.startswith(name):
            raise SystemExit(f"Python loads {loaded.strip()}, not the sanitized launcher")
        # UBSan reports on standard error and ends the process, so pytest must not hold that back.
        pytest = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-p", "no:cacheprovider"]
        status = subprocess.run([*pytest, *selection], check=False, **options).returncode
        findings = _findings(folder)
    failed = bool(status or findings)
    print(*findings, f"under the sanitizers: {'FAILED' if failed else 'clean'}", sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
