"""Turns a saved site into PyTorch's own operators, one for each node of its graph."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from lanewise.arrays import torch_private as private
from lanewise.axes import shape_in, span
from lanewise.frontend.errors import KernelError
from lanewise.interop.torch import abstract, aten
from lanewise.interop.torch.saving import SAVED
from lanewise.interop.torch.tensors import tensors_in
from lanewise.ir.draws import written_out
from lanewise.ir.dtypes import INT64, DType
from lanewise.ir.loops import unrolled
from lanewise.ir.node import FALSE, TRUE, Node, fresh, node, postorder
from lanewise.ir.primitives import is_primitive
from lanewise.ir.simplify import const, rebuild, rewrite, stripped
from lanewise.ops.catalogue import EVERY_OP
from lanewise.ops.expansion import expand
from lanewise.variants.stored.definition import Stored
from lanewise.variants.stored.graph import DERIVATIVE_MARKS, ERRORS, Graph

# PyTorch traces about a thousand operators a second, so this many take some twenty seconds.
MOST_OPERATORS = 20_000


def decompose(name: str, tensors: list[Any], sizes: list[Any]) -> list[Any]:
    site = SAVED[name]
    (values,), (outputs,) = site.rows(tensors, sizes), site.outputs
    abstract.describe(site.job, values)
    arrays = tensors_in(site.job.without_tables(values))
    shape = abstract.checked_shape(arrays)
    translator = _Translator(shape, abstract.common_device(tensors_in(values)))
    graph = translator.bind(cast(Stored, site.job.kernel._definition).graph, values)
    translator.check(graph)
    results = []
    for x, dtype, output in zip(graph.results, graph.dtypes, outputs, strict=True):
        stored = aten.cast(translator.tensor(x), x.dtype, dtype).to(output.dtype)
        whole = translator.along(stored, span(output.frame))
        results.append(_laid_out(whole.reshape(shape_in(output.frame, shape)), output.order))
    return results


def _laid_out(x: Any, order: Sequence[int]) -> Any:
    """A new tensor with the strides that the rest of the program was traced with."""
    if list(order) == sorted(order):
        return x.clone(memory_format=torch.contiguous_format)
    dense = x.permute(order).clone(memory_format=torch.contiguous_format)
    return dense.permute([order.index(axis) for axis in range(len(order))])


class _Translator:
    """Makes a tensor for each node, which broadcasts to the call's `shape`."""

    def __init__(self, shape: Sequence[Any], device: Any) -> None:
        self.shape = shape
        self._device = device
        self._tensors: dict[Node, Any] = {}

    def bind(self, graph: Graph, values: Sequence[Any]) -> Graph:
        """The graph for these values, with what is known of them folded in and its loops gone."""
        known: dict[Node, Node] = {}
        for parameter, leaves, x in zip(graph.parameters, graph.leaves, values, strict=True):
            given = [x]
            if parameter.role == "table":
                size = parameter.dtype.itemsize
                strides = [size * math.prod(x.shape[i + 1 :]) for i in range(x.dim())]
                entries = torch.view_as_real(x) if x.is_complex() else x
                given = [entries.reshape(-1), *x.shape, *strides]
            for leaf, each in zip(leaves, given, strict=True):
                if isinstance(each, Tensor | abstract.Box):
                    tensor = each.tensor if isinstance(each, abstract.Box) else each
                    self._tensors[leaf] = tensor.to(self._device)
                    if parameter.role == "array":
                        self._tensors[leaf] = self._tensors[leaf].to(aten.held_dtype(leaf.dtype))
                elif isinstance(each, torch.SymInt):
                    self._tensors[leaf] = self._filled(each, INT64)
                else:
                    known[leaf] = const(each, leaf.dtype)
        for x in postorder(graph.roots):
            if x.op == "count" and isinstance(self._count(x), int):
                known[x] = const(self._count(x), x.dtype)
        return graph.with_roots(_straightened(graph, known))

    def check(self, graph: Graph) -> None:
        for condition, _, kind, message in graph.failures:
            if condition is TRUE:
                raise ERRORS[kind](message)
            if condition.per_element:
                raise _refusal(graph, 'an element of it may raise; use lw.kernel(errors="nan")')
            if condition is not FALSE:
                private.assert_tensor(~self.tensor(condition), message)

    def tensor(self, root: Node) -> Any:
        for x in postorder([root], self._tensors):
            self._tensors[x] = self._translate(x, [self._tensors[arg] for arg in x.args])
        return self._tensors[root]

    def along(self, x: Any, axes: Container[int]) -> Any:
        """A tensor with all the call's axes, and the call's lengths along some of them."""
        lengths = enumerate(self.shape, -len(self.shape))
        own = [*[1] * (len(self.shape) - x.dim()), *x.shape]
        return x.expand([n if axis in axes else own[axis] for axis, n in lengths])

    def _translate(self, x: Node, args: list[Any]) -> Any:
        if x.op == "const":
            return self._filled(aten.held_number(x.attr, x.dtype), x.dtype)
        if x.op == "position":
            return self._position(x.attr)
        if x.op == "count":
            return self._filled(self._count(x), INT64).double()
        if x.op == "reduce":
            return aten.reduce(x, self.along(args[0], x.attr[1]))
        if x.op == "read":
            index = torch.floor_divide(args[1], x.dtype.itemsize)
            return aten.entries_of(args[0].to(aten.held_dtype(x.dtype)), index)
        return (aten.FUNCTIONS if _is_function(x) else aten.PRIMITIVES)[x.op](x, *args)

    def _count(self, x: Node) -> Any:
        return math.prod([self.shape[axis] for axis in x.attr])

    def _filled(self, number: Any, dtype: DType) -> Any:
        if isinstance(number, float) and math.isnan(number) and not private.HAS_NAN_IN_FILES:
            return self._filled(-1.0, dtype.computed).sqrt().abs().to(aten.held_dtype(dtype))
        return torch.full((), number, dtype=aten.held_dtype(dtype), device=self._device)

    def _position(self, axis: int | None) -> Any:
        own = self.shape
        if axis is None:
            return torch.arange(math.prod(own), device=self._device).reshape(own)
        after = len(own) - 1 - axis % len(own)
        return torch.arange(own[axis], device=self._device).reshape(own[axis], *[1] * after)


