"""What a call inside a kernel means."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

from lanewise.frontend.captured_views import as_plain, can_postpone
from lanewise.frontend.conversion import NUMERIC, Maybe, cast_value, derive, present, truth, unwrap
from lanewise.frontend.domains import check_function
from lanewise.frontend.errors import IS_RANDOM, IS_UNKNOWN, KernelError, unusable
from lanewise.frontend.flow import Choice, over_choices
from lanewise.frontend.guards import AttributeGuard
from lanewise.frontend.inlining import enter, inline
from lanewise.frontend.mutation import store, write
from lanewise.frontend.objects import integer_functions
from lanewise.frontend.objects.arrays import is_whole
from lanewise.frontend.objects.builtins import FUNCTIONS
from lanewise.frontend.objects.containers import method_of
from lanewise.frontend.objects.instances import can_construct, construct
from lanewise.frontend.objects.numbers import EXACT, as_number, on_constants
from lanewise.frontend.objects.sequences import entries, items
from lanewise.frontend.objects.wrappers import unwrapped, vectorise
from lanewise.frontend.observation import ask, class_member, special
from lanewise.frontend.origins import home, is_library, is_ours, is_random
from lanewise.frontend.short_arrays import ShortArray, as_operands, as_short
from lanewise.frontend.structure import holds_values, is_own
from lanewise.frontend.trace import current
from lanewise.frontend.whole_arrays import Postponed
from lanewise.ir.dtypes import DType
from lanewise.ir.node import TRUE

_HAS_JAXS_RULE = (
    ", since JAX's custom derivative would be lost; make a kernel of its plain function `.fun`, "
    "and give that the rule with `@kernel.partials`"
)


def call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Applies a built-in, or inlines a kernel or a helper."""
    if isinstance(function, DType):
        return derive(cast_value(args[0] if args else 0, function), args)
    if Choice in map(type, (function, *args)) and type(function) is not FunctionType:
        return over_choices(lambda f, *given: call(f, given, kwargs), function, *args)
    if not callable(function):
        raise KernelError(f"a {type(function).__name__} cannot be called")
    trace = current()
    if type(function) is not MethodType:
        function = getattr(function, "_definition", function)
        if getattr(function, "runs_natively", False) is True:
            return _apply_native(function, function, args, kwargs)
    if type(function) is FunctionType and is_ours(module := home(function)):
        if ".maths." not in f"{module}" and function.__qualname__[0].isalpha():
            raise KernelError(f"`{function.__qualname__}` is for use outside a kernel, on arrays")
        return inline(function, args, kwargs)
    if not (trace.reading.entered or trace.calls):
        return enter(partial(call, function), args, kwargs)
    if isinstance(function, Hashable) and (known := FUNCTIONS.get(function)):
        return _apply(known, function, args, kwargs)
    if any(function is x for x in EXACT) and not holds_values(tuple(args)):
        return on_constants(function, *args)
    if known := method_of(function) or unwrapped(function):
        return _apply(known, function, args, kwargs)
    if known := trace.resolver.resolve(function):
        return _apply_spelling(known, function, args, kwargs)
    return _call_python(function, args, kwargs)


