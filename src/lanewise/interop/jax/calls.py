"""Where calls on JAX arrays and tracers arrive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from lanewise.arrays.adapter import CPU
from lanewise.interop.arguments import call_each
from lanewise.interop.jax import derivatives
from lanewise.interop.jax.job import Request, job_for, operand_for
from lanewise.interop.jax.primitive import apply_job
from lanewise.ir.promotion import Rules, jax_rules
from lanewise.kernel.kernel import Kernel
from lanewise.layout.broadcast import normalise_axes
from lanewise.planning.foreach import Entries
from lanewise.planning.launch import Reduction

derivatives.register()


def claims(values: Sequence[Any]) -> bool:
    return any(isinstance(value, jax.Array) for value in values)


def unwrap(value: Any) -> Any:
    if not isinstance(value, jax.Array):
        return value
    operand = operand_for(jax.typeof(value), "an argument")
    if not isinstance(value, jax.core.Tracer):
        device = min(value.devices(), key=lambda device: device.id)
        operand.device = CPU if device.platform == "cpu" else device.local_hardware_id
    return operand


def rules() -> Rules:
    return jax_rules(jax.config.jax_enable_x64)


def call(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    _refuse_out(out)
    return _run(Request(kernel, tuple(kwargs)), (*args, *kwargs.values()))


def reduce(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], reduction: Reduction
) -> Any:
    values = (*args, *kwargs.values())
    rank = max(value.ndim for value in values if isinstance(value, jax.Array))
    axes = tuple(sorted(normalise_axes(reduction.axis, rank)))
    request = Request(kernel, tuple(kwargs), axes, bool(reduction.keepdims), reduction.mean)
    return _run(request, values)


def foreach(kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    _refuse_out(out)
    entries = Entries(kernel._specialiser, (*args, *kwargs.values()), tuple(kwargs), None)
    for entry in range(entries.count):
        if not claims(entries.values_at(entry)):
            raise TypeError(
                f"entry {entry} has no JAX array, but another has; "
                "the arrays of a foreach must come from one library"
            )
    return call_each(kernel, args, kwargs)


def concatenate(parts: Sequence[Any], axis: int, out: Any) -> Any:
    _refuse_out(out)
    return jnp.concatenate(parts, axis)


def _run(request: Request, values: Sequence[Any]) -> Any:
    job = job_for(request, values)
    results = apply_job(job, values)
    return tuple(results) if job.call.variant.returns_tuple else results[0]


def _refuse_out(out: Any) -> None:
    if out is not None:
        raise TypeError("a call on JAX arrays takes no 'out', since they are immutable")
