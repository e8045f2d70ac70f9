"""How long the first call takes."""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import lanewise
from lanewise.ops.catalogue import OPS


def _seconds(*arguments, warm=False, tries=7):
    def run(folder):
        caches = {"LANEWISE_CACHE_DIR": folder, "CUPY_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}
        command = [sys.executable, "-m", "benchmarks.first_call", *arguments]
        return float(subprocess.check_output(command, env=os.environ | caches))

    times = []
    for _ in range(tries):
        with tempfile.TemporaryDirectory() as folder:
            times.append([run(folder) for _ in range(1 + warm)][-1])
    return min(times)


def _row(case, seconds, **peers):
    return {"case": case, "seconds": {"lanewise": seconds, **peers}}


def _slowest_builtin():
    calls = [
        ("builtin", name, dtype, str(len(op.operands.split())))
        for name, op in OPS.items()
        for kind, dtype in (("f", "float32"), ("f", "float64"), ("c", "complex128"))
        if op.bound and kind in op.bodies
    ]
    slowest = sorted(calls, key=lambda call: _seconds(*call, tries=1))[-5:]
    seconds, (_, name, dtype, _) = max((_seconds(*call), call) for call in slowest)
    return _row(f"the slowest built-in, as the first kernel (`{name}`, {dtype})", seconds)


def jobs(device):
    # An ordinary install compiles the package's bytecode; an editable one may not have.
    compileall.compile_dir(Path(lanewise.__file__).parent, quiet=1)
    further = "tanh-GELU, after another kernel"
    if device == "cuda":
        return [
            lambda: _row(
                further,
                _seconds("further", "cupy", tries=1),
                CuPy=_seconds("further_in_cupy", tries=1),
            )
        ]
    return [
        lambda: _row("`import lanewise` and tanh-GELU, empty cache", _seconds("from_import")),
        lambda: _row("the same, from the disk cache", _seconds("from_import", warm=True)),
        lambda: _row(further, _seconds("further", "numpy")),
        _slowest_builtin,
    ]
