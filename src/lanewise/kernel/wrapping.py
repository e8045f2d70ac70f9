"""What kernels that are made from another kernel share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import Signature
from typing import Any, Concatenate, ParamSpec

from lanewise.frontend.calls import native
from lanewise.kernel.kernel import Kernel
from lanewise.variants.definition import Definition

P = ParamSpec("P")


class Derived(Definition):
    """`derive(source, *options, *args, **kwargs)` gives its results."""

    def __init__(
        self,
        name: str,
        signature: Signature,
        static: Sequence[str],
        derive: Callable[..., Any],
        source: Kernel,
        *options: Any,
    ) -> None:
        self.signature = signature
        super().__init__(native(partial(derive, source, *options)), static=static)
        self.name = name
        self.doc = None
        self.max_ulp = source._definition.max_ulp
        self.bakes_defaults = source._definition.bakes_defaults
        self.keeps_keywords = source._definition.keeps_keywords


def kept(
    make: Callable[Concatenate[Kernel, P], Kernel],
) -> Callable[Concatenate[Kernel, P], Kernel]:
    """Keeps what is derived from a kernel with that kernel, so that both are freed together."""

    @wraps(make)
    def find(kernel: Kernel, /, *args: P.args, **kwargs: P.kwargs) -> Kernel:
        known: dict[object, Kernel] = vars(kernel).setdefault("_derived", {})
        key = (make, *args, *kwargs.items())
        return known.get(key) or known.setdefault(key, make(kernel, *args, **kwargs))

    return find
