"""Hands a planned launch to XLA, as a custom call to the handler in native/xla/xla.c."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import cache, partial
from hashlib import blake2b
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from lanewise.arrays.adapter import CPU
from lanewise.devices.lookup import device_for
from lanewise.ir.lowering import element, uniform
from lanewise.ir.program import Program
from lanewise.ir.simplify import rewrite
from lanewise.layout.iteration import Layout
from lanewise.locks import PLANNING
from lanewise.planning.launch import Launch
from lanewise.runtime import _native

TARGET = "lanewise"
SLOT_BYTES = 8

launch_p = Primitive("lanewise_launch")
"""Takes a launch's arrays, and then its uniforms, if it has any, as one array of bytes."""
launch_p.multiple_results = True
launch_p.def_abstract_eval(lambda *_, launch, results: results)


def _reading_uniforms(program: Program) -> Program:
    """The program with a further input for each uniform.

    XLA compiles a call's attributes in, and keeps its arguments on the device. So this is how a
    Python number can change with neither a compilation nor a wait for the GPU.
    """
    first = program.positions.start
    leaves = {uniform(i, each): element(first + i, each) for i, each in enumerate(program.uniforms)}
    results = rewrite(program.results, replacements=leaves)
    inputs = program.inputs[:first] + program.uniforms
    return Program(inputs, program.outputs, results, axes=program.axes)


def _with_uniforms(layout: Layout, program: Program) -> Layout:
    def inserted(row: tuple[Any, ...], items: Sequence[Any]) -> tuple[Any, ...]:
        return (*row[: program.positions.start], *items, *row[program.positions.start :])

    count = len(program.uniforms)
    return Layout(
        layout.shape,
        inserted(layout.strides, [(0,) * len(layout.shape)] * count),
        inserted(layout.itemsizes, [dtype.itemsize for dtype in program.uniforms]),
        layout.input_count + count,
        inserted(layout.swapped, [False] * count),
    )


def _register(launch: Launch, devices: Sequence[int], sizes: list[int]) -> tuple[str, int]:
    """Plans a launch for each device. Returns its key, and the bytes of scratch that it needs.

    The key follows from the contents alone, so JAX's persistent cache holds in later processes.
    """
    assert launch.layout is not None
    array_count, uniform_count = launch.program.positions.start, len(launch.program.uniforms)
    with PLANNING, _native.DefaultFloatMode():
        program = _reading_uniforms(launch.program)
    layout = _with_uniforms(launch.layout, launch.program)
    contents = (program.key, launch.reduced, layout, sizes)
    key = blake2b(repr(contents).encode(), digest_size=16).hexdigest()
    pointers = [0] * array_count + [SLOT_BYTES * i for i in range(uniform_count)]
    pointers += [0] * len(program.outputs)
    plans = [launch.plan_with(device_for(device), program, layout, pointers) for device in devices]
    scratch = max(plan.scratch_bytes for plan in plans)
    sizes = [*sizes, scratch] if scratch else sizes
    packed = struct.pack(f"={len(sizes)}q", *sizes)
    for device, plan in zip(devices, plans, strict=True):
        _native.add_xla_plan(key, device, plan, array_count, uniform_count, packed)
    return key, scratch


@cache
def _devices(platform: str) -> list[int]:
    """The devices on which XLA may run a call, for which the handler is now registered."""
    if platform == "cpu":
        jax.ffi.register_ffi_target(TARGET, _native.xla_handler(False), platform="cpu")
        return [CPU]
    devices = [device.local_hardware_id for device in jax.local_devices(backend="cuda")]
    jax.ffi.register_ffi_target(TARGET, _native.xla_handler(True), platform="CUDA")
    return devices


def _lower(platform: str, context: Any, *operands: Any, launch: Launch, results: Any) -> Any:
    sizes = [math.prod(each.shape) for each in (*context.avals_in, *results)]
    key, scratch = _register(launch, _devices(platform), sizes)
    buffers = [*results, jax.core.ShapedArray((scratch,), np.uint8)] if scratch else results
    made = jax.ffi.ffi_lowering(TARGET)(context.replace(avals_out=buffers), *operands, key=key)
    return list(made)[: len(results)]


def _refuse_platform(context: Any, *_: Any, **__: Any) -> Any:
    platforms = " and ".join(context.platforms or context.module_context.platforms)
    raise TypeError(f"lanewise runs on JAX's cpu and cuda platforms, not on {platforms}")


def _evaluate(*operands: Any, **how: Any) -> Any:
    """Runs the launch by itself, as JAX asks under `disable_jit` or to find the source of a NaN."""
    with jax.disable_jit(False), jax.debug_nans(False), jax.debug_infs(False):
        return jax.jit(partial(launch_p.bind, **how))(*operands)


launch_p.def_impl(_evaluate)
mlir.register_lowering(launch_p, _refuse_platform)
mlir.register_lowering(launch_p, partial(_lower, "cpu"), platform="cpu")
mlir.register_lowering(launch_p, partial(_lower, "cuda"), platform="cuda")
