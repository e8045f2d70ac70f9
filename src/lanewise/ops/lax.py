"""The elementwise functions of `jax.lax`, which are those of `jax.numpy` under other names."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from lanewise.frontend.conversion import as_value, truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.flow import merge
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.ir.simplify import negate
from lanewise.ops.catalogue import Catalogue
from lanewise.ops.idioms import as_array
from lanewise.ops.record import lw

_SAME = (
    "abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor "
    "ceil cos cosh exp exp2 expm1 floor log log1p nextafter reciprocal sign sin sinh sqrt square "
    "tan tanh"
)
_RENAMED = {"sub": "subtract", "mul": "multiply", "neg": "negative", "rem": "fmod"}
_RENAMED |= {"max": "maximum", "min": "minimum", "is_finite": "isfinite", "select": "where"}
_RENAMED |= {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"}
_RENAMED |= {"gt": "greater", "ge": "greater_equal", "pow": "power"}


def _as_in_numpy(name: str, /, *operands: Any) -> Any:
    meaning = Catalogue().spelled("jax.numpy", name)
    assert meaning
    return meaning(*operands)


def _div(x: Any, y: Any) -> Any:
    is_whole = not any(as_value(each).dtype.is_inexact for each in (x, y))
    return lw.div(x, y, rounding_mode="trunc" if is_whole else None)


@keeps_identity
def _cond(pred: Any, true_fun: Any, false_fun: Any, *operands: Any) -> Any:
    sides = []
    for condition, function in ((truth(pred), true_fun), (negate(truth(pred)), false_fun)):
        with current().under(condition):
            sides.append(invoke(function, *operands))
    return merge(truth(pred), *sides)


@keeps_identity
def _fori_loop(lower: Any, upper: Any, body_fun: Any, init_val: Any) -> Any:
    if type(lower) is not int or type(upper) is not int:
        raise KernelError("in a kernel, `fori_loop` takes constant bounds; or write a `for` loop")
    return reduce(lambda x, i: invoke(body_fun, i, x), range(lower, upper), init_val)


ADAPTED: dict[str, Callable[..., Any]] = {
    **{f"jax.lax.{name}": partial(_as_in_numpy, name) for name in _SAME.split()},
    **{f"jax.lax.{name}": partial(_as_in_numpy, other) for name, other in _RENAMED.items()},
    "jax.lax.cond": _cond,
    "jax.lax.fori_loop": _fori_loop,
    "jax.lax.div": _div,
    "jax.lax.integer_pow": lambda x, y: as_value(x) ** y,
    "jax.lax.clamp": lambda min, x, max: lw.clamp(x, min, max),
    "jax.lax.logistic": lambda x: lw.sigmoid(x),
    "jax.lax.erf": lambda x: lw.erf(x),
    "jax.lax.erfc": lambda x: lw.erfc(x),
    "jax.lax.erf_inv": lambda x: lw.erfinv(x),
    "jax.lax.lgamma": lambda x: lw.lgamma(x),
    "jax.lax.convert_element_type": keeps_identity(
        lambda operand, new_dtype: as_array(operand, new_dtype)
    ),
}
