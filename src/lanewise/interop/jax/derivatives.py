"""The primitive's rules for differentiation. Each applies it again, so derivatives nest.

JAX gets a gradient by transposing the computation of tangents. The transpose of a tangent kernel
is the backward kernel, which recomputes from the inputs, so nothing else is kept for it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from lanewise.arrays.numpy_arrays import from_numpy_dtype
from lanewise.interop.jax.job import Job, Request
from lanewise.interop.jax.primitive import Bound, apply, as_array, kernel_p
from lanewise.kernel.derivatives import backward_kernel, tangent_kernel


def register() -> None:
    ad.primitive_jvps[kernel_p] = _jvp
    ad.primitive_transposes[kernel_p] = _transpose


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, kernel: Bound) -> Any:
    job, request = kernel.job, kernel.job.request
    results = kernel_p.bind(*primals, kernel=kernel)
    moved = [ad.Zero(result.to_tangent_aval()) for result in job.results]
    directions = {
        source: as_array(tangent)
        for source, operand, tangent in zip(
            job.call.input_sources, job.call.inputs, tangents, strict=True
        )
        if operand.dtype.is_inexact and type(tangent) is not ad.Zero
    }
    dtypes = tuple([result.dtype for result in job.launch.results])
    if directions and any(dtype.is_inexact for dtype in dtypes):
        values, moving = kernel.values(list(map(as_array, primals))), tuple(directions)
        derived = tangent_kernel(request.kernel, len(values), request.keywords, moving)
        linear = request._replace(kernel=derived, keywords=(), dtypes=dtypes)
        found = apply(linear, [*values, *directions.values()], (request, moving))
        moved = [x if _has_tangent(job, i) else moved[i] for i, x in enumerate(found)]
    return results, moved


def _has_tangent(job: Job, output: int) -> bool:
    return job.call.variant.dtypes[output].is_inexact


def _transpose(cotangents: Sequence[Any], *operands: Any, kernel: Bound) -> list[Any]:
    sources = kernel.job.call.input_sources
    values = kernel.values([x if ad.is_undefined_primal(x) else as_array(x) for x in operands])
    unknown = {i: values[i].aval for i in sources if ad.is_undefined_primal(values[i])}
    weights = [None if type(x) is ad.Zero else as_array(x) for x in cotangents]
    if all(weight is None for weight in weights):
        return [None] * len(operands)
    if kernel.origin is not None:
        request, moving = kernel.origin
        count = len(values) - len(moving)
        if min(unknown) >= count:
            wanted = {moving[i - count]: aval for i, aval in unknown.items()}
            found = _pull_back(kernel.job, request, values[:count], wanted, weights)
            return [found.get(moving[i - count]) if i >= count else None for i in sources]
    # The kernel is linear in the unknown values, so its gradient is the same anywhere.
    values = [jnp.zeros_like(unknown[i]) if i in unknown else x for i, x in enumerate(values)]
    found = _pull_back(kernel.job, kernel.job.request, values, unknown, weights)
    return [found.get(i) for i in sources]


def _pull_back(
    job: Job,
    request: Request,
    values: Sequence[Any],
    wanted: Mapping[int, Any],
    weights: Sequence[Any],
) -> dict[int, Any]:
    """The cotangents, of the `wanted` types, for the values at those positions.

    `job` gives the shape and the sum. A backward kernel follows PyTorch's convention for complex
    numbers, which is the conjugate of JAX's.
    """
    shape, axes = job.call.shape, job.request.axes or ()
    given = tuple([weight is not None for weight in weights])
    extra = [_conjugate(weight) for weight in weights if weight is not None]
    if not job.request.keepdims:
        extra = [jax.lax.expand_dims(weight, axes) for weight in extra]
    if job.request.mean:
        extra.append(1 / max(1, math.prod(shape[axis] for axis in axes)))
    found = {}
    for summed, positions in _by_summed_axes(wanted, shape):
        derived = backward_kernel(
            request.kernel, len(values), request.keywords, positions, given, job.request.mean
        )
        dtypes = tuple([from_numpy_dtype(wanted[i].dtype, "a gradient") for i in positions])
        results = apply(Request(derived, (), summed or None, dtypes=dtypes), [*values, *extra])
        for position, result in zip(positions, results, strict=True):
            found[position] = _conjugate(result).reshape(wanted[position].shape)
    return found


def _by_summed_axes(
    wanted: Mapping[int, Any], shape: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each set of axes along which some values are broadcast, and the positions of those."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for position, aval in wanted.items():
        padded = (1,) * (len(shape) - aval.ndim) + aval.shape
        axes = tuple([axis for axis, length in enumerate(shape) if padded[axis] != length])
        groups.setdefault(axes, []).append(position)
    return ((axes, tuple(positions)) for axes, positions in groups.items())


def _conjugate(array: Any) -> Any:
    return jnp.conj(array) if array.dtype.kind == "c" else array
