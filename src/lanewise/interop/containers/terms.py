"""The terms and the final rounding, for a library that adds up a kernel's results itself."""

from __future__ import annotations

from typing import Any, NamedTuple

from lanewise.frontend.trace import current, native
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import DType
from lanewise.ir.promotion import Strength, Typed
from lanewise.ir.simplify import cast
from lanewise.kernel.derivations import with_keywords
from lanewise.kernel.kernel import kernel
from lanewise.ops.reductions import converted
from lanewise.planning.results import map_results
from lanewise.variants.definition import Definition, stored_dtype


class Terms(NamedTuple):
    """The derivation that gives each result as a sum takes it: unrounded, or in this `dtype`."""

    dtype: Any

    def define(self, source: Definition) -> Definition:
        return with_keywords(self, source, ())

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        def term(x: Value) -> Value:
            typed = Typed(stored_dtype(x := converted(x, self.dtype)), Strength.STRONG)
            held = current().computed(typed, True)
            return Value(cast(x.node, held), held)

        returned = source(*args, **kwargs)
        current().widened |= source.origin.widened
        return map_results(term, returned)


@native
def _cast(x: Value, dtype: Any) -> Value:
    return converted(x, dtype)


@kernel
def _rounded(total: Any, dtype: Any) -> Any:
    return _cast(total, dtype)


def rounded(total: Any, dtype: DType) -> Any:
    return _rounded(total, dtype.name)
