"""Calls a kernel in which an element may raise.

A first pass computes only the conditions of its errors, and sums them. If no element raises, the
kernel then runs with no checks. So nothing is written by a call that fails.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lanewise.arrays.adapter import CPU
from lanewise.frontend.flow import Unreachable
from lanewise.frontend.objects.arrays import framed
from lanewise.frontend.trace import current
from lanewise.frontend.value import Value
from lanewise.ir.dtypes import INT32
from lanewise.ir.simplify import const, select
from lanewise.kernel.wrapping import Derived
from lanewise.ops.reducers import SUM
from lanewise.planning.call import Call
from lanewise.runtime._native import DefaultFloatMode
from lanewise.variants.definition import Definition
from lanewise.variants.variant import MayRaise

if TYPE_CHECKING:
    from lanewise.kernel.job import Job, Values


class ErrorPass(NamedTuple):
    """The first pass gives the number of each element's error, or 0. The second has no checks."""

    is_first: bool

    def define(self, source: Definition) -> Definition:
        definition = Derived(source.name, source.signature, source.static, self.trace, source)
        definition.errors, definition.widened = None, source.widened
        definition.bakes_defaults = source.bakes_defaults
        return definition

    def trace(self, source: Definition, /, *args: Any, **kwargs: Any) -> Any:
        if not self.is_first:
            return source(*args, **kwargs)
        with current().scope() as scope, suppress(Unreachable):
            source(*args, **kwargs)
        code = const(0, INT32)
        for number, raised in enumerate(scope.raised, 1):
            code = select(raised.condition, const(number, INT32), code)
        frames = current().frames
        return framed(Value(code, INT32), frames.call) if frames.are_used else Value(code, INT32)


def _passes(job: Job) -> tuple[Job, Job]:
    first = job.replace(derivations=(*job.derivations, ErrorPass(True)), dtypes=None)
    second = job.replace(derivations=(*job.derivations, ErrorPass(False)))
    return first.counted_as_own(), second.counted_as_own()


def checked(job: Job, calls: Sequence[tuple[Call, Values]]) -> Job:
    """Raises the error of the first element that has one, or returns the job without its checks."""
    first, second = job.remember(ErrorPass, lambda: _passes(job))
    for call, values in calls:
        if _is_capturing(call):
            raise MayRaise(job.name)
        counting, is_plain = first.reducing(SUM), call.rules.library != "JAX"
        total = counting.run(values) if is_plain else counting(*values)
        try:
            has_errors = bool(total)
        except TypeError:  # as under `jax.jit`, where the total is not known yet
            raise MayRaise(job.name) from None
        if has_errors:
            codes = first.run(values) if is_plain else first(*values)
            raise _first_error(call, [*values, *call.binding.defaults], codes) from None
    return second


def _is_capturing(call: Call) -> bool:
    if call.device == CPU or call.rules.library == "JAX":
        return False
    if call.rules.library == "PyTorch":
        return bool(sys.modules["torch"].cuda.is_current_stream_capturing())
    return bool(sys.modules["cupy"].cuda.get_current_stream().is_capturing())


def _first_error(call: Call, values: Sequence[Any], codes: Any) -> BaseException:
    index = np.unravel_index(int(codes.reshape(-1).clip(0, 1).argmax()), tuple(codes.shape))
    position = tuple(map(int, index))
    sources = enumerate(call.input_sources)
    elements = [0 if i in call.tables else _element(values[x], position) for i, x in sources]
    numbers = [values[source] for source in call.number_sources]
    with DefaultFloatMode():
        error = call.variant.element_failure(int(codes[position]), numbers, elements)
    error.add_note(f"This was raised for the element at {position}.")
    return error


def _element(array: Any, position: tuple[int, ...]) -> Any:
    array = np.asarray(array) if isinstance(array, list | tuple) else array
    pairs = zip(position[len(position) - array.ndim :], array.shape, strict=True)
    return array[tuple(i if size > 1 else 0 for i, size in pairs)].item()
