"""A call as one stored graph, which holds what its job and its launch would add to the variant."""

from __future__ import annotations

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from lanewise.axes import frame_for
from lanewise.frontend.errors import KernelError
from lanewise.ir.dtypes import DType
from lanewise.ir.simplify import cast
from lanewise.planning.call import Call
from lanewise.planning.launch import Launch
from lanewise.planning.reduction import Reduction
from lanewise.variants.stored.capture import capture
from lanewise.variants.stored.definition import Stored
from lanewise.variants.stored.graph import Framing, Graph
from lanewise.variants.variant import Variant

_captured: WeakKeyDictionary[Variant, Graph] = WeakKeyDictionary()


def whole_call(call: Call, reduction: Reduction | None, dtypes: Sequence[DType]) -> Graph:
    """The graph that gives the call's outputs in these dtypes."""
    if call.binding.batch_rank:
        raise KernelError(
            f"a call of `{call.specialiser.definition.name}` under vmap cannot be saved"
        )
    variant, rank, graph = call.variant, len(call.shape), _graph_of(call)
    reducers = reduction.for_outputs(len(dtypes)) if reduction else [None] * len(dtypes)
    results = []
    for i, (x, dtype, reducer) in enumerate(zip(graph.results, dtypes, reducers, strict=True)):
        if reduction and reducer:
            term = cast(x, variant.term_dtype(i))
            term = cast(term, reducer.term_dtype(term.dtype, dtype))
            held = dtype.computed if dtype.kind == term.dtype.kind in "fc" else term.dtype
            x = reducer.over(term, tuple([axis - rank for axis in reduction.axes]), held)
        elif dtype is not variant.dtypes[i]:
            x = cast(x, variant.dtypes[i])
        results.append(x)
    frames = None
    if reduction or variant.frames is not None:
        arrays = [frame_for(x.shape) for i, x in enumerate(call.inputs) if i not in call.tables]
        frames = Framing(tuple(arrays), tuple(Launch(call, reduction, dtypes).frames))
    return graph._replace(results=results, dtypes=dtypes, frames=frames)


def _graph_of(call: Call) -> Graph:
    definition, variant = call.specialiser.definition, call.variant
    if isinstance(definition, Stored):
        return definition.graph
    if variant not in _captured:
        arguments = call.kinds, call.binding.keywords, call.rules, variant.input_frames
        _captured[variant] = capture(definition, *arguments)
    return _captured[variant]
