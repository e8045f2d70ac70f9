"""The special functions, each called directly, beside the libraries that have it."""

import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple

import torch

import lanewise as lw
from benchmarks.cases import Random, compare
from benchmarks.peers import to_numpy


class Whole(NamedTuple):
    """Whole numbers from `low` to `high`, in the row's dtype; SciPy gets them as integers."""

    low: int
    high: int


class Row(NamedTuple):
    name: str
    """Ours, and each peer's unless it is given another."""
    arguments: tuple
    """For each, a range (low, high) of uniform values, a `Whole`, or a Python number."""
    scipy: str | Callable | None = ""
    """A name in the peer's `special` module, or a function of that module and the arguments.

    None, or a name that the module lacks, leaves the peer out.
    """
    torch: str | Callable | None = ""
    jax: str | Callable | None = ""
    dtypes: tuple[str, ...] = ("float32", "float64")


def _polynomial(name, span, in_scipy=None):
    scipy = in_scipy and (lambda special, x, n: getattr(special, in_scipy)(n, x))
    return Row(name, (span, Whole(0, 20)), scipy)


ROWS = (
    Row("erfcx", ((-3, 10),)),
    Row("log_ndtr", ((-8, 8),)),
    Row("ndtri", ((0, 1),)),
    Row("entr", ((0, 1),)),
    Row("xlog1py", ((0, 4), (-1, 4))),
    Row("multigammaln", ((2, 20), 4)),
    Row("zeta", ((1, 8), (0.1, 10))),
    Row("airy_ai", ((-10, 10),), lambda special, x: special.airy(x)[0]),
    *(Row(f"bessel_{name}", ((0, 20),), name) for name in ("j0", "j1", "y0", "y1")),
    Row("spherical_bessel_j0", ((0, 20),), lambda special, x: special.spherical_jn(0, x)),
    *(Row(name, ((-20, 20),)) for name in ("i0", "i1", "i0e", "i1e")),
    *(Row(f"modified_bessel_k{order}", ((0, 20),), f"k{order}") for order in (0, 1)),
    *(Row(f"scaled_modified_bessel_k{order}", ((0, 20),), f"k{order}e") for order in (0, 1)),
    *(
        _polynomial(f"{prefix}chebyshev_polynomial_{kind}", span, kind in "tu" and f"{stem}{kind}")
        for prefix, span, stem in (
            ("", (-1, 1), "eval_cheby"),
            ("shifted_", (0, 1), "eval_sh_cheby"),
        )
        for kind in "tuvw"
    ),
    _polynomial("hermite_polynomial_h", (-4, 4), "eval_hermite"),
    _polynomial("hermite_polynomial_he", (-4, 4), "eval_hermitenorm"),
    _polynomial("laguerre_polynomial_l", (0, 20), "eval_laguerre"),
    _polynomial("legendre_polynomial_p", (-1, 1), "eval_legendre"),
    Row("gamma", ((0, 30),)),
    Row("loggamma", ((0, 30),), torch="gammaln", jax="gammaln"),
    *(Row(name, ((0, 20), (0, 20))) for name in ("beta", "betaln")),
    Row("binom", ((20, 40), (0, 20))),
    Row("erfcinv", ((0, 2),)),
    Row("log_expit", ((-10, 10),), torch=lambda special, x: torch.nn.functional.logsigmoid(x)),
    Row("exprel", ((-10, 10),)),
    *(Row(name, ((0, 2), (0, 2))) for name in ("rel_entr", "kl_div")),
    # JAX's own is left out: it takes over 10 seconds on a sixteenth of this array.
    Row("exp1", ((0, 10),), jax=None),
    *(Row(name, ((0, 1),)) for name in ("ellipk", "ellipe")),
    Row("lambertw", ((-0.36, 10),), lambda special, x: special.lambertw(x).real),
    *(Row(name, ((0.1, 20), (0, 30))) for name in ("gammainc", "gammaincc")),
    Row("betainc", ((0.1, 20), (0.1, 20), (0, 1))),
    Row("stdtr", ((1, 30), (-5, 5))),
    Row("gammaincinv", ((0.1, 20), (0, 1))),
    Row("betaincinv", ((0.1, 20), (0.1, 20), (0, 1))),
)


def _function(row, field):
    """A peer's function, or None."""
    module = "jax.scipy.special" if field == "jax" else f"{field}.special"
    spelling = getattr(row, field)
    if callable(spelling):
        return functools.partial(spelling, importlib.import_module(module))
    if isinstance(spelling, str):
        return getattr(importlib.import_module(module), spelling or row.name, None)
    return None


def _draw(argument, size, dtype, device):
    if isinstance(argument, Whole):
        whole = torch.randint(argument.low, argument.high + 1, (size,), device=device)
        return whole.to(getattr(torch, dtype))
    return (
        Random((size,), dtype, *argument).make(device) if isinstance(argument, tuple) else argument
    )


def _on_numpy(function, operands):
    return functools.partial(
        function, *(to_numpy(x) if torch.is_tensor(x) else x for x in operands)
    )


def _scipy(function, row, operands):
    pairs = zip(operands, row.arguments, strict=True)
    return _on_numpy(function, [x.long() if isinstance(kind, Whole) else x for x, kind in pairs])


def _jax(function, operands):
    import jax

    jax.config.update("jax_enable_x64", True)
    numbers = [i for i, x in enumerate(operands) if not torch.is_tensor(x)]
    compiled = jax.jit(lambda *args: function(*args), static_argnums=numbers)
    arrays = [jax.dlpack.from_dlpack(x) if torch.is_tensor(x) else x for x in operands]
    return lambda: jax.block_until_ready(compiled(*arrays))


def _measure(row, dtype, device):
    size = 2**18 if device == "cpu" else 2**25
    torch.manual_seed(0)
    operands = [_draw(argument, size, dtype, device) for argument in row.arguments]
    ours = getattr(lw, row.name)
    makers = {"lanewise": lambda: functools.partial(ours, *operands)}
    if device == "cpu":
        makers["lanewise"] = lambda: _on_numpy(ours, operands)
        if in_scipy := _function(row, "scipy"):
            makers["SciPy"] = lambda: _scipy(in_scipy, row, operands)
    if in_torch := _function(row, "torch"):
        makers["PyTorch"] = lambda: functools.partial(in_torch, *operands)
    if device == "cpu" and (in_jax := _function(row, "jax")):
        makers["jax.jit"] = lambda: _jax(in_jax, operands)
    moved = (1 + sum(map(torch.is_tensor, operands))) * size * getattr(torch, dtype).itemsize
    facts = {"bytes": moved, "elements": size, "group": dtype}
    # On the GPU PyTorch is the only check, and some of its float64 functions have only six digits.
    tolerance = 1e-5 if device == "cuda" else 0
    return compare(f"`{row.name}`, {dtype}", makers, device, least_tolerance=tolerance, **facts)


def jobs(device):
    rows = [row for row in ROWS if device == "cpu" or _function(row, "torch")]
    return [
        functools.partial(_measure, row, dtype, device)
        for dtype in ("float32", "float64")
        for row in rows
        if dtype in row.dtypes
    ]
