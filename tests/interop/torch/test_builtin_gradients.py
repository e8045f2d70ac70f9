"""gradcheck and gradgradcheck for every built-in that has a floating result."""

import inspect

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import lanewise as lw
from lanewise.api.builtins import builtin
from lanewise.ops.catalogue import BUILT_INS
from tests.support.training import sample

# Operands are drawn from (0.2, 0.8), where most functions are smooth, and then adapted.
CALLS = {
    "acosh": lambda x: lw.acosh(x + 1),
    "add": lambda a, b: lw.add(a, b, alpha=2.5),
    "bitcast": lambda x: lw.bitcast(x, "float64"),
    "cast": lambda x: lw.cast(x, "complex128"),
    "clamp": lambda x, low, high: lw.clamp(x, min=low - 0.1, max=high + 0.1),
    "copysign": lambda a, b: lw.copysign(a - 0.5, b - 0.5),
    "frexp": lambda x: lw.frexp(x)[0],
    "multigammaln": lambda x: lw.multigammaln(x + 1, 3),
    "polygamma": lambda x: lw.polygamma(3, x + 1),
    "modf": lambda x: sum(builtin("modf")(x)),
    "where": lambda a, b: lw.where(a.real > 0.5, a, b),
    "zeta": lambda s, q: lw.zeta(s + 1, q),
}
CALLS |= {name: lambda x, f=name: builtin(f)(x, 5) for name in BUILT_INS if "_polynomial_" in name}
LARGE = {"betaincinv", *(name for name, op in BUILT_INS.items() if op.is_large)}


def operands(name, dtype, device):
    parameters = inspect.signature(CALLS.get(name) or builtin(name)).parameters.values()
    count = sum(each.default is each.empty for each in parameters)
    return [sample(device, 4, dtype=dtype, low=0.2, high=0.8) for _ in range(count)]


def cases(dtype):
    kind = "c" if dtype.is_complex else "f"
    return [
        (name, dtype) for name, op in BUILT_INS.items() if kind in op.kinds and name != "detach"
    ]


@pytest.mark.parametrize(("name", "dtype"), cases(torch.float64) + cases(torch.complex128), ids=str)
def test_first_and_second_derivatives(device, name, dtype):
    function, inputs = CALLS.get(name) or builtin(name), operands(name, dtype, device)
    result = function(*inputs)
    assert result.requires_grad == (result.dtype is not torch.bool)
    if result.requires_grad:
        # The full check compiles a variant for each subset of the operands.
        quick = {"fast_mode": True, "check_undefined_grad": False} if name in LARGE else {}
        assert gradcheck(function, inputs, check_forward_ad=True, **quick)
        assert gradgradcheck(function, inputs, fast_mode=True, check_undefined_grad=False)
