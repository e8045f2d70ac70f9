"""Checks of the further parameters that many families' formulas and spellings take."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.frontend.conversion import truth
from lanewise.frontend.errors import KernelError
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ops.record import Op


def refuse(condition: Any, error: BaseException) -> None:
    """Makes the call raise where a condition holds, if that depends on Python numbers alone."""
    if truth(condition).is_uniform:
        current().check(truth(condition), error)


def with_parameters(op: Op, x: Any, *parameters: Any) -> list[Value]:
    """The operand and its parameters in one type, which a Python number does not widen."""
    return op.unify(*op.unify(x), *parameters)


def refuse_change(option: str, given: Any) -> None:
    """Refuses an option that has a library's function overwrite its argument."""
    message = (
        f"`{option}` would change the argument, which a kernel cannot do; leave it out and use "
        "the result, or pass the array as the kernel's `out`"
    )
    refuse(given, KernelError(message))


def functional(formula: Callable[..., Value], inplace: bool = True) -> Callable[..., Value]:
    """A formula as PyTorch spells it: its operand is `input`, and `inplace` may come last."""
    first, *rest = inspect.signature(formula).parameters.values()
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    last = [inspect.Parameter("inplace", kind, default=False)] if inplace else []
    signature = inspect.Signature([first.replace(name="input", kind=kind), *rest, *last])

    def spelling(*args: Any, **kwargs: Any) -> Value:
        given = signature.bind(*args, **kwargs).arguments
        refuse_change("inplace=True", given.pop("inplace", False))
        return formula(given.pop("input"), **given)

    vars(spelling).update(__signature__=signature, is_functional=True)
    return spelling


def with_operand_names(op: Op, names: Sequence[str]) -> Callable[..., Value]:
    """A built-in whose leading operands may be keywords. Each entry has one operand's names."""

    def spelling(*args: Any, **kwargs: Any) -> Value:
        for choices in names[len(args) :]:
            given = [name for name in choices.split() if name in kwargs]
            if not given:
                break
            args = (*args, kwargs.pop(given[0]))
        return op(*args, **kwargs)

    # A call with the wrong arguments is explained by the formula's signature.
    vars(spelling)["formula"] = op.formula
    return spelling
