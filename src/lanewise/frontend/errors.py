"""The error for a function that cannot be compiled."""

from __future__ import annotations

from typing import NamedTuple

# Refusals that more than one reader gives.
ASSIGNS_OUTSIDE = "a kernel can assign only to its own variables; return its results"
CHANGES_A_CONTAINER = "a kernel cannot change a list, set or dict; build a tuple instead"


class Location(NamedTuple):
    """A line of the user's code."""

    filename: str
    line: int
    function: str
    text: str

    def __str__(self) -> str:
        place = f'  File "{self.filename}", line {self.line}, in {self.function}'
        return f"{place}\n    {self.text.strip()}" if self.text.strip() else place


class KernelError(Exception):
    """The function cannot be compiled. Shows the line at fault, and what to write instead."""

    __module__ = "lanewise"

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *map(str, _locations(self))])


_MOST_LOCATIONS = 4


def _locations(error: BaseException) -> list[Location]:
    found: list[Location] = vars(error).setdefault("_locations", [])
    return found


def locate(error: BaseException, location: Location) -> None:
    """Records where in a kernel an error arose: first the line itself, then its callers."""
    known = _locations(error)
    if len(known) < _MOST_LOCATIONS and all(location[::2] != other[::2] for other in known):
        known.append(location)
        if not isinstance(error, KernelError):
            error.add_note(str(location))
