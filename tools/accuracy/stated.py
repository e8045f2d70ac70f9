"""The worst errors that the docstrings in `lanewise.maths` state.

They take the form "Worst error: float32 0.88 ULP at 1.2345678; float64 0.71 ULP at -3.5e-07."
"""

from __future__ import annotations

import importlib
import math
import re
from typing import NamedTuple

from lanewise.ops.catalogue import EVERY_OP
from tools.accuracy.formats import input_text, parse_input
from tools.accuracy.subjects import Subject

_CLAIM = re.compile(r"(\w+) ([\d.e+]+) ULP at (\([^)]*\)|[-+\d.ej]*[\dj])")


class Claim(NamedTuple):
    order: int | None
    error: float
    input: str


def docstring_of(subject: Subject) -> str | None:
    """The docstring of the maths function behind a built-in, or None if it has no such function."""
    body = EVERY_OP[subject.name].bodies.get("c" if subject.is_complex else "f")
    if body is None:
        return None
    module, name = body.split(".")
    function = getattr(importlib.import_module(f"lanewise.maths.{module}"), name)
    return " ".join(function.__doc__.split())


def claims_for(subject: Subject) -> list[Claim]:
    """What the function's docstring states for the subject's dtype, in any region or order."""
    claims = []
    for dtype, error, text in _CLAIM.findall(docstring_of(subject) or ""):
        if dtype == subject.dtype and subject.name == "polygamma":
            order, *rest = parse_input(text)
            claims.append(Claim(int(order.real), float(error), input_text(rest, dtype)))
        elif dtype == subject.dtype:
            claims.append(Claim(subject.order, float(error), text))
    return claims


def stated_errors(subject: Subject) -> list[Claim]:
    """The claims about this very subject."""
    return [
        claim
        for claim in claims_for(subject)
        if claim.order == subject.order and subject.sign * parse_input(claim.input)[0].real >= 0
    ]


def rounded_up(error: float) -> str:
    return f"{math.ceil(error * 100) / 100:.2f}" if error < 1000 else f"{error:.2g}"


def phrase(subject: Subject, error: float, text: str) -> str:
    """An error as a docstring would state it."""
    place = f"({subject.order}, {text})" if subject.name == "polygamma" else text
    return f"{subject.dtype} {rounded_up(error)} ULP at {place}"
