"""PyTorch tensors on the CPU and on CUDA devices."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch.autograd import forward_ad

from lanewise.arrays import torch_private as private
from lanewise.arrays.adapter import CPU, Adapter, Operand, type_name, unsupported_dtype
from lanewise.arrays.torch_fields import find_fields, is_probing_allowed
from lanewise.ir.dtypes import DTYPES, DType
from lanewise.ir.promotion import Rules, Strength, torch_rules
from lanewise.layout.iteration import Shape, Strides
from lanewise.layout.overlap import extent

TORCH_DTYPES = {dtype: getattr(torch, dtype.name) for dtype in DTYPES}
OUR_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


class TorchAdapter(Adapter):
    name = "PyTorch"

    def rules(self) -> Rules:
        return _rules_for(torch.get_default_dtype())

    def read(self, array: Any, label: str) -> Operand:
        operand = _describe(array, label)
        if array.is_conj() or array.is_neg():
            return _describe(array.resolve_conj().resolve_neg(), label)
        return operand

    def check_writable(self, array: Any, label: str) -> None:
        if private.is_zero_tensor(array):
            raise ValueError(f"'{label}' is read-only: it is one of autograd's tensors of zeros")

    def read_output(self, array: Any, label: str) -> Operand:
        return _describe(array, label)

    def pointer(self, array: Any) -> int:
        _check_kind(array, "out")
        return int(array.data_ptr())

    def allocator(
        self, shape: Shape, strides: Strides, dtype: DType, device: int
    ) -> Callable[[], Any]:
        itemsize = dtype.itemsize
        steps = tuple([stride // itemsize for stride in strides])
        return partial(_empty_strided(device), shape, steps, TORCH_DTYPES[dtype])

    def copy(self, array: Any) -> Any:
        return array.detach().clone()

    def native_access(self) -> tuple[Any, ...] | None:
        fields = find_fields()
        if fields is None:
            return None
        exchange = torch.Tensor.__dlpack_c_exchange_api__ if private.HAS_EXCHANGE_TABLE else None
        vetoes = (private.modes_are_active, private.transforms_are_active, private.jit_is_tracing)
        return (
            *("torch", *PLAIN_TYPES, exchange, vetoes, private.FORWARD_STATE),
            *(private.PROFILER_STATE, private.profiled_range),
            *(torch.is_grad_enabled, torch.get_default_dtype, private.increment_version),
            fields,
        )

    def stream_getter(self, device: int) -> Callable[[], int] | None:
        return None if device == CPU else partial(private.cuda_getters()[1], device)

    def move_scalar(self, operand: Operand, device: int) -> Operand | None:
        """Fills a device tensor with the value: unlike a copy, that never waits for the stream."""
        if operand.shape or operand.device != CPU:
            return None
        value = operand.array.item()
        if isinstance(value, int) and value >= 2**63:
            moved = torch.full((), value - 2**64, dtype=torch.int64, device=f"cuda:{device}")
        else:
            moved = torch.full((), value, dtype=operand.array.dtype, device=f"cuda:{device}")
        described = _describe(moved.view(operand.array.dtype), operand.label)
        self.check_runnable([operand])
        return described

    def check_runnable(self, operands: Sequence[Operand]) -> None:
        refuse_jit_trace()
        if _is_recording():
            raise RuntimeError("a kernel's launch cannot be recorded by this PyTorch tracer")
        for operand in operands:
            if needs_gradient(operand.array):
                raise RuntimeError(
                    f"'{operand.label}' requires grad, and this call cannot record one; "
                    "detach it, or make the call under torch.no_grad()"
                )

    def profiled(self, name: str) -> Any:
        is_running = private.PROFILER_STATE[private.PROFILER_FLAG]
        return private.profiled_range(name) if is_running else super().profiled(name)

    def mark_written(self, arrays: Sequence[Any]) -> None:
        for array in arrays:
            if array.is_conj() or array.is_neg():
                _apply_lazy_signs(array)
            torch.autograd.graph.increment_version(array)


def slow_paths() -> Iterator[str]:
    """Each way in which calls on tensors are slower here than they can be, with its reason."""
    if not is_probing_allowed():
        yield "off for PyTorch, because LANEWISE_PROBE_TORCH is 0"
    elif find_fields() is None:
        yield "off for PyTorch, because this release lays out its tensors in an unknown way"
    elif not private.HAS_EXCHANGE_TABLE:
        yield "slower for PyTorch, which has no C interface to its tensors before 2.10"
    if not private.HAS_CUSTOM_EMITTERS:
        yield "off under torch.compile, whose code must go through the dispatcher before 2.11"


def needs_gradient(tensor: Any) -> bool:
    """Whether autograd, in either mode, is following a tensor now."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    if not (private.in_forward_mode() and private.forward_mode_is_enabled()):
        return False
    return forward_ad.unpack_dual(tensor).tangent is not None


