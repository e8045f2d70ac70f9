"""A site of an exported program. Its name holds the typed graph, so it runs in any process."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from json import dumps, loads
from typing import Any

import torch

from lanewise.arrays.torch_tensors import OUR_DTYPES, TORCH_DTYPES
from lanewise.interop.torch import abstract
from lanewise.interop.torch.sites import BOXED, NUMBER, TENSOR, Packer, Site, Sites
from lanewise.kernel.job import Job, Values, job_for
from lanewise.kernel.kernel import Kernel
from lanewise.planning.storing import whole_call
from lanewise.variants.kinds import ConstantArgument, NumberArgument
from lanewise.variants.stored import format
from lanewise.variants.stored.definition import Stored
from lanewise.variants.stored.format import read_value, require, write_value

# Sites that hold one graph share its kernel, and so its machine code.
MOST_CACHED_KERNELS = 256

_SOURCES = {"tensor": TENSOR, "item": BOXED, "size": NUMBER}
_SOURCE_NAMES = {source: name for name, source in _SOURCES.items()}


def must_save(job: Job) -> bool:
    return torch.compiler.is_exporting() or isinstance(job.kernel._definition, Stored)


def pack(
    job: Job, values: Values, outputs: Sequence[abstract.Output]
) -> tuple[str, list[Any], list[Any]]:
    """The name of the site that gives these outputs, and its tensors and symbolic integers."""
    call, packer = abstract.describe(job, values), Packer()
    values, numbers = (*values, *call.binding.defaults), iter(call.numbers)
    sources = []
    for slot, kind in zip(call.binding.slots, call.kinds, strict=True):
        x = values[slot.source]
        number = next(numbers) if isinstance(kind, NumberArgument) else None
        if isinstance(kind, ConstantArgument):
            continue
        if isinstance(x, torch.Tensor | torch.SymInt | torch.SymFloat | abstract.Box):
            sources.append(_SOURCE_NAMES[packer.add(x)])
        else:
            sources.append(write_value(bool(x) if isinstance(x, torch.SymBool) else number))
    graph = whole_call(call, [OUR_DTYPES[x.dtype] for x in outputs])
    orders = [each.order for each in outputs]
    document = {"kernel": format.write_graph(graph), "arguments": sources, "orders": orders}
    return format.seal(document), packer.tensors, packer.numbers


def _read(name: str) -> Site:
    try:
        return _site_of(format.unseal(name))
    except (NotImplementedError, MemoryError):
        raise
    except Exception as error:
        reason = error if type(error) is ValueError else repr(error)
        raise RuntimeError(f"a kernel in this saved program is damaged: {reason}") from error


def _site_of(document: dict[str, Any]) -> Site:
    kernel = _kernel_of(dumps(document["kernel"]))
    graph = kernel._definition.graph
    sources = []
    for parameter, x in zip(graph.parameters, document["arguments"], strict=True):
        source = _SOURCES[x] if isinstance(x, str) else (read_value(x),)
        is_number = source in (BOXED, NUMBER) or isinstance(source, tuple)
        require(is_number == (parameter.role == "number"), "its arguments are not its kernel's")
        sources.append(source)
    outputs = []
    for i, (dtype, order) in enumerate(zip(graph.dtypes, document["orders"], strict=True)):
        frame = graph.frames.results[i] if graph.frames else tuple(range(-len(order), 0))
        require(sorted(order) == list(range(len(frame))), "an output's axes are not valid")
        outputs.append(abstract.Output(TORCH_DTYPES[dtype], tuple(order), frame))
    return Site(job_for(kernel, len(sources)), False, [sources], [outputs])


@lru_cache(maxsize=MOST_CACHED_KERNELS)
def _kernel_of(text: str) -> Any:
    graph = format.read_graph(loads(text))
    return Kernel(Stored(graph), __name__, graph.name)


SAVED = Sites(_read)
