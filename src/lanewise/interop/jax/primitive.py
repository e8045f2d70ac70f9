"""The primitive that stands for a kernel in a jaxpr, and its rules for `jit` and `vmap`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from lanewise.axes import Frame, frame_for
from lanewise.interop.errors import changed_error
from lanewise.interop.jax import releases, sharding
from lanewise.interop.jax.typed import TypedJob, typed_job
from lanewise.interop.pieces import combined, placed
from lanewise.kernel.job import Job, Values
from lanewise.kernel.piecewise import SplitTotal, Step, plan_steps, run_steps
from lanewise.ops.reducers import SUM
from lanewise.planning.call import Call

kernel_p = Primitive("lanewise")
kernel_p.multiple_results = True


class BoundJob:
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
        return isinstance(other, BoundJob) and self._key == other._key

    def values(self, operands: Sequence[Any]) -> list[Any]:
        """Puts the primitive's operands back among the call's other values, for a rule to use."""
        if not self.typed.selection.is_current():
            raise changed_error(self.typed.job, "JAX traced the call")
        return self.typed.with_arrays(self._values, operands)


def apply(job: Job, values: Sequence[Any]) -> list[Any]:
    """A job's results, under whatever transformations are in progress."""
    return apply_typed(typed_job(job, values), values)


def apply_typed(typed: TypedJob, values: Sequence[Any]) -> list[Any]:
    arrays = typed.arrays(values)
    if typed.spread and typed.call.variant.frames is None:
        return _apply_to_shards(BoundJob(typed, values), *arrays)
    if not typed.varies_alike:
        return apply(typed.job, typed.with_arrays(values, sharding.made_to_vary_alike(arrays)))
    if typed.spread:
        # A job with reductions is differentiated whole, so that its gradient has totals of its own.
        arrays = typed.spread.placed(arrays)
        typed = typed_job(typed.job, values := typed.with_arrays(values, arrays))
        return list(kernel_p.bind(*arrays, kernel=BoundJob(typed, values)))
    for array in arrays:
        if isinstance(array, jax.core.Tracer):
            return list(kernel_p.bind(*arrays, kernel=BoundJob(typed, values)))
    return list(typed.run(*arrays, *typed.resident_uniforms(values)))


def _on_shards(kernel: BoundJob, *arrays: Any) -> list[Any]:
    job, call, spread = kernel.typed.job, kernel.typed.call, kernel.typed.spread
    assert spread is not None
    values, outputs = kernel.values(spread.placed(arrays)), kernel.typed.launch.frames
    if call.variant.frames is None:
        return _map_shards(job, call, values, spread, outputs)
    frames = [frame_for(x.shape) if isinstance(x, jax.Array) else None for x in values]
    job = job.framed(frames)
    if not (steps := plan_steps(job, call, frames, spread.cut)):
        return _map_shards(job, call, values, spread, outputs)
    lengths = [call.shape[axis] for axis in sorted(spread.cut)]

    def run(step: Step, totals: Values) -> list[Any]:
        own = [
            x if frame is None or i in job.tables else spread.without(x, step.lacking)
            for i, (x, frame) in enumerate(zip(values, frames, strict=True))
        ]
        # Each shard's accumulator is one entry along the axes that the total runs across.
        made = [
            tuple(
                [axis if axis in x.across else y for axis, y in enumerate(x.frame, -len(x.frame))]
            )
            for x in step.totals
        ]
        made += [outputs[i] for i in step.outputs]
        return _map_shards(step.job, call, [*own, *totals, *lengths], spread, made, step.lacking)

    def combine(total: SplitTotal, parts: Any) -> Any:
        with jax.sharding.use_abstract_mesh(spread.mesh):
            if total.reducer is SUM:
                return jnp.sum(parts, total.across, parts.dtype, keepdims=True)
            return combined(total, jax.sharding.reshard(parts, spread.spec(total.frame)))

    return run_steps(steps, run, combine)


def _map_shards(
    job: Job,
    call: Call,
    values: Sequence[Any],
    spread: sharding.Spread,
    outputs: Sequence[Frame],
    lacking: frozenset[int] = frozenset(),
) -> list[Any]:
    """Runs a job on each device's part of a call, which does not run along the `lacking` axes."""
    arrays = {i: x for i, x in enumerate(values) if isinstance(x, jax.Array)}

    def local(*shards: Any) -> list[Any]:
        own = dict(zip(arrays, shards, strict=True))
        piece, extra = job, cast(Values, ())
        if call.variant.axes:
            piece, extra = placed(job, call, *spread.place(lacking), call.shape)
        return apply(piece, [*[own.get(i, x) for i, x in enumerate(values)], *extra])

    return spread.map(local, list(arrays.values()), outputs)


_compiled_for_shards = jax.jit(_on_shards, static_argnums=0)


def _apply_to_shards(kernel: BoundJob, *arrays: Any) -> list[Any]:
    with releases.batch_axes_allowed():
        return list(_compiled_for_shards(kernel, *arrays))


def as_array(operand: Any) -> Any:
    """Converts an operand, since a jaxpr holds its constants as NumPy arrays and Python numbers."""
    return operand if isinstance(operand, jax.Array) else jnp.asarray(operand)


def _evaluate(*operands: Any, kernel: BoundJob) -> Any:
    if kernel.typed.spread:
        return _apply_to_shards(kernel, *map(as_array, operands))
    return kernel.typed.run(*operands, *kernel.uniforms)


def _stage(*operands: Any, kernel: BoundJob) -> Any:
    if kernel.typed.spread:
        return _on_shards(kernel, *map(as_array, operands))
    return kernel.typed.stage(*operands, *kernel.uniforms)


def _batch(operands: Sequence[Any], dims: Sequence[int | None], *, kernel: BoundJob) -> Any:
    """The rule for `vmap`. The batch becomes one more axis in front of the others."""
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
