"""Makes the stored graph of a call: its variant, with the call's output dtypes and frames."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from lanewise.axes import frame_for
from lanewise.frontend.errors import KernelError
from lanewise.ir.dtypes import DType
from lanewise.planning.call import Call
from lanewise.variants.stored.capture import capture
from lanewise.variants.stored.definition import Stored
from lanewise.variants.stored.graph import Framing, Graph
from lanewise.variants.variant import Variant

_captured: WeakKeyDictionary[Variant, Graph] = WeakKeyDictionary()


def whole_call(call: Call, dtypes: Sequence[DType]) -> Graph:
    """The graph that gives the call's outputs in these dtypes."""
    if call.binding.batch_rank:
        raise KernelError(
            f"a call of `{call.specialiser.definition.name}` under vmap cannot be saved"
        )
    variant, graph = call.variant, _graph_of(call)
    results = variant.rounded(graph.results, dtypes)
    frames = None
    if variant.frames is not None:
        arrays = [frame_for(x.shape) for i, x in enumerate(call.inputs) if i not in call.tables]
        frames = Framing(tuple(arrays), variant.result_frames(frame_for(call.shape)))
    return graph._replace(results=results, dtypes=dtypes, frames=frames)


def _graph_of(call: Call) -> Graph:
    definition, variant = call.specialiser.definition, call.variant
    if isinstance(definition, Stored):
        return definition.graph
    if variant not in _captured:
        arguments = call.kinds, call.binding.keywords, call.rules, variant.input_frames
        _captured[variant] = capture(definition, *arguments)
    return _captured[variant]
