"""Views of captured arrays, such as `self.weight.view(1, -1, 1, 1)` and `table[:, 0]`.

The array's own library makes the view at each call, and it is an operand like any captured array.
A view of a result, as in `w.exp().view(1, -1, 1, 1)`, is computed from views of its operands.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from copy import copy
from functools import partial
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

from lanewise.frontend.conversion import NUMBER, derive, unwrap
from lanewise.frontend.guards import Guard, ItemGuard, Place
from lanewise.frontend.observation import observe
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.frontend.value import NO_INPUTS, Value, builtin
from lanewise.frontend.whole_arrays import (
    Pending,
    Postponed,
    WholeArray,
    is_array,
    is_pending,
    originals,
    refuse_array,
)

VIEWS = frozenset(
    (
        "view",
        "reshape",
        "unsqueeze",
        "squeeze",
        "transpose",
        "permute",
        "t",
        "T",
        "flatten",
        "ravel",
    )
)
CONVERSIONS = frozenset("to type_as astype float double half bfloat16 contiguous detach".split())
_ON_ELEMENTS = (
    "abs add clamp clamp_max clamp_min cos div exp exp2 expm1 log log1p log2 mul neg pow "
    "reciprocal relu rsqrt sigmoid sin sqrt square sub tanh"
)
POSTPONED_METHODS = CONVERSIONS.union(_ON_ELEMENTS.split())

SUBSTITUTE: ContextVar[Callable[[Guard, Any], Any] | None] = ContextVar("lanewise", default=None)
"""From a place and the array that is there, what a tracer has in its stead."""


def array_at(place: Guard) -> Any:
    substitute = None if isinstance(place, View) else SUBSTITUTE.get()
    return substitute(place, place.look()) if substitute else place.look()


class View(Pending, Place):
    """A view that is not an operand yet. Any use of it but a further view makes it one."""

    def __init__(self, whole: Guard, step: Callable[[Any], Any]) -> None:
        self.whole = copy(whole)
        self.whole.expected = None
        self.step = step
        self.expected = self

    def look(self) -> Any:
        try:
            return self.step(array_at(self.whole))
        except Exception as error:
            return error

    def holds(self) -> bool:
        return True


def _has_axes(x: Any) -> bool:
    return bool(getattr(_place(x)[1].look(), "shape", ()))


def is_row(x: Any) -> bool:
    """Whether it is a captured array with one axis and several entries, or a table for one."""
    is_computed = isinstance(x, Postponed) and not x.only_converts
    if isinstance(x, Value) or is_computed or not is_captured(x):
        return False
    shape = tuple(getattr(_place(x)[1].look(), "shape", ()))
    return len(shape) == 1 and shape[0] > 1


def _is_one_number(x: Any) -> bool:
    """Whether it is the same for all elements, and cannot be changed in place."""
    if not isinstance(x, Value):
        return x is None or type(x) in (*NUMBER, str)
    return (
        not _has_axes(x)
        if is_captured(x)
        else x.node.is_uniform and not (x.is_array or x.node.free)
    )


def can_postpone(operands: Sequence[Any]) -> bool:
    """Whether they are numbers, and some captured arrays that may yet be viewed."""
    arrays = list(filter(is_pending, operands))
    if not arrays or current().reading.no_grad:
        return False
    others = (x for x in operands if not is_pending(x))
    return all(map(_has_axes, arrays)) and all(map(_is_one_number, others))


def postponed_method(x: Any, name: str) -> Any:
    """A method in POSTPONED_METHODS of a captured array that is not an operand yet."""

    def method(*args: Any, **kwargs: Any) -> Postponed:
        no_grad = current().reading.no_grad

        def apply(y: Any, *given: Any) -> Any:
            with current().reading.setting(no_grad=no_grad):
                return invoke(invoke(getattr, y, name), *given, **kwargs)

        if name in CONVERSIONS:
            return Postponed(lambda y: apply(y, *args), [x], converts=True)
        if not (can_postpone([x, *args]) and all(map(_is_one_number, kwargs.values()))):
            refuse_array(x)
        return Postponed(apply, [x, *args])

    return keeps_identity(method)


def is_captured(x: Any) -> bool:
    """Whether it is an array from outside, or stands for one."""
    return id(x) in current().places if isinstance(x, Value | WholeArray) else is_array(x)


def _place(x: Any) -> tuple[object, Guard]:
    """Where a captured array is found. One that has no lasting place goes by its identity."""
    x = originals(x)[0]
    found = current().places.get(id(x))
    if found and (isinstance(x, Value | WholeArray) or found[1].holds()):
        return found
    return id(x), ItemGuard({0: x}, 0)


def view(x: Any, step: Callable[[Any], Any]) -> Any:
    """What a step that moves no data makes of a captured array. Its text tells it from others."""
    if isinstance(x, Postponed):
        places = [_place(y)[1] for y in x.originals]
        if places[1:] and not observe(_have_one_shape, *places, watched=True):
            refuse_array(x)
        return x.function(*[view(y, step) if is_pending(y) else y for y in x.operands])
    trace, (key, whole) = current(), _place(x)
    if trace.reading.no_grad and hasattr(whole.look(), "detach"):
        key, whole = (key, "detach"), View(whole, methodcaller("detach"))
    key, made = (key, repr(step)), View(whole, step)
    if key in trace.captured:
        return trace.read(key, made)
    trace.places[id(made)] = key, made
    return made


def _have_one_shape(*places: Guard) -> bool:
    return len({tuple(place.look().shape) for place in places}) == 1


def _constant(x: Any) -> bool:
    if isinstance(x, slice):
        x = x.start, x.stop, x.step
    return all(map(_constant, x)) if type(x) is tuple else type(x) is int or x is None or x is ...


def sliced(x: Any, index: Any) -> Any:
    """`x[index]` if that is a view, or None. An entry is a table's, unless it needs a gradient."""
    indices = index if type(index) is tuple else (index,)
    if not (is_captured(x) and _constant(index)):
        return None
    if isinstance(x, Value) and all(i is ... or i == slice(None) for i in indices):
        return None
    is_entry = all(type(i) is int for i in indices)
    if is_entry and isinstance(x, WholeArray):
        return None
    made = view(x, itemgetter(index))
    is_wanted = not (is_entry and isinstance(made, Pending)) or needs_gradient(x)
    return made if is_wanted else None


