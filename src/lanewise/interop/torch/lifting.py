"""Makes the arrays that a kernel captures inputs of torch.compile's graph.

Only tracing the kernel tells which they are. So its call first runs with blank tensors in their
places. Dynamo then steps through `fetch`, which reads each place as the user's own code might, and
the call is made again with what was found.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from lanewise.arrays import torch_private as private
from lanewise.frontend.captured_views import View
from lanewise.frontend.errors import KernelError
from lanewise.frontend.guards import CellGuard, Guard
from lanewise.interop.torch.names import token_for
from lanewise.kernel.job import Job

# Dynamo reads an attribute when it is asked for, but copies a dict's keys when it first meets it.
_PLACES = SimpleNamespace()
_wanted: ContextVar[tuple[str, ...]] = ContextVar("lanewise places")


def _name(place: Any) -> str:
    """An identifier that is equal for all the guards of one place."""
    holder = place.cell if isinstance(place, CellGuard) else place.holder
    key = getattr(place, "key", getattr(place, "name", None))
    return token_for((id(holder), key), "place").replace(" ", "_")


def substitute(given: dict[str, Any], is_fake: bool, place: Guard, array: Any) -> Any:
    """The graph's own tensor for the one at a place, or a blank one if it has none yet."""
    if not isinstance(array, Tensor):
        return array
    if isinstance(place, View):
        raise KernelError(
            "under torch.compile, a kernel cannot take a view of a captured NumPy array; take "
            "the view outside the kernel, or make the array a tensor"
        )
    if (name := _name(place)) in given or not is_fake:
        return given.get(name, array)
    blank = torch.empty_strided(array.shape, array.stride(), dtype=array.dtype, device=array.device)
    return blank.requires_grad_(array.requires_grad)


def ask_for(jobs: Sequence[Job], given: dict[str, Any]) -> bool:
    """Whether these jobs capture arrays that were not given. If so, `fetch` gives them all."""
    places = {}
    for stage in [each for job in jobs for each in job.derivations]:
        for captured in getattr(stage, "captured", ()):
            place = captured.place
            while isinstance(place, View):
                place = place.whole
            if not (captured.is_numpy and torch.compiler.is_exporting()):
                places[_name(place)] = place
    if places and torch.compiler.is_exporting() and not private.HAS_CAPTURES_IN_STRICT_EXPORT:
        raise KernelError(
            f"`{jobs[0].name}` captures tensors, which torch.export takes with strict=True only "
            "from PyTorch 2.10; export with strict=False, or pass them as arguments"
        )
    vars(_PLACES).update(places)
    _wanted.set(tuple(places))
    return not places.keys() <= given.keys()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _wanted_names() -> tuple[str, ...]:
    return _wanted.get()


def fetch() -> dict[str, Any]:
    arrays = {name: getattr(_PLACES, name).look() for name in _wanted_names()}
    return {name: x if isinstance(x, Tensor) else torch.from_numpy(x) for name, x in arrays.items()}
