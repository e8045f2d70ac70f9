"""Arrays whose types say how they lie over a mesh of devices.

A launch knows one device's memory, so a call on such arrays becomes a `shard_map` of local calls.
Where the sharding is left to the compiler, types do not show it, and XLA gathers the operands.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from lanewise.axes import Frame, frame_for, shape_in
from lanewise.interop.jax import releases
from lanewise.planning.call import Call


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


def result_type(
    types: Sequence[Any], shape: tuple[int, ...], dtype: Any, weak: bool, spec: Any = None
) -> Any:
    model, spec = _on_mesh(types), jax.P(*[None] * len(shape)) if spec is None else spec
    return model.update(shape, dtype, weak, sharding=jax.NamedSharding(model.sharding.mesh, spec))


class Spread:
    """How a call on sharded arrays of these types lies over their `mesh`."""

    def __init__(self, types: Sequence[Any], call: Call) -> None:
        self.mesh = _on_mesh(types).sharding.mesh
        self._shape, self._tables = call.shape, call.tables
        arrays = [x for i, x in enumerate(types) if i not in call.tables]
        joint = _joint_spec(arrays, len(call.shape))
        self._joint = [None if n == 1 else x for x, n in zip(joint, call.shape, strict=True)]
        """For each of the call's axes, the mesh axes that it is split over, or None."""
        self.cut = frozenset([axis for axis, x in enumerate(self._joint, -len(joint)) if x])

    def spec(self, frame: Frame) -> Any:
        return jax.P(*[None if axis is None else self._joint[axis] for axis in frame])

    def placed(self, arrays: Sequence[Any]) -> list[Any]:
        """The call's arrays, sharded alike. Every device needs the whole of a table."""
        frames = [
            (None,) * x.ndim if i in self._tables else frame_for(x.shape)
            for i, x in enumerate(arrays)
        ]
        with jax.sharding.use_abstract_mesh(self.mesh):
            return list(map(jax.sharding.reshard, arrays, map(self.spec, frames)))

    def without(self, array: Any, lacking: frozenset[int]) -> Any:
        """A cheap stand-in for an array that a step does not read, since it has a `lacking` axis.

        Any other array is returned as it is.
        """
        frame = frame_for(array.shape)
        if lacking.isdisjoint(frame):
            return array
        frame = tuple([None if axis in lacking else axis for axis in frame])
        zero = array.dtype.type(0).item() if jax.typeof(array).weak_type else array.dtype.type(0)
        with jax.sharding.use_abstract_mesh(self.mesh):
            zeros = jnp.full(shape_in(frame, self._shape), zero)
            return jax.sharding.reshard(zeros, self.spec(frame))

    def place(self, lacking: frozenset[int]) -> tuple[list[Any], tuple[int, ...]]:
        """Within `map`, the starts and the shape of this device's part of the call."""
        starts, shape = [], []
        for axis in range(-len(self._shape), 0):
            names, n = self._joint[axis], self._shape[axis]
            is_split = names and axis not in lacking
            shape.append(1 if axis in lacking else n // jax.lax.axis_size(names) if names else n)
            starts.append(jax.lax.axis_index(names) * shape[-1] if is_split else 0)
        return starts, tuple(shape)

    def map(
        self, local: Callable[..., list[Any]], arrays: Sequence[Any], outputs: Sequence[Frame]
    ) -> list[Any]:
        """Runs a function on each device's shards. Its results run along the axes in `outputs`."""
        mapped = jax.shard_map(
            local,
            mesh=self.mesh,
            in_specs=tuple([jax.P(*releases.partitions(jax.typeof(x))) for x in arrays]),
            out_specs=list(map(self.spec, outputs)),
            axis_names=releases.manual_axes(self.mesh, _names(self._joint)),
        )
        with jax.sharding.use_abstract_mesh(self.mesh):
            return list(mapped(*arrays))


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