def _is_function(x: Node) -> bool:
    return x.op in aten.FUNCTIONS and x.args[0].dtype.is_inexact


def _straightened(graph: Graph, known: dict[Node, Node]) -> list[Node]:
    """The graph's roots with no loop, and no built-in that PyTorch lacks."""
    looping: dict[str, None] = {}

    def change(old: Node, args: list[Node]) -> Node:
        if old.op == "draw":
            return written_out(args[0], args[1], args[2], old.attr)
        is_kept = not old.args or is_primitive(old.op, old.args[-1].dtype.kind)
        if is_kept or _is_function(old) or old.op not in EVERY_OP or not EVERY_OP[old.op].bodies:
            return rebuild(old, args)
        operands = [fresh("variable", x.dtype, per_element=x.per_element) for x in args]
        body = expand([node(old.op, old.dtype, tuple(operands), old.attr)])
        (found,) = rewrite(body, replacements=dict(zip(operands, args, strict=True)))
        if any(x.op == "loop" for x in postorder([found], set(args))):
            looping[f"`{old.op}`"] = None
        return found

    plain = stripped(graph.roots, DERIVATIVE_MARKS)
    roots = unrolled(rewrite(plain, change, known), MOST_OPERATORS)
    order = postorder(roots or ())
    if roots is None or len(order) > MOST_OPERATORS:
        raise _refusal(graph, f"that would take more than {MOST_OPERATORS:,} of them")
    if any(x.op == "loop" for x in order):
        whose = f", in itself or in {' or '.join(looping)}," if looping else ""
        raise _refusal(graph, f"it has a loop{whose} whose length depends on its data")
    return roots


def _refusal(graph: Graph, reason: str) -> KernelError:
    return KernelError(f"`{graph.name}` cannot be turned into ATen's operators, since {reason}")
