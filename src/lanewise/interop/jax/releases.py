"""What differs between the releases of JAX that lanewise works with."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

_RELEASE = jax.__version_info__


def partitions(aval: Any) -> tuple[Any, ...]:
    """For each of an array's axes, the mesh axes that it is split over, or None."""
    spec = aval.sharding.spec
    return tuple(spec.partitions if _RELEASE >= (0, 10, 2) else spec)


def is_unreduced(aval: Any) -> bool:
    return bool(aval.sharding.spec.unreduced or (_RELEASE >= (0, 10) and aval.mat.unreduced))


def varying(aval: Any) -> Any:
    """The mesh axes along which an array in a `shard_map` differs from device to device."""
    return aval.mat.varying if _RELEASE >= (0, 10) else aval.vma


def made_to_vary(array: Any, names: tuple[Any, ...]) -> Any:
    if _RELEASE >= (0, 8, 2):
        return jax.lax.pcast(array, names, to="varying")
    return jax.lax.pvary(array, names)


def manual_axes(mesh: Any, names: tuple[Any, ...]) -> frozenset[Any]:
    """The axes to give `shard_map`. JAX 0.8.0 can batch it only along those that it was given."""
    return frozenset(names if _RELEASE >= (0, 8, 1) else mesh.explicit_axes)


@contextmanager
def batch_axes_allowed() -> Iterator[None]:
    """Lets a batching rule use `shard_map` along the batch's mesh axis, as JAX does from 0.9.2."""
    if not (0, 8, 1) <= _RELEASE < (0, 9, 2):
        yield
        return
    from jax._src.core import trace_ctx

    outer = trace_ctx.axis_env
    trace_ctx.set_axis_env(dataclasses.replace(outer, explicit_mesh_axis_names=frozenset()))
    try:
        yield
    finally:
        trace_ctx.set_axis_env(outer)
