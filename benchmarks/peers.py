"""Each library's way to run a case. One that lacks a function or dtype raises, and is left out."""

import functools
import importlib
import math
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import torch

import lanewise as lw
from benchmarks.formulas import Builtin

_ALIASES = {
    "lgamma": "gammaln",
    "sigmoid": "expit",
    "mul": "multiply",
    "div": "divide",
    **{name: f"arc{name[1:]}" for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
}


class Functions:
    """The functions of some modules, under lanewise's names."""

    def __init__(self, *modules):
        self._modules = [importlib.import_module(name) for name in modules]

    def __getattr__(self, name):
        for module in self._modules:
            for spelling in (name, _ALIASES.get(name, name)):
                if hasattr(module, spelling):
                    return getattr(module, spelling)
        if name == "trigamma":
            return functools.partial(self.polygamma, 1)
        if name == "rsqrt":
            return lambda x: 1 / self.sqrt(x)
        raise AttributeError(name)


def to_numpy(tensor):
    if tensor.dtype is torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def to_tensor(result):
    if isinstance(result, np.ndarray) and result.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return result if isinstance(result, torch.Tensor) else torch.from_dlpack(result)


def _on_numpy(function, case, bases):
    return functools.partial(function, *case.view(*map(to_numpy, bases)))


def lanewise(case, bases):
    function = case.formula(lw)
    function = function if isinstance(case.formula, Builtin) else lw.kernel(function)
    if bases[0].is_cuda:
        return functools.partial(function, *case.view(*bases))
    return _on_numpy(function, case, bases)


def numpy(case, bases):
    return _on_numpy(case.formula(Functions("numpy", "scipy.special")), case, bases)


def _torch_formula(case):
    functions = Functions("torch.linalg", "torch", "torch.special")
    return case.formula(functions)


def eager(case, bases):
    return functools.partial(_torch_formula(case), *case.view(*bases))


def compile_afresh(function):
    torch.compiler.reset()
    # Launch settings that it chose while other processes shared the GPU must not be reused.
    torch._inductor.config.autotune_local_cache = False
    return torch.compile(function, dynamic=False, fullgraph=True)


def compiled(case, bases):
    formula = _torch_formula(case)
    return functools.partial(compile_afresh(lambda *args: formula(*args)), *case.view(*bases))


def jax_jit(case, bases):
    import jax

    jax.config.update("jax_enable_x64", True)
    formula = case.formula(Functions("jax.numpy", "jax.scipy.special", "jax.lax", "jax.nn"))
    # JAX has no views, so taking them is part of its compiled function.
    function = jax.jit(lambda *arrays: formula(*case.view(*arrays)))
    arrays = [jax.dlpack.from_dlpack(base) for base in bases]
    if bases[0].is_cuda:
        return functools.partial(function, *arrays)
    return lambda: jax.block_until_ready(function(*arrays))


def cupy(case, bases):
    import cupy

    formula = case.formula(Functions("cupy", "cupyx.scipy.special"))
    function = formula if isinstance(case.formula, Builtin) else cupy.fuse(kernel_name="f")(formula)
    return functools.partial(function, *case.view(*map(cupy.from_dlpack, bases)))


def numba(case, bases):
    import numba

    formula, arrays = case.formula(math), case.view(*map(to_numpy, bases))
    if not isinstance(formula(*[0.5] * len(arrays)), tuple):
        return functools.partial(numba.vectorize(fastmath=True)(formula), *arrays)
    scalar = numba.njit(formula, fastmath=True)

    @numba.njit(fastmath=True)
    def loop(a, b, c, d):
        x, y, z = np.empty_like(a), np.empty_like(a), np.empty_like(a)
        for i in range(len(a)):
            x[i], y[i], z[i] = scalar(a[i], b[i], c[i], d[i])
        return x, y, z

    return functools.partial(loop, *arrays)


class _Text:
    """Writes a formula out for numexpr. Its constants become float32, as a literal would not."""

    def __init__(self, text, scope):
        self.text, self.scope = text, scope

    def _join(self, symbol, other, reflected=False):
        if not isinstance(other, _Text):
            name = f"c{len(self.scope)}"
            self.scope[name], other = np.float32(other), _Text(name, self.scope)
        a, b = (other, self) if reflected else (self, other)
        return _Text(f"({a.text} {symbol} {b.text})", self.scope)

    def call(self, name):
        return _Text(f"{name}({self.text})", self.scope)

    __neg__ = functools.partialmethod(call, "-")


for _name, _symbol in {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}.items():
    setattr(_Text, f"__{_name}__", functools.partialmethod(_Text._join, _symbol))
    setattr(_Text, f"__r{_name}__", functools.partialmethod(_Text._join, _symbol, reflected=True))


def numexpr(case, bases):
    import numexpr

    names = ("tanh", "exp", "log", "sqrt", "sin", "cos", "asin")
    calls = {name: functools.partial(_Text.call, name=_ALIASES.get(name, name)) for name in names}
    scope = {f"x{i}": x for i, x in enumerate(case.view(*map(to_numpy, bases)))}
    written = case.formula(SimpleNamespace(**calls))(*[_Text(name, scope) for name in scope])
    if isinstance(written, tuple):
        return lambda: tuple(numexpr.evaluate(each.text, scope) for each in written)
    return functools.partial(numexpr.evaluate, written.text, scope)


PEERS = {
    "lanewise": lanewise,
    "PyTorch": eager,
    "torch.compile": compiled,
    "NumPy": numpy,
    "jax.jit": jax_jit,
    "CuPy": cupy,
    "Numba": numba,
    "numexpr": numexpr,
}
ON_CPU = tuple(name for name in PEERS if name != "CuPy")
ON_GPU = ("lanewise", "PyTorch", "torch.compile", "jax.jit", "CuPy")
