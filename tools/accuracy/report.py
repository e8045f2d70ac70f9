"""Writes docs/accuracy.md from the saved results."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

from tools.accuracy import levels, results
from tools.accuracy.formats import HALVES
from tools.accuracy.results import Finding, Results, worst_finding
from tools.accuracy.special_functions import HIGHEST_DEGREE, LARGEST_ZETA_EXPONENT, MOST_DIMENSIONS
from tools.accuracy.stated import rounded_up
from tools.accuracy.subjects import LARGEST_COMPLEX_EXPONENT, Subject, Unit, all_subjects

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"

_INTRODUCTION = """\
# Accuracy

<!-- Written by `python -m tools.accuracy --save`; edit tools/accuracy/report.py, not this page. -->

Errors are in units in the last place (ULP) of the exact value, subnormals included. A correctly
rounded result is within 0.5. A complex result counts by its worse part. "∞" is a NaN or an infinity
in the wrong place. Built-ins that are not listed are exact or correctly rounded, or are short
formulas of such steps.

- **Bound** is the promise, over the whole domain. A dash means that the error is only measured.
- **Inputs** "all" is every bit pattern. A number counts finite samples: bit patterns, ordinary
  sizes, and crowds around thresholds, zeros, poles and branch points. Sampling can miss a worse
  input.
- **PyTorch** is its worst error on the same inputs ({peers}).
  Its `polygamma` is not asked below −1000, where it takes a step for each unit.
- **CPU ≠ GPU** counts results whose bits differ, NaN payloads aside. A dash means not compared.

Exact values come from MPFR and Arb, or from mpmath where those are not installed. A sweep screens
all 2³² float32 inputs against float64, and then measures the worst in multiple precision.
Signed zeros and the special values of C99 Annexes F and G are checked in `tests/maths`.

## Measuring

```sh
python -m tools.accuracy sin "complex log"      # samples, on the CPU
python -m tools.accuracy sin --steps sweep      # all of float32, on the GPU if there is one
python -m tools.accuracy --save                 # everything; rewrites this page
python -m tools.accuracy --steps compare sweep --time-limit 170 --save gpu.json
python -m tools.accuracy --merge gpu.json       # adds another machine's results to this page
```
"""
_HALF_NOTE = "A float16 or bfloat16 result is the float32 result, rounded once."
_POWER_NOTE = (
    "The error of `complex pow` grows with the exponent. It is measured for exponents of modulus\n"
    f"up to {LARGEST_COMPLEX_EXPONENT}. The bound of `complex exp2` holds for imaginary parts "
    'up to 2²⁰ in size.\n`gelu_tanh` is `gelu` with `approximate="tanh"`.'
)
_REGIONS_NOTE = (
    "An envelope is the height of the function's waves, such as √(2/πx) for Bessel's.\n"
    f"Polynomials are measured up to degree {HIGHEST_DEGREE:,}, `multigammaln` up to "
    f"{MOST_DIMENSIONS} dimensions,\nand `zeta` for `s` up to {LARGEST_ZETA_EXPONENT} and `q > 0`; "
    "the tests sample beyond. For `q < 0` the terms can\ncancel, and the ULP is that of the "
    "largest. Below 1, SciPy's `zeta(x)` of one argument is tested only to a\nrelative "
    "error of 1e-12."
)
_HEADINGS = ("function", "dtype", "bound", "worst", "at", "PyTorch", "inputs", "CPU ≠ GPU")


def _number(error: float | None) -> str:
    return "–" if error is None else "∞" if math.isinf(error) else rounded_up(error)


def _inputs(findings: Sequence[Finding]) -> str:
    measured = [finding for finding in findings if finding.error is not None]
    if any(finding.exhaustive for finding in measured):
        return "all"
    return f"{max(finding.inputs for finding in measured):,}"


def _differences(findings: Sequence[Finding]) -> str:
    counts = [(f.inputs, f.different) for f in findings if f.different is not None]
    if not counts:
        return "–"
    inputs, different = max(counts, key=lambda count: (count[1], count[0]))
    return f"{different:,} of " + (
        f"2^{inputs.bit_length() - 1}" if inputs >= 2**31 else f"{inputs:,}"
    )


def _row(subject: Subject, steps: dict[str, Finding]) -> tuple[str, ...]:
    worst, findings = worst_finding(steps), list(steps.values())
    is_half = subject.dtype in HALVES  # These differ from 0.5 only in the fourth decimal.
    bound = "–" if subject.bound is None else format(subject.bound, ".4f" if is_half else "g")
    if worst is None:
        return subject.label, subject.dtype, bound, "not measured", "", "", "", ""
    peer = max((f.peer_error for f in findings if f.peer_error is not None), default=None)
    error = f"{worst.error:.4f}" if is_half else _number(worst.error)
    measured = error, f"`{worst.input}`", _number(peer)
    return subject.label, subject.dtype, bound, *measured, _inputs(findings), _differences(findings)


def _table(subjects: Sequence[Subject], found: Results) -> str:
    rows = [_HEADINGS, ("---",) * len(_HEADINGS)]
    rows += [_row(subject, found.get(subject.key, {})) for subject in subjects]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _units(subjects: Sequence[Subject]) -> str:
    lines = []
    for unit in [unit for unit in Unit if unit is not Unit.RESULT]:
        users = dict.fromkeys(f"`{s.point_keys[0]}`" for s in subjects if s.unit is unit)
        lines += [f"- {', '.join(users)}: {unit.value}."] if users else []
    return "\n".join(lines)


def _section_of(subject: Subject) -> tuple[int, str]:
    if subject.is_complex:
        return 1, "Complex"
    if subject.dtype in HALVES:
        return 3, "Half types"
    return (2, "polygamma, by order") if subject.name == "polygamma" else (0, "float32 and float64")


def page(found: Results) -> str:
    subjects = sorted(all_subjects(), key=_section_of)
    peers = {finding.peer for steps in found.values() for finding in steps.values()}
    blocks = [_INTRODUCTION.format(peers="; ".join(sorted(filter(None, peers)))).rstrip()]
    blocks += ["## Other units", "Where a result can cancel to nothing, its ULP is taken so:"]
    blocks += [_units(subjects), _REGIONS_NOTE, _POWER_NOTE]
    for (_, title), members in itertools.groupby(subjects, _section_of):
        blocks += [f"## {title}", *([_HALF_NOTE] if title == "Half types" else [])]
        blocks += [_table(list(members), found)]
    blocks += ["## With `max_ulp`", levels.NOTE, _table(levels.cheap_subjects(), found)]
    return "\n\n".join(blocks) + "\n"


def write() -> None:
    PAGE.write_text(page(results.load(results.PROJECT_RESULTS)))
