"""Arrays whose types say how they lie over a mesh of devices.

A launch knows one device's memory, so a call on such arrays becomes a `shard_map` of local calls.
Where the sharding is left to the compiler, types do not show it, and XLA gathers the operands.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import jax

from lanewise.interop.jax import releases
from lanewise.planning.reduction import Reduction


def are_sharded(types: Sequence[Any]) -> bool:
    for each in types:
        if releases.is_unreduced(each):
            raise TypeError(f"a kernel cannot take the unreduced array {each}; sum it first")
    return any(names is not None for each in types for names in releases.partitions(each))


def vary_alike(types: Sequence[Any]) -> bool:
    """Whether, within a `shard_map`, all differ from device to device along the same axes."""
    return len(set(map(releases.varying, types))) == 1


def made_to_vary_alike(arrays: Sequence[Any]) -> list[Any]:
    varying = [releases.varying(jax.typeof(array)) for array in arrays]
    lacking = [tuple(frozenset().union(*varying) - own) for own in varying]
    pairs = zip(arrays, lacking, strict=True)
    return [releases.made_to_vary(array, names) if names else array for array, names in pairs]


def local_type(types: Sequence[Any], shape: tuple[int, ...], dtype: Any, weak: bool) -> Any:
    """The type of a result of arrays that are not sharded."""
    model = _on_mesh(types)
    sharding = jax.NamedSharding(model.sharding.mesh, jax.P(*[None] * len(shape)))
    return model.update(shape, dtype, weak, sharding=sharding)


def map_shards(
    local: Callable[[Sequence[Any], tuple[Any, ...], list[Any]], Sequence[Any]],
    arrays: Sequence[Any],
    shape: tuple[int, ...],
    reduction: Reduction | None,
    reducers: Sequence[object],
    tables: Container[int],
) -> Any:
    """Runs `local(shards, names, spec)`, which combines reduced results over the mesh axes `names`.

    `spec` has the mesh axes that each axis of the call is split over, or None.
    """
    types = [jax.typeof(array) for array in arrays]
    mesh = _on_mesh(types).sharding.mesh
    joint = _joint_spec([x for i, x in enumerate(types) if i not in tables], len(shape))
    # Every device needs the whole of a table.
    specs = [
        jax.P(*[None] * x.ndim) if i in tables else _operand_spec(x.shape, shape, joint)
        for i, x in enumerate(types)
    ]
    axes, remaining = (reduction.axes, reduction.remaining(len(shape))) if reduction else ((), [])
    across = _names([joint[axis] for axis in axes])
    reduced = [None if axis in axes else joint[axis] for axis in remaining]
    mapped = jax.shard_map(
        lambda *shards: local(shards, across, joint),
        mesh=mesh,
        in_specs=tuple(specs),
        out_specs=[jax.P(*(reduced if each else joint)) for each in reducers],
        axis_names=releases.manual_axes(mesh, _names(joint)),
    )
    with jax.sharding.use_abstract_mesh(mesh):
        return mapped(*map(jax.sharding.reshard, arrays, specs))


def _on_mesh(types: Sequence[Any]) -> Any:
    return next((each for each in types if not each.sharding.mesh.empty), types[0])


def _names(spec: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(jax.tree.leaves(spec))


def _joint_spec(types: Sequence[Any], rank: int) -> list[Any]:
    joint: list[Any] = [None] * rank
    agree = True
    for each in types:
        for axis, names in enumerate(releases.partitions(each), rank - each.ndim):
            agree = agree and (names is None or joint[axis] in (None, names))
            joint[axis] = joint[axis] or names
    if not agree or len(set(_names(joint))) < len(_names(joint)):
        shown = ", ".join(map(str, types))
        raise TypeError(f"the shardings of {shown} do not broadcast together; reshard one first")
    return joint


def _operand_spec(own: tuple[int, ...], shape: tuple[int, ...], joint: Sequence[Any]) -> Any:
    axes = enumerate(own, len(shape) - len(own))
    return jax.P(*[joint[axis] if length == shape[axis] else None for axis, length in axes])
