"""The primitive that stands for a kernel in a jaxpr, and its rules for `jit` and `vmap`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from lanewise.interop.arguments import changed_error
from lanewise.interop.jax import sharding
from lanewise.interop.jax.job import Job, Request, job_for

kernel_p = Primitive("lanewise")
kernel_p.multiple_results = True


class Bound:
    """The primitive's one parameter: a job, and those of its values that are not arrays.

    A job that gives tangents has an `origin`: the call that it differentiates, and the positions
    among that call's values of those that move.
    """

    __slots__ = ("_key", "_values", "job", "origin", "uniforms")

    def __init__(self, job: Job, values: Sequence[Any], origin: Origin | None) -> None:
        self.job = job
        self.origin = origin
        self.uniforms = job.uniforms(values)
        self._values = job.with_arrays(values, [None] * len(job.call.inputs))
        self._key = (job, origin, job.slots(values))

    def __repr__(self) -> str:
        return repr(self.job)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bound) and self._key == other._key

    def values(self, operands: Sequence[Any]) -> list[Any]:
        """All the call's values, given the primitive's operands, for a rule to call anew."""
        if not self.job.holds():
            raise changed_error(self.job.request.kernel, "JAX traced the call")
        return self.job.with_arrays(self._values, operands)


Origin = tuple[Request, tuple[int, ...]]


def apply(request: Request, values: Sequence[Any], origin: Origin | None = None) -> list[Any]:
    """A call's results, under whatever transformations are in progress."""
    return apply_job(job_for(request, values), values, origin)


def apply_job(job: Job, values: Sequence[Any], origin: Origin | None = None) -> list[Any]:
    arrays = job.arrays(values)
    if job.is_sharded:
        return list(_apply_to_shards(Bound(job, values, origin), *arrays))
    if not job.varies_alike:
        alike = job.with_arrays(values, sharding.made_to_vary_alike(arrays))
        return apply(job.request, alike, origin)
    for array in arrays:
        if isinstance(array, jax.core.Tracer):
            return list(kernel_p.bind(*arrays, kernel=Bound(job, values, origin)))
    return list(job.run(*arrays, *job.resident_uniforms(values)))


def _on_shards(kernel: Bound, *arrays: Any) -> Any:
    job, request = kernel.job, kernel.job.request

    def local(shards: Sequence[Any], across: tuple[Any, ...]) -> list[Any]:
        if not across:
            return apply(request, kernel.values(shards), kernel.origin)
        unrounded = tuple([result.dtype.computed for result in job.launch.results])
        parts = apply(request._replace(dtypes=unrounded), kernel.values(shards), kernel.origin)
        totals = (jax.lax.pmean if request.mean else jax.lax.psum)(parts, across)
        return [total.astype(x.dtype) for total, x in zip(totals, job.results, strict=True)]

    return sharding.map_shards(local, arrays, job.call.shape, request.axes or (), request.keepdims)


_apply_to_shards = jax.jit(_on_shards, static_argnums=0)


def as_array(operand: Any) -> Any:
    """A jaxpr holds its constants as NumPy arrays and Python numbers."""
    return operand if isinstance(operand, jax.Array) else jnp.asarray(operand)


def _evaluate(*operands: Any, kernel: Bound) -> Any:
    return kernel.job.run(*operands, *kernel.uniforms)


def _stage(*operands: Any, kernel: Bound) -> Any:
    return kernel.job.stage(*operands, *kernel.uniforms)


def _batch(operands: Sequence[Any], dims: Sequence[int | None], *, kernel: Bound) -> Any:
    """The batch is one more axis to broadcast over, in front of the others."""
    request, rank = kernel.job.request, len(kernel.job.call.shape)

    def in_front(operand: Any, dim: int | None) -> Any:
        if dim is None:
            return as_array(operand)
        missing = range(1, 2 + rank - operand.ndim)
        return jax.lax.expand_dims(jnp.moveaxis(operand, dim, 0), missing)

    if request.axes is not None:
        request = request._replace(axes=tuple([axis + 1 for axis in request.axes]))
    values = kernel.values(list(map(in_front, operands, dims)))
    results = apply(request, values, kernel.origin)
    return results, [0] * len(results)


kernel_p.def_impl(_evaluate)
kernel_p.def_abstract_eval(lambda *_, kernel: kernel.job.results)
mlir.register_lowering(kernel_p, mlir.lower_fun(_stage, multiple_results=True))
batching.primitive_batchers[kernel_p] = _batch
