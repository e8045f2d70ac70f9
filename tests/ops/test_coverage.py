"""Each pointwise function of PyTorch, NumPy and `math` works in a kernel, or is excused."""

import math

import numpy as np
import pytest
import torch

from lanewise.frontend.objects.builtins import FUNCTIONS
from lanewise.ops.catalogue import Catalogue

TORCH_MODULES = (torch, torch.special, torch.nn.functional)

_SEQUENCE = "it combines the elements of sequences"
_BACKWARD = "it is a step of autograd with no Python function; kernels derive their own"
_OPERATOR = "it is Python's operator, which kernels have"
EXCUSED = {
    "aten": {
        "equal": "it reduces two whole tensors to one bool",
        "_conj_physical": "it is the private step of conj_physical",
        **dict.fromkeys(("__lshift__", "__rshift__", "__xor__"), _OPERATOR),
        **{
            f"{name}_backward": _BACKWARD
            for name in "gelu logit native_dropout sigmoid silu tanh threshold".split()
        },
    },
    "numpy": {
        "isnat": "it takes datetimes",
        **dict.fromkeys(("matmul", "matvec", "vecmat"), _SEQUENCE),
    },
    "math": dict.fromkeys(("dist", "fsum", "sumprod"), _SEQUENCE),
}


def works(function):
    return function in FUNCTIONS or Catalogue().resolve(function) is not None


def aten_ops():
    """The Python functions of each op that PyTorch tags as pointwise, but for in-place forms."""
    found = {}
    for full_name in torch._C._dispatch_get_all_op_names():
        space, _, rest = full_name.partition("::")
        name, _, overload = rest.partition(".")
        is_in_place = name.startswith("__i") if name.endswith("__") else name.endswith("_")
        if space == "aten" and not is_in_place:
            op = getattr(getattr(torch.ops.aten, name), overload or "default")
            if torch.Tag.pointwise in op.tags:
                homes = [torch.special] if name.startswith("special_") else TORCH_MODULES
                short = name.removeprefix("special_")
                found[name] = [getattr(home, short) for home in homes if hasattr(home, short)]
    return found


def numpy_ufuncs():
    return {name: [x] for name, x in vars(np).items() if isinstance(x, np.ufunc)}


def math_functions():
    return {name: [x] for name, x in vars(math).items() if callable(x) and name[0] != "_"}


@pytest.mark.parametrize(
    ("library", "listing", "at_least"),
    [("aten", aten_ops, 150), ("numpy", numpy_ufuncs, 85), ("math", math_functions, 52)],
)
def test_nothing_is_missing_without_a_reason(library, listing, at_least):
    functions = listing()
    assert len(functions) >= at_least
    missing = {name for name, forms in functions.items() if not (forms and all(map(works, forms)))}
    assert missing == EXCUSED[library].keys() & functions.keys()
