"""Builds the C launcher. Everything else is declared in pyproject.toml."""

from glob import glob

from setuptools import Extension, setup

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