def _call_python(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if is_random(function):
        raise unusable(getattr(function, "__name__", "it"), IS_RANDOM)
    if type(function).__module__ == "jax._src.custom_derivatives":
        raise unusable(getattr(function, "__name__", "it"), _HAS_JAXS_RULE)
    if isinstance(function, FunctionType):
        return inline(function, args, kwargs)
    if isinstance(function, MethodType):
        return call(function.__func__, [function.__self__, *args], kwargs)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return call(getattr(np.ufunc, function.__name__), [owner, *args], kwargs)
    if isinstance(function, MethodWrapperType):
        unbound = getattr(function.__objclass__, function.__name__)
        return call(unbound, [function.__self__, *args], kwargs)
    if function is np.vectorize:
        return _apply(vectorise, function, args, kwargs)
    if isinstance(function, type):
        if can_construct(function):
            return construct(function, args, kwargs)
    elif method := special(function, "__call__"):
        if not (is_own(function) or is_library(type(function).__module__)):
            current().read((id(function), "__class__"), AttributeGuard(function, "__class__"))
        return call(method, [function, *args], kwargs)
    elif isinstance(function, partial):
        bound = entries(function.keywords)
        return call(function.func, [*items(function.args), *args], bound | dict(kwargs))
    elif isinstance(member := class_member(type(function), "__call__"), staticmethod | classmethod):
        return call(member.__get__(function, type(function)), args, kwargs)
    if any(function is x for x in EXACT):
        return on_constants(function, *args)
    raise unusable(getattr(function, "__name__", type(function).__name__), IS_UNKNOWN)


def _apply(known: Any, written: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Runs what stands for a function, which may take fewer arguments than the function does."""
    try:
        return unwrap(known(*args, **kwargs))
    except TypeError:
        with suppress(ValueError):
            signature = inspect.signature(getattr(known, "formula", None) or known)
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                name = getattr(written, "__name__", None) or getattr(written, "name", "it")
                taken = ", ".join(
                    str(x.replace(annotation=x.empty)) for x in signature.parameters.values()
                )
                raise KernelError(f"in a kernel, `{name}` takes ({taken}): {error}") from None
        raise


def _package_of(function: Any) -> str:
    return (getattr(function, "__module__", None) or "").partition(".")[0]


def _apply_native(known: Any, written: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if getattr(known, "keeps_identity", False):
        return _apply(known, written, args, kwargs)
    if Maybe in map(type, args):
        args = list(map(present, args))
    if known is written and not hasattr(known, "signature"):
        args, kwargs = _with_operands(args, kwargs, hasattr(known, "formula"))
    # An inlined kernel may branch on elements, though the code around it is for arrays.
    reading = current().reading
    before, result = reading.as_numbers, _apply(known, written, args, kwargs)
    reading.as_numbers = before
    wraps = written is not known and _package_of(written) != "math"
    result = integer_functions.apply(known if wraps else written, args, kwargs, wraps, result)
    return derive(unwrap(result), (*args, *kwargs.values()))


def _with_operands(
    args: Sequence[Any], kwargs: Mapping[str, Any], are_elementwise: bool
) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """The arguments of a built-in, among which a short array may broadcast."""
    given: Sequence[Any] = (*args, *kwargs.values())
    if ShortArray not in map(type, given) or type(kwargs.get("out")) is ShortArray:
        return args, kwargs
    given = as_operands(given, are_elementwise=are_elementwise)
    return given[: len(args)], dict(zip(kwargs, given[len(args) :], strict=True))


def _is_elementwise(known: Any, written: Any) -> bool:
    """Whether it is a ufunc, or one of PyTorch's functions that stands for a built-in."""
    is_built_in = _package_of(written) == "torch" and hasattr(known, "formula")
    return is_built_in or isinstance(written, np.ufunc)


def _is_pure(known: Any, written: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether the call gives one array, element by element, and changes no argument."""
    if getattr(written, "__name__", "") in ("divmod", "frexp", "modf"):
        return False
    if isinstance(written, np.ufunc):
        return len(args) == written.nin and not (kwargs or written.signature)
    has_options = all(type(x) in (int, float, str) for x in kwargs.values())
    may_be_in_place = bool in map(type, args) or "inplace" in kwargs
    is_built_in = hasattr(known, "formula") or hasattr(known, "is_functional")
    return is_built_in and has_options and not may_be_in_place


_TAKE_ROWS = ("sum", "mean", "prod", "dot", "inner")
# Beside its ufuncs, NumPy's functions that return an object of pandas or xarray for one.
_KEEP_LABELS = frozenset("clip round sum mean prod var std min max amin amax any all".split())


def _apply_spelling(
    known: Any, written: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Applies a library's function, with the options that many of them share."""
    library = _package_of(written)
    if library in ("math", "cmath"):
        if args and special(args[0], f"__{written.__name__}__"):
            return ask(f"__{written.__name__}__", written, *args)
        args = [
            as_plain(x)
            if isinstance(x, NUMERIC) or not hasattr(type(x), "__float__")
            else call(float, [x], {})
            for x in args
        ]
        result = as_number(_apply_native(known, written, args, kwargs))
        if library == "math":
            check_function(written.__name__, args, result)
        return result
    name, is_elementwise = getattr(written, "__name__", ""), _is_elementwise(known, written)
    if isinstance(written, np.ufunc) or name in _TAKE_ROWS:
        args = list(map(as_short, args))
    if can_postpone(args) and _is_pure(known, written, args, kwargs):
        return Postponed(lambda *given: call(written, given, kwargs), args)
    if not isinstance(written, np.ufunc) and any(map(is_whole, (*args, *kwargs.values()))):
        current().frames.may_lack_labels |= name not in _KEEP_LABELS
    broadcasts = is_elementwise or name in ("where", "clip")
    if library == "torch" or broadcasts:
        args, kwargs = _with_operands(args, kwargs, broadcasts)
    if ShortArray in map(type, args) and not kwargs and is_elementwise:
        return ShortArray.apply(written, *args)
    if library == "torch" and any(map(is_whole, args)):
        current().reading.uses_arrays = True
    options = dict(kwargs)
    out = options.pop("out", None)
    where = options.pop("where", True) if out is not None else True
    if out is not None and options.get("casting") in ("no", "equiv", "safe", "same_kind"):
        del options["casting"]  # These only refuse more than a store does.
    args, in_place = _without_inplace(written, args, options)
    result = _apply_native(known, written, args, options)
    if out is not None:
        out = out[0] if isinstance(out, tuple) else out
        return store(out, result) if where is True else write(out, result, truth(where))
    return _in_place_if(in_place, args[0], result) if in_place is not False else result


def _without_inplace(
    function: Any, args: Sequence[Any], options: dict[str, Any]
) -> tuple[Sequence[Any], Any]:
    """The arguments before PyTorch's `inplace`, which is always the last, and its value."""
    code = getattr(function, "__code__", None)
    if code is None or code.co_varnames[: code.co_argcount][-1:] != ("inplace",):
        return args, False
    if len(args) == code.co_argcount:
        return args[:-1], args[-1]
    return args, options.pop("inplace", False)


def _in_place_if(flag: Any, x: Any, result: Any) -> Any:
    condition = truth(flag)
    if condition is TRUE:
        return store(x, result)
    refusal = KernelError("`inplace=True` must be a constant; name it in lw.kernel(static=...)")
    current().fail(condition, refusal)
    return result
