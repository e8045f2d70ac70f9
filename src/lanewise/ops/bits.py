"""A number's bits.

Stochastic rounding is here too, and PyTorch's dropout, which is refused in training.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lanewise.frontend.conversion import as_value, cast_value, truth
from lanewise.frontend.errors import IS_RANDOM, unusable
from lanewise.frontend.trace import current, keeps_identity
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import BY_NAME, FLOAT64, DType, find_dtype
from lanewise.ir.node import FALSE
from lanewise.ir.promotion import Strength
from lanewise.ir.simplify import both, build, cast
from lanewise.ops.record import Op, lw


def bitcast(x: Any, /, dtype: Any) -> Value:
    x, trace, target = as_value(x), current(), find_dtype(dtype)
    source = x.dtype if x.strength else trace.settled(x.dtype)
    if target is None:
        raise TypeError(f"bitcast takes one of the dtypes {', '.join(BY_NAME)}; not {dtype!r}")
    BITCAST.require(source)
    BITCAST.require(target)
    if source.itemsize != target.itemsize:
        raise TypeError(f"bitcast cannot read {source} as {target}, which has another size")
    bits = build("bitcast", target, cast(x.node, source))
    result = cast_value(Value(bits, target, x.strength or Strength.STRONG), target)
    # Two bitcasts may cancel, and a gradient would then pass through them.
    return result if bits.op == "bitcast" or source is target else lw.detach(result)


def round_randomly(x: Any, dtype: DType, rng: Any) -> Value:
    """One of a number's two neighbours in a dtype, still in the dtype that it is computed in."""
    x = as_value(x)
    if not hasattr(rng, "_words"):
        raise TypeError("`rng` takes an lw.Random, which is made inside a kernel")
    if dtype.kind != "f" or x.dtype.kind == "c":
        raise TypeError(f"`rng` rounds a real number to a float, not {x.dtype} to {dtype}")
    (word,), form = rng._words(1), current().rules.available(dtype).format
    node = x.node if x.node.dtype.kind == "f" else cast(x.node, FLOAT64)
    if form.fraction_bits < node.dtype.format.fraction_bits:
        node = build("round_randomly", node.dtype, node, word, attr=form)
    return Value(node, node.dtype, x.strength)


@keeps_identity
def _dropout(input: Any, p: Any = 0.5, training: Any = True) -> Any:
    """Outside training, or with nothing to drop, it is the identity."""
    if both(truth(training), truth(p)) is not FALSE:
        raise unusable("dropout", IS_RANDOM)
    return input


BITCAST = Op(
    "bitcast",
    "",
    "The bits of `x` in its own dtype, read as another dtype of that size.",
    "iuf",
    formula=bitcast,
    static=("dtype",),
)

RECORDS = (BITCAST,)
INTERNAL = (
    Op(
        "round_randomly",
        "x word",
        "Stochastic rounding, whose derivative is taken as 1, as a cast's is.",
        "f",
        bodies={"f": "sampling.round_randomly"},
        partials=lambda *_: (1, None),
        formula=round_randomly,
    ),
)
ADAPTED: dict[str, Callable[..., Any]] = {"torch.nn.functional.dropout": _dropout}
