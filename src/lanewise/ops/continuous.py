"""The methods of SciPy's continuous distributions, such as `scipy.stats.norm.cdf`.

Each inlines the formula that the distribution's class supplies, as SciPy's guide to subclasses has
it, and adds the location, the scale and the values beyond the support.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise.frontend.conversion import as_value
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.attributes import read_attribute
from lanewise.frontend.trace import current, invoke
from lanewise.frontend.value import Value
from lanewise.ops.record import lw
from lanewise.ops.tables import widest

# The value of each method below the support, and above it.
_TAILS = {
    "pdf": (0.0, 0.0),
    "logpdf": (-math.inf, -math.inf),
    "cdf": (0.0, 1.0),
    "logcdf": (-math.inf, 0.0),
    "sf": (1.0, 0.0),
    "logsf": (0.0, -math.inf),
}


def _parameters(distribution: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Value]:
    """A distribution's shape parameters, then its location and its scale."""
    shapes = (read_attribute(distribution, "shapes") or "").replace(",", " ").split()
    names = [*shapes, "loc", "scale"]
    given = {"loc": 0.0, "scale": 1.0, **dict(zip(names, args, strict=False)), **kwargs}
    if given.keys() != set(names) or args[len(names) :] or kwargs.keys() & names[: len(args)]:
        raise KernelError(f"this distribution takes {', '.join(names)}")
    return [widest(given[name]) for name in names]


def _method(name: str, distribution: Any, x: Any, /, *args: Any, **kwargs: Any) -> Value:
    *shapes, loc, scale = _parameters(distribution, args, kwargs)

    def ask(method: str, *first: Value) -> Any:
        with current().reading.setting(as_arrays=True):
            operands = [y.duplicate() for y in (*first, *shapes)]
            return invoke(read_attribute(distribution, method), *operands)

    (low, high), x = ask("_get_support"), widest(x)
    is_valid = lw.logical_and(ask("_argcheck"), scale > 0)
    if name in _TAILS:
        x, (below, above) = (x - loc) / scale, _TAILS[name]
        y = as_value(ask(f"_{name}", x))
        y = y / scale if name == "pdf" else y - lw.log(scale) if name == "logpdf" else y
        is_inside = ask("_support_mask", x) if name.endswith("pdf") else (low < x) & (x < high)
        y = lw.where(is_inside, y, lw.where(x >= high, above, below))
        return lw.where(is_valid & ~lw.isnan(x), y, math.nan)
    first, last = (low, high) if name == "ppf" else (high, low)
    y = lw.where(x == 0, first, lw.where(x == 1, last, ask(f"_{name}", x)))
    return lw.where(is_valid & (x >= 0) & (x <= 1), y * scale + loc, math.nan)


ADAPTED: dict[str, Callable[..., Any]] = {
    f"scipy.stats:rv_continuous.{name}": partial(_method, name) for name in (*_TAILS, "ppf", "isf")
}
