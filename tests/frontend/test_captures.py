"""All that a kernel reads of an outside object is guarded, and nothing else of it is."""

import collections
import enum
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import only_replays, warm
from tools.fuzz.programs import define as with_source

SCALES = (1.0, 10.0, 100.0, 1000.0)
X = np.array([0.5, 3.0])


def define(expression, scope, has_source):
    text = f"def kernel(x):\n    return {expression}\n"
    if has_source:
        return with_source(text, f"<{expression}>", scope)
    exec(f"\n{text}", scope)  # on another line, since equal code objects share their source
    return scope["kernel"]


def plain(function):
    return [function(x) for x in X.tolist()]


def scaled(x, by=1):
    return x * by


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(
    "expression",
    [
        "x * SCALES[stage]",
        "x * sum(SCALES[:stage])",
        "x * listed[stage]",
        "x * len((0,) * int(stage))",
        "x * len(range(stage))",
        "x * math.factorial(stage)",
        "x * float(stage) + int(stage) + stage.item()",
        "x * sum(i for i, _ in enumerate(words, stage))",
        "x * len('%*d' % (int(stage) + 1, 0))",
        "x * float('{}'.format(stage))",
        "scaled(x, **chain)",
        "x * {**chain}['by'] + dict(chain)['by']",
        "x * chain['by'] + chain.get('by')",
        "x * nested['inner']['by']",
        "x * nested['list'][-1]",
        "x * nested.get('added', 1)",
        "x + ('added' in nested)",
        "x * len(nested)",
        "x + (nested['list'] == [1])",
        "x + bool(empty) + len(empty + [0])",
        "x * max(nested['list']) * sorted(nested['list'])[-1]",
        "x * sum(nested['inner'].values())",
        "x * nested['list'].count(1)",
        "x * len(', '.join(words))",
        "x * len(str((words,)))",
        "x + isinstance(thing, Other)",
        "x + hasattr(thing, 'added')",
        "x * Made(1).b",
    ],
)
def test_a_change_is_seen_wherever_an_object_is_read(expression, has_source):
    stage, options, words, empty = np.array(1), {"by": 1}, ["a"], []
    nested, thing = {"inner": options, "list": [1]}, type("Thing", (), {})()
    other = type("Other", (), {})

    class Made(collections.namedtuple("Made", "a b")):
        def __new__(cls, a):
            return tuple.__new__(cls, (a, options["by"]))

    scope = {
        "SCALES": SCALES,
        "listed": list(SCALES),
        "math": math,
        "scaled": scaled,
        "Other": other,
    }
    scope |= locals() | {"chain": collections.ChainMap({}, options)}
    function = define(expression, scope, has_source)
    kernel = lw.kernel(function)
    before = warm(kernel, X).tolist()
    assert before == plain(function)
    stage[...], options["by"], nested["added"], thing.added, thing.__class__ = 3, 7, 2, 0, other
    nested["list"][0] = 5
    words.append("b")
    empty.append(0)
    assert kernel(X).tolist() == plain(function) != before


def test_only_the_entries_that_were_read_are_watched():
    torch = pytest.importorskip("torch")
    state = {"scale": 2.0, "history": [1.0] * 100_000}
    kernel = lw.kernel(lambda x: x * state["scale"] * state["history"][0] * state.get("gain", 1))
    warm(kernel, X)
    x = torch.ones(2, requires_grad=True)
    y = kernel(x)
    state["history"].append(0.0)
    state["step"] = 1
    with only_replays():
        assert kernel(X).tolist() == [1, 6]
    y.sum().backward()
    assert x.grad.tolist() == [2, 2]


class Band(NamedTuple):
    low: float
    high: float

    def __contains__(self, x):
        return (self.low <= x) & (x <= self.high)

    def __bool__(self):
        return self.high < self.low

    def __len__(self):
        return 7

    def __abs__(self):
        return self.high - self.low

    def __getitem__(self, index):
        return 10 * index

    def __eq__(self, other):
        return self.low == other

    def __float__(self):
        return 0.25


class Backwards(tuple):
    def __iter__(self):
        return iter((self[1], self[0]))


class Doubling(float):
    def __mul__(self, other):
        return 2 * other

    def __radd__(self, other):
        return other - 1


class Gain:
    def __init__(self, by):
        self.by = by

    def __rmul__(self, x):
        return x * self.by

    def __gt__(self, x):
        return self.by > x

    def __getitem__(self, x):
        return x + self.by

    def __round__(self):
        return 4


class Level(enum.Enum):
    LOW = 1

    def __mul__(self, x):
        return self.value + x


OBJECTS = {"band": Band(0.0, 1.0), "two": Doubling(5), "gain": Gain(3.0), "half": Fraction(1, 2)}
OBJECTS |= {each.__name__: each for each in (Band, Backwards, Gain, Level, math)}


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(
    "expression",
    [
        "x + (0.5 in band) + bool(band) + len(band) + abs(band) + band[2] + math.sqrt(band)",
        "abs(Band(x, 9.0)) + Band(x, 9.0)[x] + (Band(x, 0) == 3) + len(Band(x, x))",
        "[a - b for a, b in [Backwards((x, 1))]][0] + max(*Backwards((2, 1)))",
        "two * x + (x + two) + two * 3",
        "x * gain + (x < gain) + gain[x] + round(gain) + x * Gain(x)",
        "Level.LOW * x",
        "x * half + float(half * 3)",
    ],
)
def test_an_objects_own_special_methods_are_used(expression, has_source):
    function = define(expression, dict(OBJECTS), has_source)
    assert lw.kernel(function)(X).tolist() == plain(function)


def test_a_test_of_an_element_by_an_object_is_its_own_or_is_refused():
    assert lw.kernel(define("x in band", dict(OBJECTS), True))(X).tolist() == [True, False]
    with pytest.raises(lw.KernelError, match="needs the function's source"):
        lw.kernel(define("x in band", dict(OBJECTS), False))(X)
