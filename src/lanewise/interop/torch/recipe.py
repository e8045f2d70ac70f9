"""A call as the arguments of an operator, which can only be strings, tensors and numbers."""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.interop.torch.abstract import Output
from lanewise.interop.torch.job import Job
from lanewise.variants.kinds import ConstantArgument


class Source(Enum):
    """Where a value that is not a constant is found when the operator runs."""

    TENSOR = "the next tensor"
    BOXED = "the next tensor's only element"
    INT = "the next number, an int"
    FLOAT = "the next number, a float"


class Recipe(NamedTuple):
    """One call, or the entries of a foreach."""

    job: Job
    is_foreach: bool
    rows: tuple[tuple[Source | ConstantArgument, ...], ...]
    """For each entry, where each of its values comes from."""
    outputs: tuple[tuple[Output, ...], ...]

    def values(
        self, tensors: Sequence[Any], numbers: Sequence[Any], unbox: bool = True
    ) -> list[tuple[Any, ...]]:
        """Each entry's values. A boxed number is None unless `unbox`."""
        next_tensor, next_number = iter(tensors).__next__, iter(numbers).__next__

        def take(source: Source | ConstantArgument) -> Any:
            if source is Source.TENSOR:
                return next_tensor()
            if isinstance(source, ConstantArgument):
                return source.value
            if source is not Source.BOXED:
                return next_number()
            box = next_tensor()
            return box.item() if unbox else None

        return [tuple(map(take, row)) for row in self.rows]


class Packer:
    """Collects the tensors and numbers of a call."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.tensors: list[Any] = []
        self.numbers: list[Any] = []
        self._boxes: dict[int, Any] = {}

    def row(self, values: Sequence[Any]) -> tuple[Source | ConstantArgument, ...]:
        static = self.job.static_positions(len(values))
        return tuple(
            [ConstantArgument(x) if i in static else self._add(x) for i, x in enumerate(values)]
        )

    def _add(self, value: Any) -> Source | ConstantArgument:
        if isinstance(value, Tensor):
            self.tensors.append(value)
            return Source.TENSOR
        if isinstance(value, torch.SymFloat):
            # The compiler keeps a float symbolic only while it is used in arithmetic on tensors.
            if id(value) not in self._boxes:
                self._boxes[id(value)] = torch.ones((), dtype=torch.float64, device="cpu") * value
            self.tensors.append(self._boxes[id(value)])
            return Source.BOXED
        if isinstance(value, torch.SymBool):
            return ConstantArgument(bool(value))
        source = _number_source(value)
        if source is None:
            return ConstantArgument(value)
        self.numbers.append(value)
        return source


def _number_source(value: Any) -> Source | None:
    """None for a number that a graph may not keep exactly: it takes 0.0 and -0.0 for equal."""
    if isinstance(value, torch.SymInt) or (type(value) is int and abs(value) < 2**63):
        return Source.INT
    return Source.FLOAT if type(value) is float and value and math.isfinite(value) else None


# A traced graph holds only a name, and nothing tells when the last such graph is gone.
_names: dict[Recipe, str] = {}
_recipes: dict[str, Recipe] = {}
_counts: Counter[str] = Counter()


def name_of(recipe: Recipe) -> str:
    """The name also says all that compiled code assumes, since it keys caches on disk."""
    name = _names.get(recipe)
    if name is None:
        promise = (recipe.job.reduction, recipe.outputs, list(_kinds(recipe)))
        stem = f"{recipe.job.kernel.__name__}:{_digest(promise)}"
        while True:
            _counts[stem] += 1
            name = f"{stem}:{_counts[stem]}"
            if _recipes.setdefault(name, recipe) is recipe:
                break
        _names[recipe] = name
    return name


def _kinds(recipe: Recipe) -> Iterator[list[str]]:
    for row in recipe.rows:
        yield [source.name for source in row if isinstance(source, Source)]


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=8).hexdigest()


def recipe_named(name: str) -> Recipe:
    try:
        return _recipes[name]
    except KeyError:
        raise RuntimeError(
            f"the graph calls the kernel `{name.partition(':')[0]}`, but was traced in another "
            "process; a graph that holds kernels cannot be saved, so trace it again here"
        ) from None
