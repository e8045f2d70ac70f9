"""Library functions that mean something close to a built-in, but not quite the same."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend.conversion import as_value
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BY_NAME, FROM_ML_DTYPES, DType, find_dtype
from lanewise.ops.record import lw


def floating(x: Any) -> Value:
    """An integer as Python's `math` takes it, not as the narrowest float that holds it."""
    value = as_value(x)
    return value if value.dtype.is_inexact else value * 1.0


def _complex(x: Any) -> Value:
    value = as_value(x)
    return value if value.dtype.kind == "c" else lw.complex(value, 0.0)


def _log(x: Any, base: Any = None) -> Value:
    return lw.log(floating(x)) if base is None else _log(x) / _log(base)


def _in_cmath(name: str, x: Any) -> Value:
    outcome: Value = getattr(lw, name)(_complex(x))
    return outcome


def _numpy_sign(x: Any) -> Value:
    if as_value(x).dtype.kind == "c":
        return lw.where(lw.eq(x, 0), 0, x / abs(x))
    return lw.where(lw.isnan(x), x, lw.sign(x))


def _numpy_reciprocal(x: Any) -> Value:
    if as_value(x).dtype.is_inexact:
        return lw.reciprocal(x)
    return lw.div(1, x, rounding_mode="trunc")


def _full_like(x: Any, fill_value: Any) -> Value:
    return lw.cast(fill_value, as_value(x).dtype)


class _Limits(NamedTuple):
    """What `finfo` and `iinfo` tell of a dtype."""

    bits: int
    min: float
    max: float
    eps: float = 1
    tiny: float = 1
    smallest_normal: float = 1


def _limits(spelling: Any) -> _Limits:
    dtype = _dtype(spelling).part
    if dtype.kind != "f":
        return _Limits(dtype.bits, dtype.min, dtype.max)
    form = dtype.format
    return _Limits(dtype.bits, -form.largest, form.largest, form.epsilon, *[form.least_normal] * 2)


def _dtype(spelling: Any) -> DType:
    found = find_dtype(spelling) or find_dtype(np.dtype(spelling))
    if found is None:
        raise TypeError(f"{spelling!r} is not one of the dtypes {', '.join(BY_NAME)}")
    return found


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return x if low is None and high is None else lw.clamp(x, low, high)


def _angle(z: Any) -> Value:
    return lw.atan2(lw.imag(z), lw.real(z))


def _rect(radius: Any, angle: Any) -> Value:
    return lw.complex(radius * lw.cos(angle), radius * lw.sin(angle))


_IN_CMATH = "exp log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"

ADAPTED: dict[str, Callable[..., Any]] = {
    "math.log": _log,
    "math.pow": lambda a, b: lw.pow(floating(a), b),
    "math.fmod": lambda a, b: lw.fmod(floating(a), b),
    "math.fabs numpy.fabs": lambda x: lw.abs(floating(x)),
    "math.hypot": lambda x, *more: reduce(lw.hypot, more, lw.abs(floating(x))),
    "math.radians numpy.radians numpy.deg2rad torch.deg2rad": lambda x: x * (math.pi / 180),
    "math.degrees numpy.degrees numpy.rad2deg torch.rad2deg": lambda x: x * (180 / math.pi),
    "cmath.log": lambda x, *base: _log(*map(_complex, (x, *base))),
    "cmath.phase numpy.angle torch.angle": _angle,
    "cmath.polar": lambda z: (lw.abs(floating(z)), _angle(z)),
    "cmath.rect torch.polar": _rect,
    **{f"cmath.{name}": partial(_in_cmath, name) for name in _IN_CMATH.split()},
    "numpy.sign": _numpy_sign,
    "numpy.reciprocal": _numpy_reciprocal,
    # The copysign changes nothing but an integer's dtype, to that of a floating function.
    "numpy.rint": lambda x: lw.round(lw.copysign(x, x)),
    "numpy.zeros_like torch.zeros_like": lambda x: _full_like(x, 0),
    "numpy.ones_like torch.ones_like": lambda x: _full_like(x, 1),
    "numpy.full_like torch.full_like": _full_like,
    "numpy.finfo numpy.iinfo torch.finfo torch.iinfo ml_dtypes.finfo": _limits,
    "numpy.dtype": _dtype,
    "numpy.clip": _clip,
    "torch.max": lambda a, b: lw.maximum(a, b),
    "torch.min": lambda a, b: lw.minimum(a, b),
    "torch.nn.functional.tanh": lambda x: lw.tanh(x),
    **{
        f"{'ml_dtypes' if dtype in FROM_ML_DTYPES else 'numpy'}.{name}": partial(
            lambda dtype, x: lw.cast(x, dtype), dtype
        )
        for name, dtype in BY_NAME.items()
    },
}
