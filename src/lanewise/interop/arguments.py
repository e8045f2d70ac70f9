"""What the modules for containers share: they swap some arguments and call the kernel again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lanewise.arrays.adapter import Operand, type_name
from lanewise.arrays.numpy_arrays import from_numpy_dtype
from lanewise.kernel.kernel import Kernel
from lanewise.planning.call import Call
from lanewise.planning.foreach import Entries
from lanewise.variants.variant import Variant


def is_array(value: Any) -> bool:
    """Whether it is an array, or a container of them, of any library."""
    if isinstance(value, (type, np.generic, np.dtype)):
        return False
    return hasattr(type(value), "__array__") or hasattr(type(value), "shape")


class Arguments:
    """A call's `values`: the positional ones, and then those named by `keywords`."""

    def __init__(self, kernel: Kernel, values: tuple[Any, ...], keywords: tuple[str, ...]) -> None:
        self.kernel = kernel
        self.values = values
        self.keywords = keywords

    @classmethod
    def of(cls, kernel: Kernel, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
        return cls(kernel, (*args, *kwargs.values()), tuple(kwargs))

    def labels(self) -> dict[int, str]:
        """The parameter's name for each value that is not static."""
        labels = {}
        slots = self.kernel._specialiser.binding(len(self.values), self.keywords).slots
        for source, label, static in sorted(slots)[: len(self.values)]:
            if not static:
                labels[source] = label
            elif is_array(self.values[source]):
                raise TypeError(f"'{label}' is static, so it takes a constant, not an array")
        return labels

    def replaced(self, values: Mapping[int, Any]) -> Arguments:
        """The call with other values at some positions."""
        changed = tuple([values.get(i, value) for i, value in enumerate(self.values)])
        return Arguments(self.kernel, changed, self.keywords)

    def pass_to(self, function: Callable[..., Any], **options: Any) -> Any:
        count = len(self.values) - len(self.keywords)
        kwargs = dict(zip(self.keywords, self.values[count:], strict=True))
        return function(*self.values[:count], **kwargs, **options)

    def run(self) -> Any:
        return self.pass_to(self.kernel)

    def variant(self) -> Variant:
        """What NumPy arrays of the same dtypes would select. Nothing is computed."""
        operands = {
            i: abstract(self.values[i], label, ())
            for i, label in self.labels().items()
            if is_array(self.values[i])
        }
        return Call(self.kernel._specialiser, self.replaced(operands).values, self.keywords).variant


def abstract(array: Any, label: str, shape: tuple[int, ...]) -> Operand:
    if not isinstance(array.dtype, np.dtype):
        raise TypeError(
            f"'{label}' holds {array.dtype}; a kernel takes NumPy's numeric dtypes here"
        )
    return Operand.abstract(from_numpy_dtype(array.dtype, label), shape)


def call_each(kernel: Kernel, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    """A foreach, as one call for each entry."""
    keywords = tuple(kwargs)
    entries = Entries(kernel._specialiser, (*args, *kwargs.values()), keywords, None)
    rows = [Arguments(kernel, entries.values_at(i), keywords).run() for i in range(entries.count)]
    if rows and isinstance(rows[0], tuple):
        return tuple(map(list, zip(*rows, strict=True)))
    return rows


def refuse_out(out: Any, library: str) -> None:
    if out is not None:
        raise TypeError(f"a call on {library} objects takes no 'out'; use the value returned")


def changed_error(kernel: Kernel, since: str) -> RuntimeError:
    """For work that is done after its call, and would now be that of another function."""
    return RuntimeError(
        f"a variable that `{kernel.__name__}` reads has changed since {since}, so it is no longer "
        "the same function; pass the value as an argument"
    )


def cannot_join(label: str, value: Any, library: str) -> TypeError:
    return TypeError(
        f"'{label}' is a {type_name(type(value))}, which cannot join {library} objects in a call; "
        "convert it first"
    )
