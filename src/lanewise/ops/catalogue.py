"""All the built-ins, by name and by the functions of other libraries that stand for them.

A family is a module of this package with any of these lists:

- `RECORDS`: the built-ins that are also `lanewise.NAME`.
- `SPELLED`: the built-ins that only another library's function stands for, such as `math.cbrt`.
- `REDUCING`: the built-ins that are not elementwise.
- `INTERNAL`: ops that only formulas and derivatives use.
- `ADAPTED`: spellings with arguments or a meaning of their own. A method's is "module:Class.name".

Families are imported in order until what was asked for is found, so a program pays only for those
up to the last one that it uses.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial, reduce
from types import ModuleType
from typing import Any

from lanewise.ir.primitives import STRUCTURE
from lanewise.locks import imported
from lanewise.ops.parameters import with_operand_names
from lanewise.ops.record import Op, Typing

FAMILIES = (
    "arithmetic",
    "ordering",
    "logic",
    "anatomy",
    "exponential",
    "trigonometric",
    "spellings",
    "slopes",
    "activations",
    "rectifiers",
    "special",
    "idioms",
    "reductions",
    "rows",
    "row_spellings",
    "representation",
    "general",
    "counting",
    "losses",
    "tables",
    "probability",
    "factorials",
    "distributions",
    "integrals",
    "zeta",
    "bessel",
    "orthogonal",
    "bits",
    "stacks",
    "reshaping",
    "lax",
    "splines",
    "continuous",
)

# These copy NumPy's names, so each NumPy spelling holds for them too.
_LIKE_NUMPY = ("numpy", "cupy", "jax.numpy")
# A function that was defined in any other package is no spelling, and imports no family.
_LIBRARIES = {"math", "cmath", "numpy", "scipy", "torch", "jax", "jaxlib", "cupy", "ml_dtypes"}
_LIBRARIES |= {"statistics", "_statistics"}
# The differentiator asks about every kind of node, and a search for these would import each family.
_NO_RECORD = STRUCTURE | {"select", "seed", "rare", "read", "framed"}
# The keywords by which these libraries take the first and the second operand of a built-in.
_OPERAND_NAMES = {
    "torch": ("input", "other exponent values"),
    "torch.special": ("input x", "other"),
    "jax.nn": ("x",),
    **dict.fromkeys(_LIKE_NUMPY, ("a x", "b")),
}

_Meaning = Callable[..., Any]


def load(family: str) -> ModuleType:
    """The module of a family."""
    return imported(f"lanewise.ops.{family}")


@cache
def _ops(family: str, lists: tuple[str, ...]) -> dict[str, Op]:
    return {op.name: op for name in lists for op in getattr(load(family), name, ())}


class _Ops(Mapping[str, Op]):
    """The records in some lists of every family, by name."""

    def __init__(self, *lists: str) -> None:
        self._lists = lists
        self._found: dict[str, Op] = {}

    def __getitem__(self, name: str) -> Op:
        if name not in self._found and name not in _NO_RECORD and not name.startswith("_"):
            for family in FAMILIES:
                if op := _ops(family, self._lists).get(name):
                    return self._found.setdefault(name, op)
        return self._found[name]

    def __iter__(self) -> Iterator[str]:
        return (name for family in FAMILIES for name in _ops(family, self._lists))

    def __len__(self) -> int:
        return sum(1 for _ in self)


OPS = _Ops("RECORDS")
"""The public elementwise built-ins."""

BUILT_INS = _Ops("RECORDS", "SPELLED")
EVERY_OP = _Ops("RECORDS", "SPELLED", "REDUCING", "INTERNAL")


def _spellings_in(family: str) -> Iterator[tuple[str, str, _Meaning]]:
    plain = [(op.spellings, op) for op in _ops(family, ("RECORDS", "SPELLED")).values()]
    for names, meaning in (*plain, *getattr(load(family), "ADAPTED", {}).items()):
        for spelling in names.split():
            module, _, name = spelling.rpartition(":" if ":" in spelling else ".")
            for each in _LIKE_NUMPY if module == "numpy" else (module,):
                yield each, name, meaning


def spellings(
    families: Iterable[str] = FAMILIES,
) -> Iterator[tuple[str, str, _Meaning]]:
    """Each library function that works in a kernel: its module, its name and its meaning."""
    return (spelling for family in families for spelling in _spellings_in(family))


def _on_floats(function: _Meaning, *operands: Any) -> Any:
    return function(*map(load("spellings").floating, operands))


@cache
def _by_module(family: str) -> dict[str, dict[str, _Meaning]]:
    grouped: dict[str, dict[str, _Meaning]] = {}
    for module, name, meaning in _spellings_in(family):
        narrows = getattr(meaning, "typing", None) is Typing.FLOATING and name != "polygamma"
        if narrows and module in ("math", "scipy.special"):
            meaning = partial(_on_floats, meaning)
        elif isinstance(meaning, Op) and module in _OPERAND_NAMES:
            meaning = with_operand_names(meaning, _OPERAND_NAMES[module])
        grouped.setdefault(module, {})[name] = meaning
    return grouped


def _member(owner: object, name: str) -> Any:
    return owner and getattr(owner, name, None)


@cache
def _functions_of(family: str, module: str) -> dict[int, tuple[object, _Meaning]]:
    """By identity, which holding each function keeps unique."""
    meanings = _by_module(family)[module].items()
    found = ((reduce(_member, name.split("."), sys.modules[module]), x) for name, x in meanings)
    return {id(function): (function, x) for function, x in found if function is not None}


class Catalogue:
    """The front end's resolver. It imports no library: a kernel can name only loaded ones."""

    def __init__(self) -> None:
        """The interpreter is loaded with the first trace."""
        self.call = imported("lanewise.frontend.calls").call
        self.operate = imported("lanewise.frontend.operators").operate

    def attribute(self, x: Any, name: str) -> Any:
        return load("methods").attribute(x, name)

    def spelled(self, module: str, name: str) -> _Meaning | None:
        """The meaning of a library's function, whether or not the library is loaded."""
        found = (_by_module(family).get(module, {}).get(name) for family in FAMILIES)
        return next(filter(None, found), None)

    def builtin(self, name: str) -> _Meaning:
        return EVERY_OP[name]

    def resolve(self, function: object) -> _Meaning | None:
        home = getattr(function, "__module__", None)
        if isinstance(home, str) and home.partition(".")[0] not in _LIBRARIES:
            return None
        if isinstance(getattr(function, "__self__", None), dict | tuple | str):
            return None
        for family in FAMILIES:
            for module in _by_module(family):
                if module in sys.modules and (x := _functions_of(family, module).get(id(function))):
                    return x[1]
        return None
