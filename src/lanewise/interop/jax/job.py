"""A call on JAX arrays of known types: its results' types, and the function that runs it."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lanewise.arrays.adapter import Operand, type_name
from lanewise.arrays.libraries import adapter_for
from lanewise.arrays.numpy_arrays import from_numpy_dtype, to_numpy_dtype
from lanewise.devices.cpu import cpu_device
from lanewise.interop.jax import sharding
from lanewise.interop.jax.launching import launch_p
from lanewise.ir.dtypes import DType
from lanewise.ir.promotion import Strength, jax_rules
from lanewise.kernel.kernel import Kernel
from lanewise.planning.call import Call
from lanewise.planning.launch import Launch, Reduction
from lanewise.runtime import _native
from lanewise.runtime.planning_lock import PLANNING
from lanewise.variants.kinds import ConstantArgument, NumberArgument, slots_of

# Room for the distinct shapes that one kernel meets in a large model, several times over.
JOB_LIMIT = 1024


class Request(NamedTuple):
    """A call apart from its values, the last of which have these `keywords`."""

    kernel: Kernel
    keywords: tuple[str, ...] = ()
    axes: tuple[int, ...] | None = None
    """Those that are added along."""
    keepdims: bool = True
    mean: bool = False
    dtypes: tuple[DType, ...] | None = None
    """In place of the outputs' own."""


def _describe(request: Request, values: Sequence[Any]) -> Call:
    """Checks and types a call. Nothing is compiled or run."""
    binding = request.kernel._specialiser.binding(len(values), request.keywords)
    operands = [*values, *binding.defaults]
    for source, label, static in binding.slots:
        if isinstance(operands[source], jax.Array):
            operands[source] = operand_for(jax.typeof(operands[source]), label)
        elif not static and (adapter := adapter_for(type(operands[source]))):
            raise TypeError(
                f"'{label}' is a {adapter.name} array, but another argument is a JAX array; "
                "the arrays of a call must come from one library"
            )
    rules = jax_rules(jax.config.jax_enable_x64)
    given = tuple(operands[: len(values)])
    return Call(request.kernel._specialiser, given, request.keywords, rules=rules)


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


class Job:
    """A request on values of fixed types. It holds while its variant's guards do."""

    def __init__(self, request: Request, values: Sequence[Any]) -> None:
        self.request = request
        self.call = call = _describe(request, values)
        self.launch = Launch(call, _reduction(request, len(call.variant.dtypes)))
        self._defaults = call.specialiser.binding(len(values), request.keywords).defaults
        self._recent: tuple[bytes | None, tuple[Any, ...] | None] = None, None
        types = [jax.typeof(array) for array in self.arrays(values)]
        self.is_sharded = sharding.are_sharded(types)
        self.varies_alike = sharding.vary_alike(types)
        self.results = self._result_types(types)
        with PLANNING, _native.DefaultFloatMode():
            self._prologue, self._code = cpu_device().prologue(self.launch.program)

    def __repr__(self) -> str:
        return str(self.request.kernel.__name__)

    def holds(self) -> bool:
        return all(guard.holds() for guard in self.call.variant.guards)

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
        with _native.DefaultFloatMode():
            slots = slots_of(self._numbers(values))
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
            with PLANNING, _native.DefaultFloatMode():
                raise self.call.variant.failure(check, self._numbers(values))
        return (np.frombuffer(uniforms, np.uint8),) if count else ()

    def resident_uniforms(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """As `uniforms`, but numbers that come twice in a row are kept on the device."""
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
                return uniforms  # a trace or a mesh has claimed the copy, so it serves no other
            self._recent = slots, resident
        return resident

    def stage(self, *operands: Any) -> Sequence[Any]:
        """Adds the launch to the computation that JAX is tracing."""
        if self.launch.layout is None:
            return [self._without_terms(result) for result in self.results]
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
        values = (*values, *self._defaults)
        return [_as_number(values[source]) for source in self.call.number_sources]

    def _without_terms(self, result: Any) -> Any:
        undefined = complex(math.nan, math.nan) if result.dtype.kind == "c" else math.nan
        zero = result.dtype.type(0).item()
        fill = undefined if self.request.mean else zero
        return jnp.full(result.shape, fill, None if result.weak_type else result.dtype)

    def _result_types(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        types, strengths = [], self.call.variant.strengths
        for (shape, _, dtype), strength in zip(self.launch.results, strengths, strict=True):
            could_be_weak = dtype.kind != "b" and dtype is self.call.rules.default(dtype)
            weak = strength is Strength.WEAK and could_be_weak and self.request.axes is None
            types.append(sharding.local_type(arguments, shape, to_numpy_dtype(dtype), weak))
        return tuple(types)


def _reduction(request: Request, output_count: int) -> Reduction | None:
    if request.axes is not None:
        return Reduction(request.axes, request.keepdims, request.mean, dtypes=request.dtypes)
    if request.dtypes is not None:
        return Reduction((), True, summed=(False,) * output_count, dtypes=request.dtypes)
    return None


def _as_number(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def job_for(request: Request, values: Sequence[Any]) -> Job:
    """Jobs are kept with their kernel, so that both are freed together."""
    jobs: dict[object, Job] = request.kernel.__dict__.setdefault("_jax_jobs", {})
    kinds = list(map(_kind, values))
    if request.kernel._definition.static:
        for slot in request.kernel._specialiser.binding(len(values), request.keywords).slots:
            if slot.static and slot.source < len(values):
                kinds[slot.source] = ConstantArgument(values[slot.source])
    key = (request, jax.config.jax_enable_x64, *kinds)
    try:
        job = jobs.get(key)
    except TypeError:  # a value that has no hash, which the job refuses by name
        return Job(request, values)
    if job is None or not job.holds():
        if len(jobs) >= JOB_LIMIT:
            jobs.clear()
        job = jobs[key] = Job(request, values)
    return job


def _kind(value: Any) -> object:
    """All that a job depends on, unless the value goes to a static parameter."""
    if type(value) is float:
        return float
    if isinstance(value, jax.Array):
        return value.aval
    if isinstance(value, (int, float, complex, np.generic)):
        number = _as_number(value)
        return type(value), NumberArgument.of(number) if isinstance(number, int) else None
    return ConstantArgument(value)
