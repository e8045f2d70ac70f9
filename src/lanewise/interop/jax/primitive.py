"""The primitive that stands for a kernel in a jaxpr, and its rules for `jit` and `vmap`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from lanewise.interop.errors import changed_error
from lanewise.interop.jax import releases, sharding
from lanewise.interop.jax.typed import TypedJob, typed_job
from lanewise.interop.pieces import Pieces, placed
from lanewise.kernel.job import Job
from lanewise.planning.results import as_tuple

kernel_p = Primitive("lanewise")
kernel_p.multiple_results = True


class Bound:
    """The primitive's one parameter: a typed job, and those of its values that are not arrays."""

    __slots__ = ("_key", "_values", "typed", "uniforms")

    def __init__(self, typed: TypedJob, values: Sequence[Any]) -> None:
        self.typed = typed
        self.uniforms = typed.uniforms(values)
        self._values = typed.with_arrays(values, [None] * len(typed.call.inputs))
        self._key = (typed, typed.slots(values))

    def __repr__(self) -> str:
        return repr(self.typed)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bound) and self._key == other._key

    def values(self, operands: Sequence[Any]) -> list[Any]:
        """All the call's values, given the primitive's operands, for a rule to call anew."""
        if not self.typed.selection.is_current():
            raise changed_error(self.typed.job, "JAX traced the call")
        return self.typed.with_arrays(self._values, operands)


def apply(job: Job, values: Sequence[Any]) -> list[Any]:
    """A job's results, under whatever transformations are in progress."""
    return apply_typed(typed_job(job, values), values)


def apply_typed(typed: TypedJob, values: Sequence[Any]) -> list[Any]:
    arrays = typed.arrays(values)
    if typed.is_sharded:
        with releases.batch_axes_allowed():
            return list(_apply_to_shards(Bound(typed, values), *arrays))
    if not typed.varies_alike:
        return apply(typed.job, typed.with_arrays(values, sharding.made_to_vary_alike(arrays)))
    for array in arrays:
        if isinstance(array, jax.core.Tracer):
            return list(kernel_p.bind(*arrays, kernel=Bound(typed, values)))
    return list(typed.run(*arrays, *typed.resident_uniforms(values)))


def _on_shards(kernel: Bound, *arrays: Any) -> Any:
    reduction = kernel.typed.job.reduction
    call, reducers = kernel.typed.call, kernel.typed.reducers

    def local(shards: Sequence[Any], across: tuple[Any, ...], spec: list[Any]) -> list[Any]:
        job, values = kernel.typed.job, kernel.values(shards)
        if call.variant.axes:
            pairs = zip(spec, call.shape, strict=True)
            shape = tuple([n // jax.lax.axis_size(x) if x else n for x, n in pairs])
            starts = [
                jax.lax.axis_index(x) * n if x else 0 for x, n in zip(spec, shape, strict=True)
            ]
            job, extra = placed(job, call, starts, shape, call.shape)
            values += extra
        if not (across and job.reduction):
            return apply(job, values)
        pieces = Pieces(job, call)
        parts = zip(apply(pieces.unrounded(), values), reducers, strict=True)
        totals = [getattr(jax.lax, f"p{y.combine}")(x, across) if y else x for x, y in parts]
        count = math.prod(call.shape[axis] for axis in job.reduction.axes)
        return list(as_tuple(pieces.finished(totals, [count] * len(totals))))

    return sharding.map_shards(local, arrays, call.shape, reduction, reducers, call.tables)


_apply_to_shards = jax.jit(_on_shards, static_argnums=0)


def as_array(operand: Any) -> Any:
    """A jaxpr holds its constants as NumPy arrays and Python numbers."""
    return operand if isinstance(operand, jax.Array) else jnp.asarray(operand)


def _evaluate(*operands: Any, kernel: Bound) -> Any:
    return kernel.typed.run(*operands, *kernel.uniforms)


def _stage(*operands: Any, kernel: Bound) -> Any:
    return kernel.typed.stage(*operands, *kernel.uniforms)


def _batch(operands: Sequence[Any], dims: Sequence[int | None], *, kernel: Bound) -> Any:
    """The batch is one more axis to broadcast over, in front of the others."""
    rank, sources = len(kernel.typed.call.shape), kernel.typed.call.input_sources
    mapped = [source for source, dim in zip(sources, dims, strict=True) if dim is not None]
    kernel.typed.job.refuse_table_batches(mapped)

    def in_front(operand: Any, dim: int | None) -> Any:
        if dim is None:
            return as_array(operand)
        missing = range(1, 2 + rank - operand.ndim)
        return jax.lax.expand_dims(jnp.moveaxis(operand, dim, 0), missing)

    job, frames = kernel.typed.job, kernel.typed.call.variant.input_frames
    if kernel.typed.call.variant.frames is not None:
        by_source = dict(zip(sources, frames, strict=True))
        job = job.replace(frames=tuple(map(by_source.get, range(job.count))))
    results = apply(job.batched(), kernel.values(list(map(in_front, operands, dims))))
    return results, [0] * len(results)


kernel_p.def_impl(_evaluate)
kernel_p.def_abstract_eval(lambda *_, kernel: kernel.typed.results)
mlir.register_lowering(kernel_p, mlir.lower_fun(_stage, multiple_results=True))
batching.primitive_batchers[kernel_p] = _batch
