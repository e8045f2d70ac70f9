"""Other libraries' reductions, norms and softmax, and the ways they put back a reduced axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple, NoReturn

from lanewise.axes import normalise_axes
from lanewise.frontend.captured_views import is_captured, view
from lanewise.frontend.conversion import (
    Quantified,
    as_value,
    common,
    derive,
    note_whole_reduction,
    truth,
    unwrap,
)
from lanewise.frontend.errors import KernelError
from lanewise.frontend.objects.arrays import (
    frame_of,
    quantified,
    viewed,
    with_new_axes,
)
from lanewise.frontend.objects.masks import selected_terms
from lanewise.frontend.objects.sequences import items
from lanewise.frontend.short_arrays import LastStack, ShortArray
from lanewise.frontend.trace import current, keeps_identity
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import FLOAT64
from lanewise.ir.promotion import Strength
from lanewise.ir.reductions import count
from lanewise.ops import selective
from lanewise.ops.catalogue import load
from lanewise.ops.parameters import refuse
from lanewise.ops.record import lw
from lanewise.ops.rectifiers import by_channel
from lanewise.ops.reducers import MAX, MIN
from lanewise.ops.reductions import converted, extreme, inexact, squared
from lanewise.ops.row import Row


def _axes(axis: Any) -> Any:
    return tuple(items(axis)) if isinstance(axis, tuple | list) else axis


def _options(name: str, order: str, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments after the array, by NumPy's names."""
    names = order.split()
    renamed = {"dim": "axis", "keepdim": "keepdims", "ddof": "correction", "p": "ord"}
    given = dict(zip(names, args, strict=False)) | {renamed.get(k, k): x for k, x in kwargs.items()}
    given = {key: x for key, x in given.items() if x is not None or key == "axis"}
    if extra := [*args[len(names) :], *(key for key in given if key == "out" or key not in names)]:
        raise KernelError(f"in a kernel, `{name}` takes no `{extra[0]}`")
    if "axis" in given:
        given["axis"] = _axes(given["axis"])
    return given


def _varies(x: Any) -> bool:
    return isinstance(x, Value) and x.node.per_element


def _of_a_selection(x: Any, options: dict[str, Any]) -> tuple[Value, Value] | None:
    """The terms and the mask of a whole reduction of `x[mask]`, if no term may be missing."""
    trace = current()
    if not (trace.reading.has_selections and _varies(x)) or options.keys() - {"dtype"}:
        return None
    return None if trace.masked or trace.frames.labelled_by else selected_terms(x)


def _spelling(name: str, order: str, meaning: Any = None, **defaults: Any) -> Callable[..., Any]:
    def spelling(*args: Any, **kwargs: Any) -> Any:
        x, *rest = args or [kwargs.pop(next(key for key in ("input", "a", "x") if key in kwargs))]
        if isinstance(x, tuple | list | ShortArray | LastStack):
            return load("stacks").across(name, x, **_options(name, order, rest, kwargs))
        options = defaults | _options(name, order, rest, kwargs)
        if options.get("axis") is None and current().rules.library != "PyTorch" and _varies(x):
            note_whole_reduction()
        if name in ("sum", "mean") and (found := _of_a_selection(x, options)):
            return selective.reduced(name, *found, dtype=options.get("dtype"))
        if not meaning and options.keys() & {"where", "initial"}:
            return selective.reduced(name, x, **options)
        return (meaning or getattr(lw, name))(x, **options)

    return keeps_identity(spelling)


def _torch(name: str, order: str = "axis keepdims", meaning: Any = None) -> Callable[..., Any]:
    """In PyTorch an empty list of axes names them all."""

    def adapted(x: Any, **options: Any) -> Any:
        if isinstance(axis := options.get("axis"), tuple) and not axis:
            options["axis"] = None
        return (meaning or getattr(lw, name))(x, **options)

    return _spelling(name, order, adapted)


def along_axes(name: str) -> Callable[..., Any]:
    """`any` or `all` with further arguments."""
    is_torch = current().rules.library == "PyTorch"
    return _spelling(name, "axis keepdims" if is_torch else "axis out keepdims where")


def _torch_spread(name: str, x: Any, axis: Any = None, unbiased: Any = None, **options: Any) -> Any:
    if isinstance(axis, bool):
        axis, unbiased = None, axis
    options.setdefault("correction", 1 if unbiased is None else lw.where(unbiased, 1, 0))
    spread = getattr(lw, name[:3])(x, axis, **options)
    keepdims = options.get("keepdims", False)
    return (spread, lw.mean(x, axis, keepdims=keepdims)) if name.endswith("mean") else spread


class Extreme(NamedTuple):
    values: Value
    indices: Value


