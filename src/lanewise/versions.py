"""The oldest release of each library that lanewise works with."""

import re
from types import ModuleType

OLDEST = {
    "numpy": "2.0",
    "llvmlite": "0.45",
    "ml_dtypes": "0.5",
    "torch": "2.8",
    "cupy": "13.2",
    "jax": "0.8",
    "pandas": "2.2.2",
    "xarray": "2024.6",
    "dask": "2024.6",
}


def release(version: str) -> tuple[int, ...]:
    """The numbers that a version starts with, or none for a build that does not know its own."""
    found = re.match(r"\d+(\.\d+)+", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def is_too_old(name: str, version: str) -> bool:
    return () < release(version) < release(OLDEST[name])


def require(library: ModuleType) -> None:
    """Refuses a library that is too old. Each module that first meets one calls this."""
    name, version = library.__name__, library.__version__
    if is_too_old(name, version):
        raise RuntimeError(
            f"lanewise needs {name} {OLDEST[name]} or later, and {version} is installed"
        )
