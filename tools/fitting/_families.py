"""Finds the families and runs them."""

import importlib
from pathlib import Path

from mpmath import mp

from tools.fitting._writer import module_text

WORKING_BITS = 256
SCRIPTS = Path(__file__).parent
MODULES = SCRIPTS.parents[1] / "src" / "lanewise" / "maths" / "coefficients"


def families(folder: Path = SCRIPTS) -> list[str]:
    """The names of a folder's modules, less those that begin with an underscore."""
    return sorted(path.stem for path in folder.glob("[!_]*.py"))


def generate(family: str) -> str:
    """Fits a family, and returns the text of its coefficient module."""
    with mp.workprec(WORKING_BITS):
        return module_text(family, importlib.import_module(f"tools.fitting.{family}").tables())
