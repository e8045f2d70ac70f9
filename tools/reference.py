"""Writes the built-ins' type stub and their page from the records: `python -m tools.reference`."""

import inspect
import textwrap
from pathlib import Path

import lanewise as lw
from lanewise.ops.catalogue import FAMILIES, OPS, load, spellings

ROOT = Path(__file__).parents[1]
_TYPES = {
    "rounding_mode": 'Literal["trunc", "floor"] | None',
    "approximate": 'Literal["none", "tanh"]',
    "polygamma n": "int",
}
_IN_KERNELS = ("index", "Random")  # docs/random.md describes them
_FUNCTIONS = [x for x in lw._HOMES if x not in _IN_KERNELS]

_PAGE = """\
# The built-ins

<!-- Written by `python -m tools.reference` from the records in src/lanewise/ops. -->

Names and argument order are PyTorch's. Each takes arrays and Python numbers, and `out=`. All but
`cross`, the norms and the losses are kernels, with `sum`, `mean` and `foreach`. Those and the norms
can be called inside a kernel. [reductions.md](reductions.md) has more on the ones that reduce.
A floating function of integers or bools promotes as the operands' library does.

"Bound" is the greatest error in ULP for float32 / float64, then for each part of a complex result.
[accuracy.md](accuracy.md) has the measured errors and the few exceptions, and
[guarantees.md](guarantees.md) what happens at the edges of the integers.
"""
_SPELLINGS = """
Each takes its own library's arguments and defaults: `jax.nn.gelu` is the tanh form, and PyTorch's
`softplus` has a threshold of 20. These differ from their libraries:

- `inplace=True` changes an array that the kernel made, and is refused for an argument. So is
  `copy=False` in `nan_to_num`.
- `lw.kl_div` is SciPy's function, and not PyTorch's loss.
- Operands broadcast from the last axis. So `F.prelu` takes a weight with axes only if it is
  [captured](tables.md#captured-arrays), and the `var` of `F.gaussian_nll_loss` needs its last axis,
  even if that has length 1.
- `math.nextafter`, `math.ulp` and `math.frexp` work in the element's dtype.
- `round(x, n)` is exact, as it is for Python's floats. `np.round`, `torch.round` and `lw.round`
  scale, round and scale back, so a number that is nearly a tie can go the other way.
"""


def _signature(name):
    """The signature without annotations or `out`."""
    found = inspect.signature(getattr(lw, name)).parameters.values()
    return inspect.Signature([x.replace(annotation=x.empty) for x in found if x.name != "out"])


def _bound(op):
    if op.bound is None:
        return ""
    real, double, complex = ("measured" if x is None else f"{x:g}" for x in op.bound)
    shown = real if real == double else f"{real} / {double}"
    return f"{shown}; {complex}" if "c" in op.kinds and complex != shown else shown


def _cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def _row(call, op):
    takes = "any" if op.accepted.count(",") == 2 else op.accepted
    return f"| {call} | {_cell(op.doc)} | {takes} | {_bound(op)} |"


def _table(title, rows):
    return [f"## {title}", "", "| call | meaning | takes | bound |", "|---|---|---|---|", *rows, ""]


def page():
    lines = [_PAGE]
    families = list(map(load, FAMILIES))
    for family in (x for x in families if hasattr(x, "RECORDS")):
        rows = [_row(f"`{op.name}{_signature(op.name)}`", op) for op in family.RECORDS]
        lines += _table(family.__doc__.splitlines()[0].rstrip("."), rows)
    spelled = [op for family in families for op in getattr(family, "SPELLED", ())]
    rows = [_row(", ".join(f"`{x}`" for x in op.spellings.split()), op) for op in spelled]
    lines += _table("In a kernel only, under another library's name", rows)
    lines += [
        "## Cross product, reductions, norms and losses",
        "",
        "| call | meaning |",
        "|---|---|",
    ]
    lines += [f"| `{x}{_signature(x)}` | {_cell(getattr(lw, x).__doc__)} |" for x in _FUNCTIONS]
    names = {}
    for module, name, _ in spellings():
        names.setdefault(module, set()).add(name)
    lines += ["", "## Other spellings", "", "Inside a kernel these mean the built-ins."]
    lines += ["`cupy` and `jax.numpy` have the same names as `numpy`.", _SPELLINGS]
    lines += ["| module | functions |", "|---|---|"]
    for module in sorted(names.keys() - {"cupy", "jax.numpy"}):
        lines.append(f"| `{module}` | {' '.join(sorted(names[module]))} |")
    return "\n".join([*lines, ""])


def _parameters(name):
    words = ["self"]
    for x in _signature(name).parameters.values():
        if x.kind is not x.POSITIONAL_ONLY and "/" not in words:
            words.append("/")
        if x.kind is x.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        default = "" if x.default is x.empty else f" = {x.default!r}"
        kind = _TYPES.get(f"{name} {x.name}") or _TYPES.get(x.name, "Any")
        words.append(f"{x.name}: {kind}{default}")
    return [*words, *(mark for mark in "/*" if mark not in words), "out: Any = None"]


def stub():
    lines = ['"""Written by `python -m tools.reference` from the records of the built-ins."""', ""]
    lines += ["# mypy: disable-error-code=override", "# ruff: noqa", "# fmt: off"]
    lines += ["from typing import Any, Literal", ""]
    lines.append("from lanewise._version import __version__ as __version__")
    for name in sorted({*lw.__all__, *lw._HOMES} - set(OPS)):
        home = "lanewise.frontend.errors" if name == "KernelError" else getattr(lw, name).__module__
        home = f"lanewise.api.{lw._HOMES[name]}" if name in lw._HOMES else home
        lines.append(f"from {home} import {name} as {name}")
    for name, op in sorted(OPS.items()):
        doc = textwrap.fill(f'"""{op.doc} Takes {op.accepted} dtypes."""', 88)
        lines += ["", f"class _{name}(Kernel):"]
        lines.append(f"    def __call__({', '.join(_parameters(name))}) -> Any:")
        lines += [textwrap.indent(doc, " " * 8), "", f"{name}: _{name}", doc]
    return "\n".join([*lines, ""])


FILES = {ROOT / "docs/builtins.md": page, ROOT / "src/lanewise/__init__.pyi": stub}

if __name__ == "__main__":
    for path, write in FILES.items():
        path.write_text(write())
