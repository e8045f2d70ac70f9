"""The error for a function that cannot be compiled."""

from __future__ import annotations

from typing import Any, TypeVar

from lanewise.tuples import NamedTuple

E = TypeVar("E", bound=Exception)

ASSIGNS_OUTSIDE = "a kernel can assign only to its own variables and objects; return its results"
IS_NO_KEY = "a run-time value cannot be a key; compare it, or make it `static`"
IS_UNKNOWN = (
    "; work it out before the call and pass the result as an argument, or write it with "
    "lanewise's built-ins"
)
IS_RANDOM = (
    ", since its generator has one state for all elements; pass a seed, make "
    "`rng = lw.Random(seed)` in the kernel, and draw with rng.random() or rng.normal()"
)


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
        return "\n".join([super().__str__(), *map(str, locations(self))])


class NeedsCall(KernelError):
    """The function needs a call's `shapes`, `device` or `grad_state`, or returns a `structure`.

    Or it has met an `array` from outside, which comes with whether it is indexed, and its place.
    `kernel/staging.py` catches this, and calls again with what is needed.
    """

    def __init__(self, message: str, array: tuple[Any, ...] = (), **needs: Any) -> None:
        super().__init__(message)
        self.array = array
        self.needs = needs


class CannotReport(KernelError):
    """An element reaches `print`, a warning or a log. It does not raise, so it has no NaN."""


def final(error: E) -> E:
    """Marks a limit, which neither another way of reading nor the kernel's own `try` gets round."""
    vars(error)["_final"] = True
    return error


def is_final(error: BaseException) -> bool:
    return isinstance(error, NeedsCall) or "_final" in vars(error)


def instead_of(original: Exception, message: str | None = None) -> Exception:
    """Marks an error that Python would raise too, so that the kernel's own `try` can catch it.

    With a message, it is reported as a KernelError if nothing does.
    """
    error = original if message is None else KernelError(message)
    vars(error)["_original"] = None if message is None else original
    return error


def original(error: BaseException) -> BaseException | None:
    """What Python would raise in the place of this error, if that is known."""
    return (vars(error)["_original"] or error) if "_original" in vars(error) else None


def unusable(name: str, reason: str) -> KernelError:
    """The refusal of a function. The reader of the call replaces its name by what was written."""
    error = KernelError(f"`{name}` cannot be used in a kernel{reason}")
    vars(error)["_reason"] = reason
    return error


def rename(error: KernelError, written: str) -> None:
    if reason := vars(error).pop("_reason", None):
        error.args = unusable(written, reason).args


_MOST_LOCATIONS = 4


def locations(error: BaseException) -> list[Location]:
    found: list[Location] = vars(error).setdefault("_locations", [])
    return found


def locate(error: BaseException, location: Location) -> None:
    """Records where in a kernel an error arose: first the line itself, then its callers."""
    known = locations(error)
    if len(known) < _MOST_LOCATIONS and all(location[::2] != other[::2] for other in known):
        known.append(location)
        if not isinstance(error, KernelError):
            error.add_note(str(location))
