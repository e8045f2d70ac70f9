"""Library functions that mean something close to a built-in, but not quite the same."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.frontend.conversion import as_value, convert, derive, is_weak_integer
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.masks import Positions
from lanewise.frontend.observation import observe
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BY_NAME, FROM_ML_DTYPES, DType, find_dtype
from lanewise.ops.catalogue import load
from lanewise.ops.record import lw
from lanewise.tuples import NamedTuple


def floating(x: Any) -> Value:
    """An integer as Python's `math` takes it, not as the narrowest float that holds it."""
    value = as_value(x)
    return value if value.dtype.is_inexact else value * 1.0


def _complex(x: Any) -> Value:
    value = as_value(x)
    return value if value.dtype.kind == "c" else lw.complex(floating(value), 0.0)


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
    if as_value(x).dtype.is_inexact or current().rules.library == "JAX":
        return lw.reciprocal(x)
    return lw.div(1, x, rounding_mode="trunc")


def _where(condition: Any, *choices: Any, **named: Any) -> Any:
    """With no choices it gives the mask's positions."""
    if not choices and not named:
        return Positions(derive(lw.cast(condition, "bool"), [condition]))
    return lw.where(condition, *choices, *(named[x] for x in ("input", "other") if x in named))


def _torch_extreme(name: str, input: Any, *more: Any, **options: Any) -> Any:
    """With no second tensor it is a reduction, and an integer is its axis."""
    other = more[0] if more else options.get("other")
    is_axis = isinstance(other, int) or (
        isinstance(other, Value) and is_weak_integer(other) and not other.node.per_element
    )
    if other is None or is_axis:
        return load("row_spellings").torch_extreme(name[:3])(input, *more, **options)
    if len(more) + len(options) > 1:
        raise KernelError(f"`{name[:3]}` of two tensors takes no further arguments")
    return derive(getattr(lw, name)(input, other), [input, other])


def _as_floating_function(x: Any) -> Value:
    """An integer in the dtype that its library's `sin` would compute in."""
    value = as_value(x)
    return value if value.dtype.is_inexact else lw.copysign(value, value)


def _scalar_type(dtype: DType, x: Any = 0) -> Value:
    """As `np.int8(x)`, which refuses a Python integer that does not fit."""
    value = as_value(invoke(float, x) if isinstance(x, str) else x)
    if dtype.is_integer and is_weak_integer(value):
        convert(value, dtype)
    return lw.cast(value, dtype)


class _Limits(NamedTuple):
    """What `finfo` and `iinfo` tell of a dtype."""

    bits: int
    min: float
    max: float
    eps: float = 1
    tiny: float = 1
    smallest_normal: float = 1

    @property
    def epsneg(self) -> float:
        return self.eps / 2

    @property
    def precision(self) -> int:
        return len(str(int(1 / self.eps))) - 1

    @property
    def resolution(self) -> float:
        return float(f"1e-{self.precision}")

    @property
    def smallest_subnormal(self) -> float:
        return self.tiny * self.eps


def _limits(spelling: Any) -> _Limits:
    dtype = dtype_named(spelling).part
    if dtype.kind != "f":
        return _Limits(dtype.bits, dtype.min, dtype.max)
    form = dtype.format
    return _Limits(dtype.bits, -form.largest, form.largest, form.epsilon, *[form.least_normal] * 2)


def dtype_named(spelling: Any) -> DType:
    found = find_dtype(spelling) or find_dtype(observe(np.dtype, spelling))
    if found is None:
        raise TypeError(f"{spelling!r} is not one of the dtypes {', '.join(BY_NAME)}")
    return found


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return x if low is None and high is None else lw.clamp(x, low, high)


def _angle(z: Any) -> Value:
    return lw.atan2(lw.imag(z), lw.real(z))


def _numpy_angle(z: Any, deg: Any = False) -> Value:
    angle = _angle(floating(z) if as_value(z).dtype.kind == "b" else z)
    return angle if deg is False else lw.where(deg, angle * (180 / math.pi), angle)


def _torch_angle(z: Any) -> Value:
    """A real zero has the angle 0 there, whatever its sign."""
    return _angle(z if as_value(z).dtype.kind == "c" else as_value(z) + 0)


def _rect(radius: Any, angle: Any) -> Value:
    return lw.complex(radius * lw.cos(angle), radius * lw.sin(angle))


def _cmath_rect(r: Any, phi: Any) -> Value:
    """An infinite radius at the angle 0 stays real."""
    z = _rect(floating(r), floating(phi))
    return lw.complex(z.real, lw.where(lw.eq(phi, 0), lw.copysign(1, r) * phi, z.imag))


_IN_CMATH = "exp log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"

ADAPTED: dict[str, Callable[..., Any]] = {
    "math.log": _log,
    "math.pow": lambda a, b: lw.pow(floating(a), b),
    "math.fmod": lambda a, b: lw.fmod(floating(a), b),
    "math.fabs": lambda x: lw.abs(floating(x)),
    "numpy.fabs": lambda x: lw.abs(_as_floating_function(x)),
    "math.fma": lambda a, b, c: lw.fma(*map(floating, (a, b, c))),
    "math.hypot": lambda x=0, *more: reduce(lw.hypot, map(floating, more), lw.abs(floating(x))),
    "math.radians": lambda x: x * (math.pi / 180),
    "math.degrees": lambda x: x * (180 / math.pi),
    "numpy.radians numpy.deg2rad torch.deg2rad": lambda x: (
        _as_floating_function(x) * (math.pi / 180)
    ),
    "numpy.degrees numpy.rad2deg torch.rad2deg": lambda x: (
        _as_floating_function(x) * (180 / math.pi)
    ),
    "cmath.log": lambda x, *base: _log(*map(_complex, (x, *base))),
    "cmath.phase": lambda z: _angle(floating(z)),
    "numpy.angle": _numpy_angle,
    "torch.angle": _torch_angle,
    "cmath.polar": lambda z: (lw.abs(floating(z)), _angle(floating(z))),
    "cmath.rect": _cmath_rect,
    "torch.polar": _rect,
    **{f"cmath.{name}": partial(_in_cmath, name) for name in _IN_CMATH.split()},
    "numpy.sign": _numpy_sign,
    "numpy.reciprocal": _numpy_reciprocal,
    "numpy.rint": lambda x: lw.round(_as_floating_function(x)),
    "numpy.where torch.where": _where,
    "numpy.finfo numpy.iinfo torch.finfo torch.iinfo ml_dtypes.finfo": _limits,
    "numpy.dtype": dtype_named,
    "numpy.clip": _clip,
    "torch.max": keeps_identity(partial(_torch_extreme, "maximum")),
    "torch.min": keeps_identity(partial(_torch_extreme, "minimum")),
    "torch.nn.functional.tanh": lambda x: lw.tanh(x),
    **{
        f"{'ml_dtypes' if dtype in FROM_ML_DTYPES else 'numpy'}.{name}": partial(
            _scalar_type, dtype
        )
        for name, dtype in BY_NAME.items()
    },
}
