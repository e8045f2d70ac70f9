"""Library functions that mean something close to a built-in, but not quite the same."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from lanewise.frontend.conversion import as_value
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BY_NAME
from lanewise.ops.record import lw


def _floating(x: Any) -> Value:
    value = as_value(x)
    return value if value.dtype.is_inexact else value * 1.0


def _complex(x: Any) -> Value:
    value = as_value(x)
    return value if value.dtype.kind == "c" else lw.complex(value, 0.0)


def _log(x: Any, base: Any = None) -> Value:
    return lw.log(x) if base is None else lw.log(x) / lw.log(base)


def _in_cmath(name: str, x: Any) -> Value:
    outcome: Value = getattr(lw, name)(_complex(x))
    return outcome


def _numpy_sign(x: Any) -> Value:
    return lw.where(lw.isnan(x), x, lw.sign(x))


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return lw.clamp(x, min if a_min is None else a_min, max if a_max is None else a_max)


def _angle(z: Any) -> Value:
    return lw.atan2(lw.imag(z), lw.real(z))


def _relu(x: Any) -> Value:
    """Unlike a clamp, it passes no gradient at 0."""
    return lw.where(lw.le(x, 0), 0, x)


def _rect(radius: Any, angle: Any) -> Value:
    return lw.complex(radius * lw.cos(angle), radius * lw.sin(angle))


_IN_CMATH = "exp sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"

ADAPTED: dict[str, Callable[..., Any]] = {
    "math.log": _log,
    "math.pow": lambda a, b: lw.pow(_floating(a), b),
    "math.fmod": lambda a, b: lw.fmod(_floating(a), b),
    "math.fabs numpy.fabs": lambda x: lw.abs(_floating(x)),
    "math.hypot": lambda x, *more: reduce(lw.hypot, more, lw.abs(_floating(x))),
    "math.radians numpy.radians numpy.deg2rad torch.deg2rad": lambda x: x * (math.pi / 180),
    "math.degrees numpy.degrees numpy.rad2deg torch.rad2deg": lambda x: x * (180 / math.pi),
    "cmath.log": lambda x, *base: _log(*map(_complex, (x, *base))),
    "cmath.phase numpy.angle torch.angle": _angle,
    "cmath.polar": lambda z: (lw.abs(_floating(z)), _angle(z)),
    "cmath.rect torch.polar": _rect,
    **{f"cmath.{name}": partial(_in_cmath, name) for name in _IN_CMATH.split()},
    "numpy.sign": _numpy_sign,
    "numpy.clip": _clip,
    "torch.max": lambda a, b: lw.maximum(a, b),
    "torch.min": lambda a, b: lw.minimum(a, b),
    "torch.relu torch.nn.functional.relu jax.nn.relu": _relu,
    "torch.nn.functional.tanh": lambda x: lw.tanh(x),
    **{
        f"{'ml_dtypes' if name == 'bfloat16' else 'numpy'}.{name}": partial(
            lambda dtype, x: lw.cast(x, dtype), dtype
        )
        for name, dtype in BY_NAME.items()
    },
}
