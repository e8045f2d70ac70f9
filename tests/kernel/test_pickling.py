"""Kernels that are sent to a process which has no file to read their source from."""

import copy
import gc
import linecache
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import lanewise as lw
from lanewise.kernel import pickling

CELL = """
import dataclasses, math
import lanewise as lw

LIMIT = 2.0

def capped(x):
    if x > LIMIT:
        return LIMIT
    return x

@dataclasses.dataclass
class Floor:
    level: float

    def __call__(self, x):
        return self.level if x < self.level else x

floor = Floor(-1.0)

@lw.kernel(static="power")
def inner(x, power=2):
    while x > 8:
        x = x / 2
    return capped(floor(x)) ** power

@lw.kernel
def outer(x, *, gain=1.0):
    return gain * inner(x) if x != 0 else math.pi

@outer.partials
def _(result, x, *, gain=1.0):
    if x < 0:
        return (outer(-x),)
    return (10.0,)

slope = lw.grad(outer)
unnamed = lw.kernel(lambda x: capped(x) if x > 0 else -x)
"""
X = [-3.0, 0.0, 1.5, 20.0]
EXPECTED = {
    "outer": [1.0, np.pi, 2.25, 4.0],
    "slope": [4.0, 10.0, 10.0, 10.0],
    "unnamed": [3.0, -0.0, 1.5, 2.0],
}


@pytest.fixture
def notebook(monkeypatch):
    """The variables of a cell that was run as IPython runs one."""
    name = "<cell-1>"
    monkeypatch.setitem(linecache.cache, name, (len(CELL), None, CELL.splitlines(True), name))
    variables = {"__name__": "__main__"}
    exec(compile(CELL, name, "exec"), variables)
    return variables


@lw.kernel
def importable(x):
    return x if x > 0 else 0


def run_elsewhere(script, payload):
    done = subprocess.run([sys.executable, "-c", script], input=payload, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_helpers_rules_and_derivatives_keep_their_branches(notebook, pickler):
    payload = pickler.dumps({name: notebook[name] for name in EXPECTED})
    opening = "import pickle, sys; kernels = pickle.load(sys.stdin.buffer); "
    relayed = run_elsewhere(opening + "pickle.dump(kernels, sys.stdout.buffer)", payload)
    printed = run_elsewhere(
        opening + f"print([k({X}).tolist() for k in kernels.values()])", relayed
    )
    assert printed.decode().strip() == str(list(EXPECTED.values()))


def test_a_process_keeps_one_copy_until_a_global_changes(notebook):
    first = pickle.loads(pickle.dumps(notebook["unnamed"]))
    assert pickle.loads(pickle.dumps(notebook["unnamed"])) is first
    assert pickle.loads(pickle.dumps(first)) is first
    notebook["LIMIT"] = 5.0
    second = pickle.loads(pickle.dumps(notebook["unnamed"]))
    assert (first(9.0), second(9.0)) == (2.0, 5.0)


def test_a_rule_given_to_a_copy_does_not_reach_later_ones(notebook):
    payload = pickle.dumps(notebook["unnamed"])
    pickle.loads(payload).partials(lambda result, x: (7.0,))
    assert lw.grad(pickle.loads(payload))(1.0) == 1.0


def test_a_copy_outlives_an_equal_function(notebook):
    copy = pickle.loads(pickle.dumps(notebook["outer"]))
    linecache.cache["<cell-1>"] = (0, None, [], "<cell-1>")
    notebook.clear()
    gc.collect()
    assert copy(X).tolist() == EXPECTED["outer"]


def test_an_importable_kernel_goes_by_name_unless_its_module_is_registered():
    assert importable.__reduce__() == "importable"
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    try:
        copy = pickle.loads(cloudpickle.dumps(importable))
    finally:
        cloudpickle.unregister_pickle_by_value(sys.modules[__name__])
    assert copy is not importable
    assert copy([-1, 2]).tolist() == [0, 2]


def test_without_cloudpickle_derivatives_of_importable_kernels_still_go(monkeypatch):
    monkeypatch.delitem(sys.modules, "cloudpickle")
    monkeypatch.setattr(pickling, "find_spec", lambda name: None)
    payload = pickle.dumps(lw.grad(importable))
    assert b"cloudpickle" not in payload
    assert pickle.loads(payload)([-1.0, 2.0]).tolist() == [0, 1]


class Layer:
    def __init__(self):
        self.gain = 2.0
        self.kernel = lw.kernel(self.apply)
        self.slope = lw.grad(self.kernel)

    def apply(self, x):
        return x * self.gain if x > 0 else x


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda x: cloudpickle.loads(cloudpickle.dumps(x))]
)
def test_the_kernel_of_a_method_follows_a_copy_of_its_object(clone):
    original = Layer()
    cloned = clone(original)
    cloned.gain = 5.0
    assert (original.kernel(1.0), cloned.kernel(1.0)) == (2, 5)
    assert (original.slope(1.0), cloned.slope(1.0)) == (2, 5)
