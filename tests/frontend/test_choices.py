"""Strings, functions and keys that depend on an element. The oracle is Python on each element."""

import bisect
import enum
import math

import numpy as np
import pytest

import lanewise as lw

X = np.array([-1.5, 0, 0.5, 1, 2, 2.5, 7])
Phase = enum.Enum("Phase", "SOLID LIQUID GAS")


def regime(x):
    if x < 0:
        return "reverse"
    return "laminar" if x < 2 else "turbulent"


def strings(x):
    name = regime(x)
    factor = {"laminar": 64, "turbulent": 0.25}.get(name, -1)
    match name:
        case "reverse":
            factor *= 3
    tests = (
        name == "laminar",
        name in ("reverse", "other"),
        "u" in name,
        isinstance(name, str | int),
    )
    return factor + len(name.upper()) + 100 * sum(t << i for i, t in enumerate(tests))


def members(x):
    phase = Phase.SOLID if x < 0 else Phase.GAS if x > 2 else Phase.LIQUID
    return phase.value * x + (phase is Phase.GAS) + {Phase.SOLID: 5}.get(phase, 0)


def functions(x):
    chosen = (math.floor, abs, lambda t: t * t)[int(x) % 3]
    return (min if x > 1 else max)(chosen(x), 3)


def missing_keys(x):
    try:
        return {"laminar": 1.0, "reverse": 2.0}[regime(x)] + {0: 10, 1: 20}[int(x)]
    except KeyError:
        return {2: 0.5, 2.5: 4}.get(x, -1.0) + x.is_integer()


def perhaps_none(x):
    found = {0: 1.5, 1: 2.5}.get(x)
    return -1 if found is None else found


def searches(x):
    return bisect.bisect([0, 1, 1, 2.5], x) + 10 * bisect.bisect_left((2, 0, 1, 1, 3), x)


@pytest.mark.parametrize(
    "function", [strings, members, functions, missing_keys, perhaps_none, searches]
)
def test_against_python(function):
    assert lw.kernel(function)(X).tolist() == [function(x) for x in X.tolist()]


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: {"laminar": 1.0, "reverse": 2.0}[regime(x)], KeyError),
        (lambda x: {-1: 1.0, 0: 2.0, 1: 3.0}[int(x)], KeyError),
        (lambda x: (abs, math.floor)[int(x)](x), IndexError),
    ],
)
def test_an_element_raises_as_in_python(function, error):
    assert lw.kernel(function)(X[:4]).tolist() == [function(x) for x in X[:4].tolist()]
    with pytest.raises(error):
        lw.kernel(function)(X)
    assert np.isnan(lw.kernel(function, errors="nan")(X)[4:]).all()


@pytest.mark.parametrize("function", [regime, lambda x: "laminar" in [regime(x)]])
def test_other_uses_are_refused(function):
    with pytest.raises(lw.KernelError, match="that a run-time condition chooses"):
        lw.kernel(function)(X)
