import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("jax")


def test_on_a_mesh_of_four_devices():
    script = Path(__file__).parents[2] / "support/jax_mesh_checks.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) == script.read_text().count("def check_")
