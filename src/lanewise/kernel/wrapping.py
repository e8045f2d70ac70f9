"""The definition of a function that is made from another one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from inspect import Signature
from typing import Any

from lanewise.frontend.trace import native
from lanewise.variants.definition import Definition


class Derived(Definition):
    """A definition whose results are `derive(source, *options, *args, **kwargs)`.

    The source is a definition, or a kernel if this one is to be pickled. Its `tables` are the
    source's, unless its parameters have other names.
    """

    function: partial[Any]

    def __init__(
        self,
        name: str,
        signature: Signature,
        static: Sequence[str],
        derive: Callable[..., Any],
        source: Any,
        *options: Any,
        tables: Sequence[str] | None = None,
    ) -> None:
        self.signature = signature
        super().__init__(native(partial(derive, source, *options)), static=static)
        self.tables = self._source.tables if tables is None else tuple(tables)
        self.name = name
        self.doc = None
        self.errors = self._source.errors and "raise"
        self.max_ulp = self.origin.max_ulp
        self.bakes_defaults = self.origin.bakes_defaults
        self.keeps_keywords = self.origin.keeps_keywords

    @property
    def _source(self) -> Definition:
        source = self.function.args[0]
        return source if isinstance(source, Definition) else source._definition

    @property
    def origin(self) -> Definition:
        return self._source.origin
