"""Gives an inner kernel the name of the public function that it works for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.kernel.kernel import Kernel, kernel


def kernel_named(name: str) -> Callable[[Callable[..., Any]], Kernel]:
    """Makes a kernel whose errors bear this name. It is still pickled by its own."""

    def make(function: Callable[..., Any]) -> Kernel:
        function.__name__ = name
        return kernel(function)

    return make
