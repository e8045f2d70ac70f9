"""Chooses or observes whether a call is run by the C fast path or by Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from lanewise import Kernel
from lanewise.kernel import staging
from lanewise.planning.call import Call


def in_python(kernel: Kernel, *args: Any, **kwargs: Any) -> Any:
    """A call that does not try the fast path."""
    return kernel.__call__(*args, **kwargs)


@contextmanager
def only_replays() -> Iterator[None]:
    """Fails if Python plans or runs any call inside."""
    with mock.patch.object(Call, "__init__", side_effect=AssertionError("a call reached Python")):
        yield


@contextmanager
def without_staging() -> Iterator[None]:
    """Fails if Python stages any call inside."""
    with mock.patch.object(staging, "_stage", side_effect=AssertionError("a call was staged")):
        yield


def warm(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls until the fast path has learnt the library and the call."""
    function(*args, **kwargs)
    return function(*args, **kwargs)