def _is_recording() -> bool:
    """Whether a tracer is at work that would take a launch's output for a constant."""
    return private.modes_are_active() and private.active_mode(private.PROXY_MODE) is not None


def refuse_jit_trace() -> None:
    if private.jit_is_tracing():
        raise RuntimeError(
            "a kernel's launch cannot be recorded by torch.jit.trace; use torch.export"
        )


@cache
def _rules_for(default_dtype: Any) -> Rules:
    return torch_rules(OUR_DTYPES[default_dtype])


@cache
def _empty_strided(device: int) -> Callable[[Shape, Strides, Any], Any]:
    """Makes a tensor on a device, by the quickest way that is sure to put it there."""
    direct = private.allocator("cpu" if device == CPU else "cuda")
    if device == CPU or torch.cuda.device_count() == 1:
        return direct
    current_device, place = private.cuda_getters()[0], torch.device("cuda", device)

    def allocate(shape: Shape, steps: Strides, dtype: Any) -> Any:
        if current_device() == device:
            return direct(shape, steps, dtype)
        return torch.empty_strided(shape, steps, dtype=dtype, device=place)

    return allocate


def _describe(tensor: Any, label: str) -> Operand:
    """A tensor's memory, whatever lazy signs it has."""
    _check_kind(tensor, label)
    dtype = OUR_DTYPES.get(tensor.dtype)
    if dtype is None:
        raise unsupported_dtype(label, tensor.dtype)
    if private.is_zero_tensor(tensor):
        tensor = torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)
    shape, itemsize = tuple(tensor.shape), dtype.itemsize
    operand = Operand(
        tensor,
        label,
        dtype,
        tensor.data_ptr(),
        shape,
        tuple([stride * itemsize for stride in tensor.stride()]),
        tensor.get_device(),
        Strength.STRONG if shape else Strength.ZERO_D,
    )
    storage = tensor.untyped_storage()
    if 0 not in shape and extent(operand)[1] > storage.data_ptr() + storage.nbytes():
        raise ValueError(f"'{label}' reaches past its storage, which was freed or shrunk")
    return operand


def _check_kind(tensor: Any, label: str) -> None:
    kind = type(tensor)
    if kind not in PLAIN_TYPES and kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        what = f"a {type_name(kind)}"
    elif tensor.is_nested:
        what = "a nested tensor"
    elif tensor.layout is not torch.strided:
        what = f"a tensor of layout {tensor.layout}"
    elif tensor.is_quantized:
        what = f"a quantized tensor of {tensor.dtype}"
    elif not (tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None)):
        what = f"a tensor on the device '{tensor.device}'"
    elif not private.has_storage(tensor) or private.is_functional(tensor):
        what = "a tensor wrapped by a PyTorch transform"
    else:
        return
    raise TypeError(f"'{label}' is {what}; a kernel takes dense tensors on the CPU or a CUDA GPU")


def _apply_lazy_signs(tensor: Any) -> None:
    """Flips the stored signs, so that values written past a lazy view read back as they were."""
    with torch.inference_mode():
        stored = tensor.conj() if tensor.is_conj() else tensor
        stored = private.negated_view(stored) if tensor.is_neg() else stored
        if tensor.is_conj():
            stored.conj_physical_()
        if tensor.is_neg():
            stored.neg_()


ADAPTER = TorchAdapter()
