"""A seeded sample of the fuzzer's trials, and the parts of it that only a failure reaches."""

import os
import time
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import lanewise as lw
from lanewise.devices.cuda_code import Functions
from lanewise.devices.device import Counters
from lanewise.runtime.cuda import Gpu
from tools.fuzz import compilers, control_flow
from tools.fuzz.__main__ import KINDS
from tools.fuzz.shrinking import shrunk
from tools.fuzz.workers import Worker

SAMPLE = {
    "language": 30,
    "logic": 20,
    "expressions": 20,
    "formula": 60,
    "table": 20,
    "draws": 7,
    "gradient": 8,
    "modes": 5,
    "rows": 3,
    "saved": 4,
}
# Kernels that the front end or NVIDIA's assembler once got wrong, or on which LLVM aborted.
FOUND = {
    "language": (30077, 60117, 70014, 20012, 60125, 1400224),
    "objects": (152, 177, 418),
    "logic": (223, 643, 697, 300758),
}


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        (kind, seed)
        for kind in KINDS
        for seed in (*range(SAMPLE.get(kind, 0)), *FOUND.get(kind, ()))
    ],
)
def test_a_random_kernel_matches_its_reference(kind, seed):
    KINDS[kind](seed)


@pytest.mark.parametrize(("kind", "count"), [("arrays", 40), ("objects", 12)])
def test_random_code_is_mostly_taken_and_never_wrong(kind, count):
    pytest.importorskip("torch")
    assert sum(map(KINDS[kind], range(count))) > count / 2


def test_a_device_that_differs_is_reported_with_a_short_kernel(monkeypatch):
    class Faulty(type(control_flow.HOST)):
        def numpy(self, array):
            return np.where(array == 0, lw.cast(1, array.dtype.name), array)

    monkeypatch.setattr(control_flow, "GPU", Faulty())
    monkeypatch.setattr(control_flow, "gpu_takes", lambda *dtypes: True)
    with pytest.raises(AssertionError) as caught:
        control_flow.expressions(0)
    short, whole = (note.partition("\n")[2] for note in caught.value.__notes__)
    assert len(short) < len(whole) / 4


def test_the_driver_loads_what_another_assembler_makes(monkeypatch):
    load, gpu = mock.create_autospec(Gpu.load), Gpu.__new__(Gpu)
    gpu.capability = 90
    monkeypatch.setattr(Gpu, "load", load)
    monkeypatch.setattr(Functions, "image", Functions.image)  # so that it is put back
    monkeypatch.setattr(compilers, "compile_ptx", lambda kernel, capability: f"PTX {capability}")
    monkeypatch.setattr(compilers, "assemble", lambda *arguments: arguments)
    compilers.compile_with(75, "ptxas")
    Functions(gpu).handle(SimpleNamespace(key=0, dynamic_bytes=8), Counters("k"))
    load.assert_called_once_with(gpu, ("PTX 75", "ptxas", 90), "lanewise_k", is_dynamic=True)


def test_shrinking_keeps_what_ends_a_loop():
    source = "t1 = 0\nwhile t1 < 3 and p:\n    t1 += 1\n    x = -(y + 1)\n    y = 2\n"
    kept = shrunk(source, lambda text: "while" in text and "-y" in text)
    assert kept == "t1 = 0\nwhile t1 < 3:\n    t1 += 1\n    x = -y\n"


def test_a_worker_outlives_an_exit_an_error_and_a_hang():
    with closing(Worker()) as worker:
        assert "status 3" in worker.run(os._exit, 3)
        assert "ValueError" in worker.run(time.sleep, -1)
        assert worker.run(time.sleep, 0) is None
    with closing(Worker(patience=0.1)) as worker:
        assert "no end" in worker.run(time.sleep, 60)
