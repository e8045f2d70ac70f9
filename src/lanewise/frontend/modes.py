"""How a function is being read, and what has been learnt about it on the way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lanewise.ir.node import Node


class Setting:
    """What stands for a library's context manager: the modes in which its block is read."""

    def __init__(self, **modes: Any) -> None:
        self.modes = modes


class Reading:
    """Part of a trace. `inlining.py` reads a function again when it learns that it chose badly."""

    def __init__(self) -> None:
        self.entered = False
        """Whether the kernel's own function has been entered."""
        self.as_elements = False
        """Whether an array must be taken for one of its elements, whatever is asked of it."""
        self.is_vectorised = False
        """Whether that is so because a wrapper, such as `np.vectorize`, passes it numbers."""
        self.falls_back = False
        """Whether that is so because the function could not be compiled for whole arrays."""
        self.as_arrays = False
        """Whether the function is known to be written for whole arrays."""
        self.uses_arrays = False
        """Whether it has done something that works only on arrays, such as `x.exp()`."""
        self.uses_methods = False
        """Whether that was more than a call of one of PyTorch's functions."""
        self.tests_class = False
        """Whether it has asked if a value is an array, so that it may have a branch for numbers."""
        self.lacks_call = False
        """Whether the arrays' shapes and device will never be known, as under `foreach`."""
        self.asked_class = False
        """Whether `type` has answered for an element, and not for its array."""
        self.assumed_elements = False
        """Whether something was read that would mean another thing in code for whole arrays."""
        self.branched = False
        """Whether it has branched on an element, which code for whole arrays cannot do."""
        self.as_numbers: tuple[Node, ...] = ()
        """What it has branched on or given to `math`, which a total may be but an array not."""
        self.reduces_all = False
        """Whether it has used a library's reduction with no axis, which also takes one number."""
        self.array_answers = 0
        """How many times `isinstance` has answered for the array and not for its element."""
        self.has_selections = False
        """Whether `x[mask]` has been read."""
        self.could_defer = False
        """Whether a branch on Python numbers could not be compiled."""
        self.defers = False
        """Whether such a branch becomes an error of the calls that take it."""
        self.no_grad = False
        """Whether results carry no gradient, as under `torch.no_grad`."""
        self.is_scripted = False
        """Whether the function was given to `torch.jit.script`."""
        self.sets_globals = False
        """Whether a `with` statement is being entered or left, which may set a global."""
        self.ignores_warnings: bool | None = None
        """Whether warnings are ignored. It is None outside `warnings.catch_warnings`."""
        self.makes_iterator = False
        """Whether an `__iter__` is being read, whose iterator is then used just once."""
        self.in_message = False
        """Whether an error's message is being read, whose text need not be complete."""
        self.loop_start = -1
        """The serial number of the first value that the innermost loop's body made."""
        self.only_where: tuple[object, int] | None = None
        """Under `if mask.any()`: the mask, through which alone older values may be changed."""
        self.bounds: dict[Node, int] = {}
        """A bound on the size of each loop counter."""
        self.rounded: dict[object, Node] = {}
        """For some exact integers, a cheaper way to their value as a float."""
        self.followed: dict[Node, list[Node]] = {}
        """The arguments of each result of an `autograd.Function`, which the graph may not show."""
        self.views: dict[int, Any] = {}
        """By identity, the tuples that stand for views of the kernel's own containers."""
        self.counted: set[object] = set()
        """The `for` statements that were found too large to unroll."""

    @contextmanager
    def setting(self, **modes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in modes}
        vars(self).update(modes)
        try:
            yield
        finally:
            vars(self).update(before)
