"""Runs the checks of sharded JAX arrays, which need a process with four devices."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("jax")


def test_on_a_mesh_of_four_devices(pytestconfig):
    script = Path(__file__).parents[2] / "support/jax_mesh_checks.py"
    command = [sys.executable, "-m", "tests.support.jax_mesh_checks"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) == script.read_text().count("def check_")
