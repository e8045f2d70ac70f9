"""Fused elementwise kernels from scalar Python functions.

    @lanewise.kernel
    def leaky(x, slope=0.01):
        return x if x > 0 else slope * x

    leaky(array)  # NumPy, PyTorch, CuPy or JAX in; the same kind out

The built-ins, such as `lanewise.exp`, can be called on arrays and inside kernels.
"""

# ruff: noqa: F401
import builtins as _python

from lanewise._version import __version__ as __version__
from lanewise.api.builtins import builtin as _builtin
from lanewise.frontend.errors import KernelError
from lanewise.kernel.derivatives import grad
from lanewise.kernel.kernel import Kernel, kernel
from lanewise.locks import imported as _imported
from lanewise.ops.catalogue import OPS as _OPS
from lanewise.runtime.threads import get_num_threads, set_num_threads

_PLAIN = ["Kernel", "KernelError", "get_num_threads", "grad", "kernel", "set_num_threads"]
# The module in `api` of each function that, like a built-in, is imported when it is first used.
_HOMES = {
    name: module
    for module, names in {
        "cross": "cross",
        "positions": "index Random",
        "reductions": "sum mean prod amax amin argmax argmin any all var std logsumexp "
        "softmax log_softmax rms_norm layer_norm cross_entropy",
        "losses": "huber_loss mse_loss smooth_l1_loss "
        "huber_loss_backward mse_loss_backward smooth_l1_loss_backward",
        "prediction_losses": "l1_loss binary_cross_entropy binary_cross_entropy_with_logits "
        "poisson_nll_loss gaussian_nll_loss soft_margin_loss",
    }.items()
    for name in names.split()
}
# `from lanewise import *` replaces only these of Python's own functions.
_REPLACED = ("abs", "complex", "pow", "round")


def __getattr__(name: str) -> object:
    if name == "__all__":
        return [x for x in (*_PLAIN, *_HOMES, *_OPS) if x in _REPLACED or not hasattr(_python, x)]
    if name in _HOMES:
        globals()[name] = getattr(_imported(f"lanewise.api.{_HOMES[name]}"), name)
    elif name in _OPS:
        globals()[name] = _builtin(name)
    else:
        raise AttributeError(f"module 'lanewise' has no attribute '{name}'")
    return globals()[name]


def __dir__() -> list[str]:
    return [*_PLAIN, *_HOMES, *_OPS, "__version__"]
