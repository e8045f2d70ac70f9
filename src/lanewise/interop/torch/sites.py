"""One place in a traced graph that runs a job. Its arguments are a name, tensors and numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.interop.torch import abstract, names
from lanewise.interop.torch.staleness import check_traced, selections
from lanewise.interop.torch.tensors import is_traced
from lanewise.kernel.derivations import Gradient, Tangent
from lanewise.kernel.job import Job, Values
from lanewise.planning.results import as_tuple, by_entry
from lanewise.variants.specialiser import Selection

# Where a value is found when the graph runs: it is the next tensor, the next tensor's only element,
# or the next number. A constant is written out instead, in a tuple of its own.
TENSOR, BOXED, NUMBER = range(3)


class Site:
    """A call, or the entries of a foreach, with the outputs that the graph was promised."""

    def __init__(
        self,
        job: Job,
        is_foreach: bool,
        sources: Sequence[Sequence[Any]],
        outputs: Sequence[Sequence[abstract.Output]],
    ) -> None:
        self.job = job
        self.is_foreach = is_foreach
        self._sources = sources
        self.outputs = outputs
        self._has_only_tensors = all(x == TENSOR for row in self._sources for x in row)
        self._verified: Selection | None = None

    def rows(self, tensors: Sequence[Any], numbers: Sequence[Any]) -> Any:
        """Each entry's values. A traced tensor holds no number, so it stays in its box."""
        next_tensor, next_number = iter(tensors).__next__, iter(numbers).__next__

        def take(source: Any) -> Any:
            if source == TENSOR:
                return next_tensor()
            if source != BOXED:
                return next_number() if source == NUMBER else source[0]
            box = next_tensor()
            return abstract.Box(box) if is_traced(box) else box.item()

        return [tuple(map(take, row)) for row in self._sources]

    def call(self, tensors: Sequence[Any], numbers: Sequence[Any]) -> Sequence[Any]:
        """Returns the outputs of one entry after another."""
        job = self.job
        ran: list[Selection] = []
        if self.is_foreach:
            rows = self.rows(tensors, numbers)
            entries = by_entry(job.run_each(job.columns(rows), None, ran))
        else:
            rows = [tuple(tensors)] if self._has_only_tensors else self.rows(tensors, numbers)
            entries = [job.run(rows[0], None, ran)]
        check_traced(job, ran or selections(job, rows))
        # One plan of the fast path always gives the same dtypes and strides.
        if len(ran) == 1 and ran[0] is self._verified:
            return as_tuple(entries[0])
        results = [result for entry in entries for result in as_tuple(entry)]
        promised = list(map(self._as_promised, results, [x for row in self.outputs for x in row]))
        if len(ran) == 1 and all(x is y for x, y in zip(promised, results, strict=True)):
            self._verified = ran[0]
        return promised

    def call_into(self, tensors: Sequence[Any], numbers: Sequence[Any], outs: list[Any]) -> None:
        """`outs` has the outputs of one entry after another."""
        rows, width = self.rows(tensors, numbers), len(self.outputs[0])
        if self.is_foreach:
            self.job.run_each(self.job.columns(rows), tuple([outs[i::width] for i in range(width)]))
        else:
            self.job.run(rows[0], tuple(outs))

    def _as_promised(self, result: Any, output: abstract.Output) -> Any:
        """Gives a result the strides that were traced, since compiled code relies on them."""
        if result.dtype is not output.dtype:
            raise RuntimeError(
                f"`{self.job.name}` gave {output.dtype} when it was traced, but now gives "
                f"{result.dtype}; trace it again"
            )
        if result.permute(output.order).is_contiguous():
            return result
        return abstract.empty(output, result.shape, result.device).copy_(result)


class Sites(dict[str, Site]):
    """The sites by name. None is ever dropped, since nothing tells when its last graph is gone."""

    def __init__(self, read: Callable[[str], Site]) -> None:
        self._read = read

    def __missing__(self, name: str) -> Site:
        return self.setdefault(name, self._read(name))


def _read(name: str) -> Site:
    job, is_foreach, sources, promised, _ = names.read(name.partition(": ")[2])
    return Site(job, is_foreach, sources, [[abstract.Output(*x) for x in row] for row in promised])


SITES = Sites(_read)
"""The sites that run a kernel of this process, and so see changes to what its function reads."""


class Packing(NamedTuple):
    """Collects the job and the name of each site that one call under torch.compile makes."""

    is_first: bool
    """Whether Dynamo makes the call. A later stage is skipped if the disk cache has its result."""
    sites: list[tuple[Job, str]]


PACKING: ContextVar[Packing | None] = ContextVar("lanewise sites", default=None)


class Packer:
    """Sorts a site's values into its tensors and its numbers."""

    def __init__(self) -> None:
        self.tensors: list[Any] = []
        self.numbers: list[Any] = []
        self._boxes: dict[int, Any] = {}

    def add(self, value: Any) -> Any:
        """Adds a value, and returns where the site will find it."""
        if isinstance(value, Tensor):
            self.tensors.append(value)
            return TENSOR
        if isinstance(value, abstract.Box):
            self.tensors.append(value.tensor)
            return BOXED
        if isinstance(value, torch.SymFloat):
            # The compiler keeps a float symbolic only while it is used in arithmetic on tensors.
            if id(value) not in self._boxes:
                self._boxes[id(value)] = torch.ones((), dtype=torch.float64, device="cpu") * value
            self.tensors.append(self._boxes[id(value)])
            return BOXED
        if _is_exact(value):
            self.numbers.append(value)
            return NUMBER
        return (bool(value) if isinstance(value, torch.SymBool) else value,)


def pack(
    job: Job, is_foreach: bool, rows: Sequence[Values], promises: Sequence[abstract.Promise]
) -> tuple[str, list[Any], list[Any]]:
    """The name of the site for these rows of values, and its tensors and numbers."""
    packer, packing = Packer(), PACKING.get()
    sources = tuple(
        [tuple([(x,) if i in job.static else packer.add(x) for i, x in enumerate(y)]) for y in rows]
    )
    outputs = tuple([tuple(map(tuple, each.outputs)) for each in promises])
    content = " ".join(dict.fromkeys([each.variant.digest for each in promises]))
    is_derivative = any(isinstance(each, Gradient | Tangent) for each in job.derivations)
    is_later = is_derivative or (packing is not None and not packing.is_first)
    text = names.write((job, is_foreach, sources, outputs, content), content, is_later)
    return f"{job.name.replace(':', '')}: {text}", packer.tensors, packer.numbers


def _is_exact(value: Any) -> bool:
    """Whether it is a number that a graph keeps exactly. A graph takes 0.0 and -0.0 for equal."""
    if type(value) is float:
        return value != 0 and math.isfinite(value)
    return isinstance(value, torch.SymInt) or (type(value) is int and abs(value) < 2**63)