def needs_gradient(x: Any) -> bool:
    x = originals(x)[0]
    place = current().places.get(id(x))
    return getattr(place[1].look() if place else x, "requires_grad", False) is True


def length_of(x: Any) -> int:
    """The present length of a captured array. Another length has the function read again."""
    return int(observe(_length, _place(x)[1], watched=True))


def _length(place: Guard) -> int:
    return len(place.look())


def as_plain(x: Any) -> Any:
    """What `float` and `math` take of a value. No gradient reaches a captured array that way."""
    trace = current()
    operands = (y.inputs for y in trace.captured.values() if isinstance(y, Value))
    if isinstance(x, Value) and x.inputs and x.inputs <= NO_INPUTS.union(*operands):
        return derive(builtin("detach", x), [x])
    return x


def viewer(x: Any, name: str, otherwise: Callable[[], Any]) -> Any:
    """An attribute in VIEWS. `otherwise` gives the method for arguments that are not constants."""
    if name == "T":
        return view(x, attrgetter(name))
    return keeps_identity(partial(_call, x, name, otherwise))


def _call(x: Any, name: str, otherwise: Callable[[], Any], /, *args: Any, **kwargs: Any) -> Any:
    given = args[0] if len(args) == 1 and isinstance(args[0], tuple | list) else args
    sizes = tuple(map(unwrap, given))
    known = [size for size in sizes if not isinstance(size, Value)]
    if name in ("view", "reshape") and len(known) == len(sizes) - 1 and -1 not in known:
        sizes = tuple(-1 if isinstance(size, Value) else size for size in sizes)
    if not _constant((*sizes, *kwargs.values())):
        return otherwise()(*args, **kwargs)
    return view(x, methodcaller(name, *(sizes if given is args else [sizes]), **kwargs))
