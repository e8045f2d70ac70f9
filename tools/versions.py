"""Installs lanewise beside the oldest and the newest libraries, and runs a slice of the tests.

It needs micromamba, because conda-forge has each Python, and PyTorch without CUDA's gigabytes.
All else comes from PyPI. Each environment takes about 3 GB, and is deleted after its tests.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from lanewise.versions import OLDEST

ROOT = Path(__file__).resolve().parent.parent
FROM_PYPI = [name for name in OLDEST if name not in ("torch", "cupy")]
TEST_TOOLS = "cloudpickle gmpy2 hypothesis mpmath pytest pytest-timeout python-flint scipy tqdm"

PYTHON_TESTS = [
    "tests/test_package.py",
    "tests/test_versions.py",
    "tests/frontend",
    "tests/kernel/test_call.py",
    "tests/kernel/test_pickling.py",
    "tests/kernel/test_released_pickles.py",
    "tests/kernel/test_sum_and_mean.py",
    "tests/runtime/test_caller.py",
    "tests/planning/test_replay.py",
    "tests/planning/test_foreach.py",
]
LLVM_TESTS = [
    "tests/api/test_random.py",
    "tests/codegen/gpu/test_errata.py",
    "tests/codegen/gpu/test_ptx.py",
    "tests/codegen/test_float8.py",
    "tests/codegen/test_float_division.py",
    "tests/kernel/test_rows.py",
    "tests/ops/test_cases.py",
    "tests/ops/test_reductions.py",
    "tests/runtime/test_llvm.py",
]
LIBRARY_TESTS = ["tests/api/test_reductions.py", "tests/arrays", "tests/interop"]
# These are long, and add little to what shorter ones show of a version.
LEFT_OUT = [
    *("test_builtins", "ten_thousand", "more_than_its_memory", "memory_is_flat"),
    *("test_builtin_gradients", "not_holomorphic", "second_order"),
]


class Environment(NamedTuple):
    from_conda: list[str]
    from_pypi: list[str]
    tests: list[str]


ENVIRONMENTS = {
    "oldest": Environment(
        ["python=3.11", f"pytorch-cpu={OLDEST['torch']}", f"numpy={OLDEST['numpy']}"],
        [f"{name}=={OLDEST[name]}" for name in FROM_PYPI],
        [*PYTHON_TESTS, *LLVM_TESTS, *LIBRARY_TESTS],
    ),
    "newest": Environment(["pytorch-cpu"], FROM_PYPI, [*PYTHON_TESTS, *LLVM_TESTS, *LIBRARY_TESTS]),
    # The newest PyTorch is not always built for the newest Pythons.
    "python3.14": Environment(["python=3.14"], FROM_PYPI, PYTHON_TESTS),
    "python3.15": Environment(["python=3.15"], FROM_PYPI, PYTHON_TESTS),
}


def check(environment: Environment, folder: Path, tests: list[str]) -> None:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=ROOT, env=variables, check=True)

    prefix, source = folder / "environment", folder / "source"
    create = ("micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c")
    run(*create, "conda-forge", "pip", *environment.from_conda)
    # A build in the checkout would take in whatever an earlier one left there.
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.so", "build", "dist"))
    python = prefix / "bin/python"
    install = (python, "-m", "pip", "install", "--quiet", "--no-compile", "--upgrade")
    run(*install, source, *environment.from_pypi, *TEST_TOOLS.split())
    run(python, "-m", "lanewise")
    selection = ("-m", "not gpu", "-k", f"not ({' or '.join(LEFT_OUT)})")
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *selection, *tests)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.versions", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ENVIRONMENTS, default=list(ENVIRONMENTS))
    parser.add_argument("--tests", nargs="+", help="paths to run in place of the slice")
    options, failed = parser.parse_args(), []
    if not shutil.which("micromamba"):
        parser.error("micromamba is not on the PATH")
    for name in options.only:
        print(f"== {name}", flush=True)
        environment = ENVIRONMENTS[name]
        with tempfile.TemporaryDirectory(prefix="lanewise-versions-") as folder:
            try:
                check(environment, Path(folder), options.tests or environment.tests)
            except subprocess.CalledProcessError:
                failed.append(name)
    print(f"environments that failed: {', '.join(failed) or 'none'}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
