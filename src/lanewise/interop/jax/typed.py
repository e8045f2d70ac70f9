"""A job on JAX arrays of known types: its results' types, and the function that runs it."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lanewise.arrays.adapter import Operand, type_name
from lanewise.arrays.numpy_arrays import from_numpy_dtype, to_numpy_dtype
from lanewise.devices.cpu import cpu_device
from lanewise.interop.jax import sharding
from lanewise.interop.jax.launching import launch_p
from lanewise.ir.promotion import Rules, Strength, jax_rules
from lanewise.kernel.job import Job
from lanewise.locks import PLANNING
from lanewise.runtime import _native
from lanewise.variants.kinds import ConstantArgument, NumberArgument


def present_rules() -> Rules:
    return jax_rules(jax.config.jax_enable_x64)


def operand_for(aval: Any, label: str) -> Operand:
    if not isinstance(aval.dtype, np.dtype):
        raise TypeError(f"'{label}' has dtype {aval.dtype}; a kernel takes arrays of numbers")
    for length in aval.shape:
        if not isinstance(length, int):
            raise TypeError(
                f"'{label}' has shape {aval.shape}; a kernel needs lengths that are known, "
                f"not a {type_name(type(length))}"
            )
    strength = Strength.WEAK if aval.weak_type else Strength.STRONG
    return Operand.abstract(from_numpy_dtype(aval.dtype, label), aval.shape, strength=strength)


class TypedJob:
    """A job on values of fixed types. It is valid while the guards of its `selection` hold."""

    def __init__(self, job: Job, values: Sequence[Any]) -> None:
        operands = [
            operand_for(jax.typeof(x), label) if isinstance(x, jax.Array) else x
            for x, label in zip(values, job.labels, strict=True)
        ]
        self.job = job
        self.call = job.describe(tuple(operands), rules=present_rules())
        self.selection = self.call.selection()
        self.guards = self.selection.guards
        self.launch = job.launch(self.call)
        self._recent: tuple[bytes | None, tuple[Any, ...] | None] = None, None
        types = [jax.typeof(array) for array in self.arrays(values)]
        is_sharded = sharding.are_sharded(types)
        self.spread = sharding.Spread(types, self.call) if is_sharded else None
        self.varies_alike = sharding.vary_alike(types)
        self.results = self._result_types(types)
        with PLANNING, _native.DefaultFloatMode():
            self._prologue, self._code = cpu_device().prologue(self.launch.program)

    def __repr__(self) -> str:
        return self.job.name

    def arrays(self, values: Sequence[Any]) -> list[Any]:
        return [values[source] for source in self.call.input_sources]

    def with_arrays(self, values: Sequence[Any], arrays: Sequence[Any]) -> list[Any]:
        """The values, with other arrays in place of theirs."""
        replaced = list(values)
        for source, array in zip(self.call.input_sources, arrays, strict=True):
            replaced[source] = array
        return replaced

    def slots(self, values: Sequence[Any]) -> bytes:
        """The Python numbers, as the prologue reads them."""
        slots = self.launch.slots(self._numbers(values))
        return struct.pack(f"={len(slots)}Q", *slots)

    def uniforms(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Does the arithmetic among the Python numbers, and raises if a check on them fails.

        Returns the arguments that follow the arrays in `stage` and `run`: one, or none.
        """
        if not self._prologue:
            return ()
        count = len(self.launch.program.uniforms)
        check, uniforms = _native.compute_uniforms(self._prologue, self.slots(values), count)
        if check:
            raise self.call.failure(check, self._numbers(values))
        return (np.frombuffer(uniforms, np.uint8),) if count else ()

    def resident_uniforms(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Like `uniforms`, but keeps them on the device once the same numbers have come twice."""
        if not self._prologue:
            return ()
        slots, (last, resident) = self.slots(values), self._recent
        if slots != last:
            uniforms = self.uniforms(values)
            self._recent = slots, None
            return uniforms
        if resident is None:
            uniforms = self.uniforms(values)
            resident = tuple(map(jax.device_put, uniforms))
            if any(isinstance(x, jax.core.Tracer) or x.committed for x in resident):
                return uniforms  # a trace or a mesh has claimed the copy, so no other may use it
            self._recent = slots, resident
        return resident

    def stage(self, *operands: Any) -> Sequence[Any]:
        """Adds the launch to the computation that JAX is tracing."""
        if self.launch.layout is None:
            return list(map(jnp.zeros_like, self.results))
        staged: Sequence[Any] = launch_p.bind(*operands, launch=self.launch, results=self.results)
        return staged

    @cached_property
    def _compiled(self) -> Any:
        def lanewise(*operands: Any) -> Any:
            return self.stage(*operands)

        return jax.jit(lanewise, keep_unused=True)

    def run(self, *operands: Any) -> Any:
        if jax.config.jax_disable_jit:
            with jax.disable_jit(False):
                return self._compiled(*operands)
        return self._compiled(*operands)

    def _numbers(self, values: Sequence[Any]) -> list[Any]:
        values = (*values, *self.call.binding.defaults)
        return [_as_number(values[source]) for source in self.call.number_sources]

    def _result_types(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        types = []
        for output, (shape, _, dtype) in enumerate(self.launch.results):
            weak = self.call.variant.strengths[output] is Strength.WEAK
            weak = weak and dtype.kind != "b" and dtype is self.call.rules.default(dtype)
            spec = self.spread.spec(self.launch.frames[output]) if self.spread else None
            types.append(sharding.result_type(arguments, shape, to_numpy_dtype(dtype), weak, spec))
        return tuple(types)


def _as_number(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def typed_job(job: Job, values: Sequence[Any]) -> TypedJob:
    kinds = list(map(_kind, values))
    for position in job.static:
        kinds[position] = ConstantArgument(values[position])
    return job.remember_guarded((jax.config.jax_enable_x64, *kinds), partial(TypedJob, job, values))


def _kind(value: Any) -> object:
    """All that a typed job depends on, unless the value goes to a static parameter."""
    if type(value) is float:
        return float
    if isinstance(value, jax.Array):
        return value.aval
    if isinstance(value, (int, float, complex, np.generic)):
        number = _as_number(value)
        return type(value), NumberArgument.of(number) if isinstance(number, int) else None
    return ConstantArgument(value)
