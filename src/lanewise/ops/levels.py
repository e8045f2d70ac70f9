"""Which built-ins have cheaper versions for `max_ulp`, and the error that each is measured within.

A version is the function of the built-in's name in a module of `lanewise.maths.cheap`. It takes
the level, and then the operands. Any other built-in, and any complex one, keeps its usual body.
"""

from __future__ import annotations

from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType
from lanewise.ir.node import Node
from lanewise.tuples import NamedTuple

LEVELS = (4, 256)

Levels = dict[DType, tuple[int, ...]]

_EVERY: Levels = {FLOAT32: (4, 256), FLOAT64: (4,)}
_SINGLE: Levels = {FLOAT32: (4, 256)}
_FINE: Levels = {FLOAT32: (4,), FLOAT64: (4,)}
_COARSE: Levels = {FLOAT32: (256,)}

_MODULES: dict[str, dict[str, Levels]] = {
    "exponential": {"exp exp2 expm1": _EVERY},
    "logarithm": {"log1p": _EVERY, "log log2 log10 xlogy": _SINGLE},
    "logistic": {"sigmoid silu softplus": _EVERY, "logaddexp": _COARSE},
    "trigonometric": {"sin cos tan": _EVERY},
    "inverse_trigonometric": {"asin": _EVERY, "acos atan atan2": _SINGLE},
    "hyperbolic": {"sinh cosh tanh asinh acosh atanh": _EVERY},
    "error_function": {"erf erfc ndtr erfinv": _SINGLE},
    "power": {"pow": _EVERY, "rsqrt": _SINGLE, "div hypot": _FINE},
    "activations": {"gelu gelu_tanh mish gelu_slope gelu_tanh_slope mish_slope": _COARSE},
    "slopes": {"sigmoid_slope silu_slope softplus_slope tanh_slope": _EVERY, "bell": _COARSE},
}
VERSIONS = {
    name: (f"cheap.{module}.{name}", levels)
    for module, groups in _MODULES.items()
    for names, levels in groups.items()
    for name in names.split()
}


class Version(NamedTuple):
    path: str
    """Under `lanewise.maths`, as "package.module.function"."""
    level: int


def level_for(max_ulp: float | None) -> int:
    """The highest level that `max_ulp` allows, or 0 for the usual versions."""
    return max((level for level in LEVELS if level <= (max_ulp or 0)), default=0)


def cheapest(x: Node, level: int) -> Version | None:
    """A built-in's cheapest version within a level, or None if that is the usual one."""
    # For any other divisor, testing the reciprocal's range costs more than the product saves.
    if x.op == "div" and x.args[1].op != "const":
        return None
    path, levels = VERSIONS.get(x.op, ("", {}))
    allowed = [own for own in levels.get(x.args[0].dtype, ()) if own <= level]
    return Version(path, max(allowed)) if allowed else None
