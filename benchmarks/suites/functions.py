"""The core built-ins, one at a time."""

from benchmarks.cases import Case, Random, jobs_for
from benchmarks.formulas import Builtin

ELEMENTARY = "log expm1 rsqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split()
GAMMA = ["lgamma", "digamma", "trigamma", "polygamma"]
DOMAINS = {
    **dict.fromkeys(("log", "rsqrt", *GAMMA), (0.01, 20)),
    **dict.fromkeys(("asin", "acos", "atanh", "erfinv"), (-1, 1)),
    "acosh": (1, 20),
}


def _cases(dtype, size):
    real = "complex" not in dtype
    for name in ELEMENTARY + ["erfinv", *GAMMA] * real:
        formula = Builtin(name, 2) if name == "polygamma" else Builtin(name)
        values = Random((size,), dtype, *DOMAINS.get(name, ()))
        label = "polygamma(2, x)" if name == "polygamma" else name
        yield Case(f"`{label}`, {dtype}", formula, (values,), group=f"{dtype} functions")
    for name in ["add", "mul", "div"] + ["floor_divide", "fmod", "maximum"] * real:
        yield Case(f"`{name}`, {dtype}", Builtin(name), (Random((size,), dtype),) * 2)


def on_cpu(device):
    cases = [case for dtype in ("float32", "float64", "complex64") for case in _cases(dtype, 2**18)]
    return jobs_for(cases, ("lanewise", "PyTorch", "NumPy", "jax.jit"), device)


def on_gpu(device):
    halves = ("bfloat16", "float16")
    dtypes = ("float32", "float64", "complex64", *halves)
    cases = [case for dtype in dtypes for case in _cases(dtype, 2**26)]
    cases += [
        Case(f"`asinh` of random bits, {dtype}", Builtin("asinh"), (Random((2**26,), dtype, None),))
        for dtype in halves
    ]
    return jobs_for(cases, ("lanewise", "PyTorch"), device)
