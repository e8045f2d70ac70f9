"""The package, installed as a stranger would: in a clean environment outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

pytestmark = pytest.mark.network


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=CLEAN, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """A copy of the source, without what was built from it."""
    copy = tmp_path / "checkout"
    skipped = shutil.ignore_patterns(".*", "__pycache__", "*.so", "*.egg-info", "build", "dist")
    shutil.copytree(ROOT, copy, ignore=skipped)
    return copy


def install_and_use(requirement, folder):
    python = folder / "environment/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", python.parents[1], cwd=folder)
    run(sys.executable, "-m", "pip", "--python", python, "install", requirement, cwd=folder)
    installed = {path.name.partition("-")[0] for path in python.parents[1].rglob("*.dist-info")}
    assert installed == {"lanewise", "llvmlite", "ml_dtypes", "numpy"}
    shutil.copy(ROOT / "examples/demo.py", folder)
    assert "times as fast" in run(python, "demo.py", cwd=folder)
    return python


def test_a_wheel_built_from_the_sdist(checkout, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, checkout, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    python = install_and_use(wheel, tmp_path)

    report = run(python, "-m", "lanewise", cwd=tmp_path)
    labels = [line[:10].strip() for line in report.splitlines()]
    assert ", ".join(labels) == "lanewise, Python, libraries, fast paths, CPU, threads, GPUs, cache"

    (tmp_path / "typed.py").write_text(
        "import lanewise as lw\n"
        "lw.div(1, 2, rounding_mode='floor').sum()\n"
        "lw.div(1, 2, rounding_mode='up')  # type: ignore[arg-type]\n"
        "lw.sin(1, 2)  # type: ignore[call-arg]\n"
        "lw.sine  # type: ignore[attr-defined]\n"
    )
    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable", python)
    run(*mypy, "typed.py", cwd=tmp_path)
