"""The cheaper versions that `max_ulp` chooses, as subjects and as a section of the page."""

from __future__ import annotations

from lanewise.ops.levels import VERSIONS
from tools.accuracy.subjects import Subject, all_subjects

NOTE = """\
`lw.kernel(f, max_ulp=n)` uses the version with the highest bound that is at most `n`, and the usual
one where there is none. Here a result below the least normal number counts as right if it is 0.
Square roots and complex functions have no cheaper version. `python -m tools.accuracy --max-ulp 4`
measures one level alone."""


def cheap_subjects() -> list[Subject]:
    """Every version but those of the ops that only derivatives use, which the tests measure."""
    measured = {subject.name for subject in all_subjects()}
    return [
        Subject(name, dtype.name, level=level)
        for name, (_, levels) in VERSIONS.items()
        if name in measured
        for dtype in levels
        for level in levels[dtype]
    ]
