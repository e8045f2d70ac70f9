"""Builds the C launcher. Everything else is declared in pyproject.toml."""

import sys
from glob import glob

from setuptools import Extension, setup

if sys.platform != "linux":
    sys.exit("lanewise runs only on Linux, not on macOS or Windows; on Windows, install it in WSL.")

NATIVE = "src/lanewise/runtime/native"

setup(
    ext_modules=[
        Extension(
            "lanewise.runtime._native",
            sources=sorted(glob(f"{NATIVE}/**/*.c", recursive=True)),
            depends=sorted(glob(f"{NATIVE}/**/*.h", recursive=True)),
            extra_compile_args=["-std=gnu11", "-O3", "-ffp-contract=off", "-fvisibility=hidden"],
            libraries=["pthread", "dl"],
        )
    ]
)
