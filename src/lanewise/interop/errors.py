"""Errors that the modules of several libraries raise."""

from __future__ import annotations

from typing import Any

from lanewise.arrays.adapter import type_name
from lanewise.kernel.job import Job


def no_positions(job: Job, where: str, advice: str) -> TypeError:
    return TypeError(
        f"`{job.kernel.__name__}` uses lw.index or lw.Random, which cannot count elements {where}; "
        f"{advice}"
    )


def changed_error(job: Job, since: str) -> RuntimeError:
    """The error for deferred work, such as a backward pass, whose function has since changed."""
    return RuntimeError(
        f"a variable that `{job.kernel.__name__}` reads has changed since {since}, so it is no "
        "longer the same function; pass the value as an argument"
    )


def cannot_join(label: str, value: Any, library: str) -> TypeError:
    return TypeError(
        f"'{label}' is a {type_name(type(value))}, which cannot join {library} objects in a call; "
        "convert it first"
    )
