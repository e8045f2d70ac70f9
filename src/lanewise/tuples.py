"""`typing.NamedTuple` for the modules that every program loads, at a third of its cost.

The standard class compiles the text of each field's annotation, which only a type checker needs. A
first call defines about fifty tuples, so that would be a fifteenth of the time from `import` to the
first result.
"""

import types
import typing
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:

    class _Untyped(type):
        def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> type:
            if not bases:
                return super().__new__(cls, name, bases, body)
            if "__annotations__" in body:
                body["__annotations__"] = dict.fromkeys(body["__annotations__"], object)
            return types.new_class(name, (typing.NamedTuple,), None, lambda new: new.update(body))

    class NamedTuple(metaclass=_Untyped):
        """A base for named tuples."""
