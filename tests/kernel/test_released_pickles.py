"""Kernels that an earlier release pickled by value still load, and mean what they meant.

Each file in `stored` was written once, by the release of its format, and must never be replaced.
It holds bytecode, so only its own version of Python can read it.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw

X = np.float32([-2, 1])


@pytest.fixture(scope="module")
def stored():
    if sys.version_info[:2] != (3, 11):
        pytest.skip("the file holds the bytecode of Python 3.11")
    pytest.importorskip("cloudpickle")
    return pickle.loads((Path(__file__).parent / "stored/version1-python3.11.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("branching", [3, 4]),  # (3x if x > 0 else -x) + 1, through a helper and a global
        ("grad", [-1, 3]),
        ("closure", [15, 18]),  # 4 branching(x) + exp(0) + abs(x)
        ("ruled", [4, 1]),  # x², with a rule that gives 7 if x > 0 else 5
        ("ruled_grad", [5, 7]),
        ("partial", [-3.5, 2.5]),  # a x + b, with a = 2 and b = 0.5 bound by functools.partial
        ("second_grad", [-12, 6]),  # of x³
        ("builtin_grad", [-4, 2]),  # of lw.square
    ],
)
def test_a_stored_kernel_gives_its_values(stored, name, expected):
    assert stored[name](X).tolist() == expected


def test_a_stored_kernel_keeps_its_options(stored):
    """It is (1e8 + x + n y) - 1e8, with static="n", like="x" and compute="float64"."""
    result = stored["options"](X, np.float64([0.25, 0.5]), n=3)
    assert (result.dtype, result.tolist()) == (np.float32, [-1.25, 2.5])
    assert stored["options"].sum(X, X) == -3
    assert [x.tolist() for x in stored["both_grads"](X, X)] == [[1, 1], [2, 2]]
    with pytest.raises(TypeError, match="static"):
        stored["options"](X, X, n=X)


def test_a_stored_method_follows_its_object(stored):
    model = stored["model"]
    assert model.activation(X).tolist() == [-0.5, 1]
    model.slope = 0.5
    assert model.activation(X).tolist() == [-1, 1]


def test_stored_names_are_the_public_objects(stored):
    assert stored["builtin"] is lw.exp
    public = (lw.kernel, lw.grad, lw.Kernel, lw.KernelError, lw.mse_loss, lw.cross)
    assert stored["functions"] == public


def test_a_stored_kernel_can_be_stored_again(stored):
    assert pickle.loads(pickle.dumps(stored["grad"]))(X).tolist() == [-1, 3]
