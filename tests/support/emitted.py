"""Runs a piece of the code generator on the host, with no program round it."""

import ctypes

import numpy as np

from lanewise.codegen.builder import PTR, Module
from lanewise.codegen.target import cpu_target
from lanewise.runtime import llvm

LANES = 2


def run_emitted(emit, type, *arrays):
    """Calls `emit(function, *values)`, which returns values of that type, on LANES at a time."""
    machine = llvm.host()
    module = Module(cpu_target(machine.triple, machine.features))
    f, vector = module.function("run", [PTR]), type.by(LANES)
    places = [f.offset(f.parameters[0], at, vector) for at in range(len(arrays))]
    results = emit(f, *(f.load(vector, place, 1) for place in places))
    for value, place in zip(results, places, strict=False):
        f.store(value, place, 1)
    f.finish()
    loaded = llvm.load_object(llvm.compile_object(str(module), machine), ["run"])
    run = ctypes.CFUNCTYPE(None, ctypes.c_size_t)(loaded.addresses[0])
    count = len(arrays[0])
    rows = np.stack([np.resize(x, (-(-count // LANES), LANES)) for x in arrays], axis=1)
    for address in range(rows.ctypes.data, rows.ctypes.data + rows.nbytes, rows.strides[0]):
        run(address)
    return [rows[:, at].ravel()[:count] for at in range(len(results))]