def _with_index(name: str, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    if axis is None:
        return getattr(lw, f"a{name}")(x)
    row = Row(x, axis.__index__(), keepdims)
    value = derive(row.result(extreme(MAX if name == "max" else MIN, row)), ())
    return Extreme(value, getattr(lw, f"arg{name}")(x, axis, keepdims=keepdims))


def torch_extreme(name: str) -> Callable[..., Any]:
    """`torch.max` or `torch.min` with no second tensor."""
    return _spelling(name, "axis keepdims", partial(_with_index, name))


def _like(made: Value, x: Any) -> Value:
    return derive(made, [x])  # type: ignore[no-any-return]


def _norm(
    x: Any, ord: Any = 2, axis: Any = None, keepdims: Any = False, dtype: Any = None
) -> Value:
    x, order = inexact(x, dtype), 2 if isinstance(ord, str) and ord == "fro" else unwrap(ord)
    if not isinstance(order, int | float):
        raise KernelError("a norm's order must be a constant number; make it `static`")
    if math.isinf(order):
        return (lw.amax if order > 0 else lw.amin)(_like(abs(x), x), axis, keepdims=keepdims)
    if order == 2:
        return lw.sqrt(lw.sum(_like(squared(x), x), axis, keepdims=keepdims))
    terms = lw.cast(x != 0, x.dtype.part) if order == 0 else abs(x) ** order
    total = lw.sum(_like(terms, x), axis, keepdims=keepdims)
    return total if order in (0, 1) else total ** (1 / order)


def _vector_or_frobenius(x: Any, ord: Any = None, axis: Any = None, **options: Any) -> Value:
    if ord is not None and not (isinstance(ord, str) and ord == "fro"):
        rank = len(frame_of(as_value(x)))
        if len(normalise_axes(axis, rank)) != 1:
            raise KernelError("a kernel has no matrix norm but Frobenius's; give one `axis`")
    return _norm(x, 2 if ord is None else ord, axis, **options)


def _normalize(x: Any, ord: Any = 2, axis: Any = 1, eps: Any = 1e-12) -> Any:
    return x / lw.maximum(_norm(x, ord, axis, keepdims=True), eps)


def _count_nonzero(x: Any, **options: Any) -> Value:
    return lw.sum(_like(x != 0, x), **options)


def _average(x: Any, weights: Any = None, **options: Any) -> Value:
    if weights is None:
        return lw.mean(x, **options)
    own, given = frame_of(as_value(x)), frame_of(as_value(weights))
    is_along_the_last = len(given) == 1 and normalise_axes(options.get("axis"), len(own)) == [
        len(own) - 1
    ]
    if given != own and not (is_along_the_last and given == own[-1:]):
        raise KernelError("in a kernel, `weights` have the array's shape, or that of its last axis")
    x = inexact(x)
    spread = _like(converted(weights, common([x, as_value(weights)]).dtype).duplicate(), x)
    return lw.sum(x * spread, **options) / lw.sum(spread, **options)


def _vecdot(x: Any, y: Any, axis: Any = -1) -> Value:
    products = derive(lw.mul(lw.conj(x), y), [x, y])
    if frame_of(as_value(x))[axis] != frame_of(as_value(y))[axis] or axis >= 0:
        raise KernelError("in a kernel, `vecdot` takes an axis of one length, counted from the end")
    return lw.sum(products, axis, dtype=products.dtype)


def _dot(x: Any, y: Any) -> Any:
    if any(isinstance(each, tuple | list | ShortArray) for each in (x, y)):
        return load("stacks").dot(x, y)
    a, b = (as_value(load("idioms").as_numpys_array(each)) for each in (x, y))
    if not (a.inputs and b.inputs):
        return derive(lw.mul(a, b), [a, b])
    if len(frame_of(a)) != 1 or frame_of(a) != frame_of(b):
        raise KernelError("a kernel has no matrix product; write (x * y).sum(-1) for each row's")
    note_whole_reduction()
    products = derive(lw.mul(a, b), [a, b])
    return lw.sum(products, dtype=products.dtype)


def _global_pool(rank: int, input: Any, output_size: Any) -> Value:
    sizes = items(output_size) if isinstance(output_size, tuple | list) else [output_size]
    if not all(type(size) is int and size == 1 for size in sizes):
        raise KernelError("a kernel pools only whole axes, with an output size of 1")
    return lw.mean(input, tuple(range(-rank, 0)), keepdims=True)


def _distance(x: Any, x2: Any, ord: Any = 2, eps: Any = 1e-6, keepdims: Any = False) -> Value:
    return _norm(derive(x - x2 + eps, [x, x2]), ord, -1, keepdims)


class Extremes(NamedTuple):
    min: Value
    max: Value


def _extremes(x: Any, **options: Any) -> Extremes:
    return Extremes(lw.amin(x, **options), lw.amax(x, **options))


def _cosine_similarity(x: Any, x2: Any, axis: Any = 1, eps: Any = 1e-8) -> Value:
    a, b = _like(as_value(x).duplicate(), x2), _like(as_value(x2).duplicate(), x)
    return lw.sum(_normalize(a, 2, axis, eps) * _normalize(b, 2, axis, eps), axis)


def _all_close(a: Any, b: Any, *args: Any, **options: Any) -> Quantified:
    return quantified(True, derive(lw.isclose(a, b, *args, **options), [a, b]))


def _softmax(
    name: str, x: Any, axis: Any = None, dtype: Any = None, _stacklevel: Any = 3, where: Any = None
) -> Value:
    if where is None:
        return getattr(lw, name)(x, axis, dtype)  # type: ignore[no-any-return]
    found = _softmax(name, selective.filled(inexact(x), where, -math.inf), axis)
    return selective.filled(found, where, 0 if name == "softmax" else -math.inf)


def _torch_softmax(name: str, x: Any, axis: Any = None, **options: Any) -> Value:
    if axis is None:
        raise KernelError(f"in a kernel, `{name}` needs its `dim`")
    return _softmax(name, x, axis, **options)


def normalised_rank(x: Any, normalized_shape: Any) -> int:
    """How many axes a norm runs over. Their lengths are checked when the kernel is called."""
    is_several = isinstance(normalized_shape, tuple | list)
    lengths, frame = (
        items(normalized_shape) if is_several else [normalized_shape],
        frame_of(as_value(x)),
    )
    error = ValueError("`normalized_shape` must be the last lengths of the input's shape")
    if not 0 < len(lengths) <= len(frame):
        raise error
    for length, axis in zip(reversed(lengths), reversed(frame), strict=False):
        actual = Value(
            count(tuple(sorted(current().frames.axes_in([axis])))), FLOAT64, Strength.WEAK
        )
        current().check(truth(actual != length), error)
    return len(lengths)


def _along_rows(weight: Any, x: Any, rank: int) -> Any:
    """A captured weight, laid along the call's axis that is the last of a transposed `x`."""
    axis = frame_of(as_value(x))[-1]
    if rank > 1 or axis is None or axis >= -1 or not is_captured(weight):
        return weight
    laid = as_value(view(weight, methodcaller("view", -1, *[1] * (-1 - axis))))
    return viewed(laid, frame_of(laid)[:1])


@keeps_identity
def rms_norm(input: Any, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Value:
    rank = normalised_rank(input, normalized_shape)
    return lw.rms_norm(input, rank, _along_rows(weight, input, rank), eps)


@keeps_identity
def layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Value:
    rank = normalised_rank(input, normalized_shape)
    return lw.layer_norm(input, rank, *(_along_rows(w, input, rank) for w in (weight, bias)), eps)


def _standardised(x: Value, first: int, weight: Any, bias: Any, eps: Any) -> Value:
    """Normalised from axis `first` on, with a weight and a bias for each channel."""
    weight, bias = (None if each is None else by_channel(each, x) for each in (weight, bias))
    return lw.layer_norm(x, len(frame_of(x)) - first, weight, bias, eps)


@keeps_identity
def _group_norm(
    input: Any, num_groups: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Value:
    error = KernelError("a kernel takes `group_norm` with one group; for more, reshape the array")
    refuse(num_groups != 1, error)
    return _standardised(input, 1, weight, bias, eps)


@keeps_identity
def _instance_norm(
    input: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: Any = True,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Value:
    if running_mean is not None or running_var is not None:
        raise KernelError("a kernel takes `instance_norm` only without running statistics")
    return _standardised(input, 2, weight, bias, eps)


def _classification_loss(*args: Any, **kwargs: Any) -> NoReturn:
    raise KernelError(
        "PyTorch pairs these targets with the leading axes, but a kernel's operands broadcast from "
        "the last; pass the kernel target[..., None], and use lw.cross_entropy or `gather` in it"
    )


def _expand_dims(x: Any, axis: Any) -> Value:
    rank = len(frame_of(as_value(x))) + (len(axis) if isinstance(axis, tuple) else 1)
    added = normalise_axes(axis, rank)
    return with_new_axes(x, [None if i in added else slice(None) for i in range(rank)])


_IN_NUMPY = "axis dtype out keepdims"
_OF_A_SPREAD = "axis dtype out correction keepdims"
_SOFTMAXES = ("softmax", "log_softmax")

ADAPTED: dict[str, Callable[..., Any]] = {
    **{f"numpy.{name}": _spelling(name, f"{_IN_NUMPY} initial where") for name in ("sum", "prod")},
    "numpy.mean": _spelling("mean", f"{_IN_NUMPY} where"),
    **{f"torch.{name}": _torch(name, "axis keepdims dtype") for name in ("sum", "mean", "prod")},
    **{
        f"numpy.{name} numpy.a{name}": _spelling(f"a{name}", "axis out keepdims initial where")
        for name in ("max", "min")
    },
    **{f"numpy.{name}": _spelling(name, "axis out keepdims") for name in ("argmax", "argmin")},
    **{f"torch.{name}": _torch(name) for name in ("amax", "amin", "argmax", "argmin")},
    **{f"numpy.{name}": _spelling(name, f"{_OF_A_SPREAD} where") for name in ("var", "std")},
    **{
        f"torch.{name}": _torch(
            name, "axis unbiased keepdims correction", partial(_torch_spread, name)
        )
        for name in ("var", "std", "var_mean", "std_mean")
    },
    "torch.logsumexp torch.special.logsumexp": _torch("logsumexp"),
    "scipy.special.logsumexp jax.nn.logsumexp jax.scipy.special.logsumexp": _spelling(
        "logsumexp", "axis out keepdims"
    ),
    "numpy.count_nonzero": _spelling("count_nonzero", "axis keepdims", _count_nonzero),
    "torch.count_nonzero": _torch("count_nonzero", "axis", _count_nonzero),
    **{
        f"numpy.nan{name}": _spelling(f"nan{name}", order, partial(selective.without_nan, reducer))
        for name, reducer, order in (
            *((name, name, _IN_NUMPY) for name in ("sum", "mean", "prod")),
            *((name, name, _OF_A_SPREAD) for name in ("var", "std")),
            *((name, f"a{name}", "axis out keepdims") for name in ("max", "min")),
        )
    },
    **{
        f"torch.nan{name}": _torch(
            f"nan{name}", "axis keepdims dtype", partial(selective.without_nan, name)
        )
        for name in ("sum", "mean")
    },
    "torch.aminmax": _torch("aminmax", meaning=_extremes),
    "torch.gather": _spelling("gather", "axis index", selective.gather),
    **{
        path: _spelling(
            path.partition(".")[2], "indices axis", selective.take_along_axis, axis=axis
        )
        for path, axis in (("numpy.take_along_axis", -1), ("torch.take_along_dim", None))
    },
    "numpy.vecdot numpy.linalg.vecdot torch.linalg.vecdot": _spelling("vecdot", "y axis", _vecdot),
    "numpy.dot numpy.inner torch.dot": keeps_identity(_dot),
    "torch.dist": keeps_identity(lambda input, other, p=2: _norm(input - other, p)),
    **{
        f"torch.nn.functional.adaptive_avg_pool{rank}d": keeps_identity(partial(_global_pool, rank))
        for rank in (1, 2, 3)
    },
    "torch.pairwise_distance": _spelling("pairwise_distance", "x2 ord eps keepdims", _distance),
    "numpy.ptp": _spelling(
        "ptp",
        "axis out keepdims",
        lambda x, **options: lw.amax(x, **options) - lw.amin(x, **options),
    ),
    "numpy.average": _spelling("average", "axis weights out keepdims", _average),
    "numpy.allclose torch.allclose": keeps_identity(_all_close),
    "torch.cosine_similarity": _spelling("cosine_similarity", "x2 axis eps", _cosine_similarity),
    "torch.norm": _torch("norm", "ord axis keepdims out dtype", _norm),
    "torch.linalg.vector_norm": _torch("vector_norm", "ord axis keepdims dtype", _norm),
    "numpy.linalg.vector_norm": _spelling("vector_norm", "axis keepdims ord", _norm),
    "numpy.linalg.norm jax.numpy.linalg.norm cupy.linalg.norm torch.linalg.norm": _spelling(
        "norm", "ord axis keepdims dtype", _vector_or_frobenius
    ),
    "torch.nn.functional.normalize": _torch("normalize", "ord axis eps", _normalize),
    **{
        names.format(name): _spelling(name, order, partial(meaning, name), **defaults)
        for name in _SOFTMAXES
        for names, order, meaning, defaults in (
            ("torch.{0} torch.special.{0}", "axis dtype", _torch_softmax, {}),
            ("torch.nn.functional.{0}", "axis _stacklevel dtype", _torch_softmax, {}),
            ("scipy.special.{0}", "axis", _softmax, {}),
            ("jax.nn.{0}", "axis where", _softmax, {"axis": -1}),
        )
    },
    "torch.nn.functional.rms_norm torch.rms_norm": rms_norm,
    "torch.nn.functional.layer_norm": layer_norm,
    "torch.nn.functional.group_norm": _group_norm,
    "torch.nn.functional.instance_norm": _instance_norm,
    "torch.nn.functional.cross_entropy torch.nn.functional.nll_loss": _classification_loss,
    "numpy.expand_dims torch.unsqueeze": _spelling("expand_dims", "axis", _expand_dims),
}
