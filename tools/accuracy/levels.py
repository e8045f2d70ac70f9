"""The cheaper versions that `max_ulp` chooses, as subjects and as a section of the page."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from lanewise.api.builtins import builtin
from lanewise.ir.dtypes import BY_NAME
from lanewise.ir.promotion import NUMPY, Strength
from lanewise.ops.catalogue import EVERY_OP
from lanewise.ops.levels import LEVELS, VERSIONS
from lanewise.variants.definition import Definition
from lanewise.variants.kinds import ArrayArgument
from lanewise.variants.variant import Variant
from tools.accuracy.subjects import Subject, all_subjects

NOTE = """\
`lw.kernel(f, max_ulp=n)` uses the version with the highest bound that is at most `n`, and the usual
one where there is none. Here a result below the least normal number counts as right if it is 0.
Division by a constant is rounded twice, so it is within 1.5 ULP. Other divisions, square roots and
complex functions have no cheaper version. The command's `--max-ulp 4` measures one level."""


def _program(subject: Subject) -> str:
    operands = [ArrayArgument(BY_NAME[subject.dtype], Strength.STRONG)] * subject.arity
    function = builtin(subject.name)
    definition = Definition(lambda *x: function(*x), max_ulp=subject.level or None)
    return Variant(definition, operands, {}, NUMPY).program().key


def _levels_of(subject: Subject) -> Sequence[int]:
    """The levels at which a function changes. One that is a formula changes with its parts."""
    if subject.name in VERSIONS:
        return VERSIONS[subject.name][1].get(BY_NAME[subject.dtype], ())
    if subject.order or not EVERY_OP[subject.name].formula:
        return ()
    programs = [_program(subject._replace(level=level)) for level in (0, *LEVELS)]
    return [level for i, level in enumerate(LEVELS) if programs[i + 1] != programs[i]]


@functools.cache
def cheap_subjects() -> list[Subject]:
    """Every version but those of division and of the derivatives, which the tests measure."""
    dtypes = ("float32", "float64")
    usual = [subject for subject in all_subjects() if subject.dtype in dtypes]
    return [subject._replace(level=level) for subject in usual for level in _levels_of(subject)]
