"""The primitive's rules for differentiation. Each applies it again, so derivatives nest.

JAX gets a gradient by transposing the computation of tangents. The transpose of a tangent kernel
is the backward kernel, which recomputes from the inputs, so nothing else is kept for it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from lanewise.arrays.numpy_arrays import from_numpy_dtype
from lanewise.interop.jax.primitive import BoundJob, apply, as_array, kernel_p
from lanewise.interop.jax.typed import typed_job
from lanewise.kernel.backward import plan_backward
from lanewise.kernel.derivations import Tangent
from lanewise.kernel.job import Job


def register() -> None:
    ad.primitive_jvps[kernel_p] = _jvp
    ad.primitive_transposes[kernel_p] = _transpose


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, kernel: BoundJob) -> Any:
    typed, call = kernel.typed, kernel.typed.call
    results = kernel_p.bind(*primals, kernel=kernel)
    found = [ad.Zero(result.to_tangent_aval()) for result in typed.results]
    given = {
        source: as_array(tangent)
        for source, operand, tangent in zip(call.input_sources, call.inputs, tangents, strict=True)
        if operand.dtype.is_inexact and type(tangent) is not ad.Zero
    }
    dtypes = tuple([result.dtype for result in typed.launch.results])
    if given and any(dtype.is_inexact for dtype in dtypes):
        values = [*kernel.values(list(map(as_array, primals))), *given.values()]
        computed = apply(typed.job.tangent(tuple(given)).replace(dtypes=dtypes), values)
        found = [
            computed[i] if x.is_inexact else found[i] for i, x in enumerate(call.variant.dtypes)
        ]
    return results, found


def _transpose(cotangents: Sequence[Any], *operands: Any, kernel: BoundJob) -> list[Any]:
    job, sources = kernel.typed.job, kernel.typed.call.input_sources
    values = kernel.values([x if ad.is_undefined_primal(x) else as_array(x) for x in operands])
    unknown = {i: values[i].aval for i in sources if ad.is_undefined_primal(values[i])}
    given = [None if type(x) is ad.Zero else as_array(x) for x in cotangents]
    last = job.derivations[-1] if job.derivations else None
    if isinstance(last, Tangent) and min(unknown) >= (count := last.value_count):
        primal = job.replace(count=count, keywords=last.keywords, derivations=job.derivations[:-1])
        wanted = {last.positions[i - count]: aval for i, aval in unknown.items()}
        found = _pull_back(primal, values[:count], wanted, given)
        return [found.get(last.positions[i - count]) if i >= count else None for i in sources]
    # The kernel is linear in the unknown values, so its gradient does not depend on them.
    values = [jnp.zeros_like(unknown[i]) if i in unknown else x for i, x in enumerate(values)]
    found = _pull_back(job, values, unknown, given)
    return [found.get(i) for i in sources]


def _pull_back(
    job: Job, values: Sequence[Any], wanted: Mapping[int, Any], cotangents: Sequence[Any]
) -> dict[int, Any]:
    """The cotangents, of the `wanted` types, for the values at those positions.

    A backward kernel follows PyTorch's convention for complex numbers, the conjugate of JAX's.
    """
    shapes = [x.shape if isinstance(x, jax.Array) else None for x in values]
    given = tuple([each is not None for each in cotangents])
    dtypes = {i: from_numpy_dtype(aval.dtype, "a gradient") for i, aval in wanted.items()}
    variant = typed_job(job, values).call.variant
    if not (plan := plan_backward(job, variant, shapes, tuple(wanted), given, dtypes=dtypes)):
        return {}
    arguments = plan.arguments(values, [_conjugate(x) for x in cotangents if x is not None])
    return dict(zip(plan.positions, map(_conjugate, apply(plan.job, arguments)), strict=True))


def _conjugate(array: Any) -> Any:
    return jnp.conj(array) if array.dtype.kind == "c" else array
