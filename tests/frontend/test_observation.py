"""Whatever a kernel asks of an object, it gets the answer that Python would get now."""

import builtins
import collections
import dataclasses
import functools
import math
import types
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import only_replays, warm


class Setting:
    def __init__(self):
        self.value = 1

    def __bool__(self):
        return self.value > 1

    def __len__(self):
        return self.value

    def __iter__(self):
        return iter([self.value * 10])

    def __contains__(self, item):
        return item < self.value

    def __eq__(self, other):
        return self.value == other

    def __mul__(self, other):
        return self.value * other

    def __str__(self):
        return str(self.value)


def uses_of(setting):
    return {
        "truth": lambda x: x * 2 if setting else x,
        "not": lambda x: x + (not setting),
        "len": lambda x: x * len(setting),
        "iteration": lambda x: x * sum(setting),
        "in": lambda x: x + (3 in setting),
        "==": lambda x: x + (setting == 1),
        "*": lambda x: x + setting * 3,
        "str": lambda x: x + (str(setting) == "1"),
        "format": lambda x: x + (f"{setting}" == "1"),
        "getattr": lambda x: x * getattr(setting, "added", 2),
    }


@pytest.mark.parametrize("use", uses_of(None))
def test_a_special_method_is_asked_again(use):
    setting = Setting()
    function = uses_of(setting)[use]
    kernel = lw.kernel(function)
    before = warm(kernel, 1.0)
    assert before == function(1.0)
    setting.value = setting.added = 5
    assert kernel(1.0) == function(1.0) != before


def test_an_answer_that_is_new_each_time_is_inlined_or_refused():
    class Vector:
        def __init__(self, length):
            self.length = length

        def __neg__(self):
            return Vector(-self.length)

    vector, queue = Vector(2.0), collections.deque([1])
    assert lw.kernel(lambda x: x * (-vector).length)(1.0) == -2
    with pytest.raises(lw.KernelError, match="deque gives something new each time"):
        lw.kernel(lambda x: x * len(queue * 2))(1.0)


def test_a_replaced_call_method_and_keyword_default_are_seen():
    class Scale:
        def __call__(self, x, *, by=2):
            return x * by

    scale = Scale()
    kernel = lw.kernel(lambda x: scale(x))
    assert warm(kernel, 1.0) == 2
    Scale.__call__.__kwdefaults__["by"] = 3
    assert warm(kernel, 1.0) == 3
    Scale.__call__ = lambda self, x: -x
    assert kernel(1.0) == -1


def test_a_function_whose_defaults_were_reloaded_in_place_is_refused():
    def scaled(x, by=2.0):
        return x * by

    kernel = lw.kernel(scaled)
    assert warm(kernel, 1.0) == 2
    scaled.__defaults__ = (3.0,)
    with pytest.raises(lw.KernelError, match="defaults of `scaled` changed"):
        kernel(1.0)
    assert lw.kernel(scaled)(1.0) == 3


def test_a_wrapper_keeps_its_own_defaults():
    def scaled(x, by=2.0):
        return x * by

    own = functools.wraps(scaled)(lambda x, by=5.0: scaled(x, by))
    passing_on = functools.wraps(scaled)(lambda *args, **kwargs: -scaled(*args, **kwargs))
    assert [lw.kernel(own)(1.0), lw.kernel(passing_on, like="x")(1.0)] == [5, -2]


@dataclasses.dataclass(frozen=True)
class Record:
    factor: float


@pytest.mark.parametrize(
    ("make", "read"), [(Record, lambda c: c.factor), (lambda v: frozenset([v]), max)]
)
def test_equal_static_objects_that_hold_different_constants_are_told_apart(make, read):
    kernel = lw.kernel(lambda x, constant: x * read(constant), static="constant")
    results = [kernel(np.int8(1), make(zero)) for zero in (0.0, -0.0, 0)]
    assert [repr(each) for each in results] == ["np.float64(0.0)", "np.float64(-0.0)", "np.int8(0)"]


def test_a_constant_that_grows_without_bound_is_refused():
    def squares(x):
        n = 3
        for _ in (0,) * 60:
            n = n * n
        return x + n % 7

    for function in (squares, lambda x: x + ((3**4000) ** 4000) ** 4000 % 7):
        with pytest.raises(lw.KernelError, match="integer constant grows beyond"):
            lw.kernel(function)(1.0)


def changing_worlds():
    """Each a function of x, and what then changes its answer."""
    world = types.SimpleNamespace(gain=1)

    class Options(dict):
        def __missing__(self, key):
            return world.gain

    class Scaled(float):
        pass

    class Pair(NamedTuple):
        a: float
        b: float

        @property
        def total(self):
            return (self.a + self.b) * world.gain

        def __add__(self, other):
            return (self.a + other) * world.gain

        def __rmul__(self, other):
            return self.b * other * world.gain

        def first(self):
            return self.a

    class One:
        def __call__(self, x):
            return x

    class Two:
        def __call__(self, x):
            return 2 * x

    options, scaled, pair, function = Options(), Scaled(), Pair(1, 2), One()
    options.rate = scaled.rate = Pair.rate = 1
    plain, buffer = {"a": 1}, bytearray(1)
    proxy, get = types.MappingProxyType(plain), plain.get

    def put(holder, name, value=5):
        return functools.partial(setattr, holder, name, value)

    return {
        "a dict's attribute": (lambda x: x * options.rate, put(options, "rate")),
        "a dict's default": (lambda x: x * options["absent"], put(world, "gain")),
        "a float's attribute": (lambda x: x * scaled.rate, put(scaled, "rate")),
        "a tuple's class attribute": (lambda x: x * pair.rate, put(Pair, "rate")),
        "a tuple's property": (lambda x: x * pair.total, put(world, "gain")),
        "a new tuple's property": (lambda x: Pair(x, 1).total, put(world, "gain")),
        "a new tuple's operator": (lambda x: Pair(x, 1) + x, put(world, "gain")),
        "a new tuple's reflected operator": (lambda x: 2 * Pair(1, x), put(world, "gain")),
        "a new tuple's method": (lambda x: Pair(x, 1).first(), put(Pair, "first", lambda p: p.b)),
        "a class": (lambda x: function(x), put(function, "__class__", Two)),
        "a proxy": (lambda x: x * len(proxy), lambda: plain.update(b=1)),
        "a bound method of a dict": (lambda x: x * get("a"), lambda: plain.update(a=5)),
        "a bytearray": (lambda x: x * len(buffer), lambda: buffer.append(0)),
    }


@pytest.mark.parametrize("name", changing_worlds())
def test_a_change_behind_any_kind_of_object_is_seen(name):
    function, change = changing_worlds()[name]
    kernel = lw.kernel(function)
    before = warm(kernel, np.array(3.0))
    assert before == function(3.0)
    change()
    assert kernel(np.array(3.0)) == function(3.0) != before


def test_a_name_added_to_the_builtins_is_watched(monkeypatch):
    kernel = lw.kernel(lambda x: x * GAIN)  # noqa: F821
    for gain in (2, 3):
        monkeypatch.setattr(builtins, "GAIN", gain, raising=False)
        assert warm(kernel, np.array(1.0)) == gain


@pytest.mark.parametrize("is_method", [False, True])
@pytest.mark.parametrize(
    ("old", "new"), [((1.0,), (2.0,)), (math.floor, math.ceil), (np.float32(1), np.float32(2))]
)
def test_any_default_that_is_replaced_is_noticed(old, new, is_method):
    def function(first, x=0.0, option=old):
        return x

    kernel = lw.kernel(types.MethodType(function, 1) if is_method else function)
    warm(kernel, np.ones(1))
    function.__defaults__ = (0.0, new)
    with pytest.raises(lw.KernelError, match="defaults of `function` changed"):
        kernel(np.ones(1))


def test_a_wrapper_that_passes_its_arguments_on_gets_just_those_given():
    def scaled(x, by=1.0):
        return x * by

    @functools.wraps(scaled)
    def with_a_default(*args, by=5.0):
        return scaled(*args, by=by)

    @functools.wraps(scaled)
    def doubling(*args, **kwargs):
        return scaled(*[2 * x for x in args], **kwargs)

    for wrapper in (with_a_default, doubling):
        kernel = lw.kernel(wrapper)
        for named in ({}, {"by": 3.0}):
            assert warm(kernel, np.array(7.0), **named) == wrapper(7.0, **named)
            assert lw.grad(kernel)(np.array(7.0), **named) == wrapper(1.0, **named)
        assert lw.grad(kernel, 1)(np.array(7.0), by=3.0) == wrapper(7.0, by=1.0)
        with pytest.raises(ValueError, match="was not given that argument"):
            lw.grad(kernel, "by")(np.array(7.0))


def test_a_static_object_that_was_equal_to_another_may_change():
    settings = dataclasses.make_dataclass("Settings", ["gain"], unsafe_hash=True)
    kernel = lw.kernel(lambda x, given: x * given.gain, static="given")
    first, second = settings(1.0), settings(1.0)
    assert warm(kernel, np.array(1.0), first) == warm(kernel, np.array(1.0), second) == 1
    second.gain = 3.0
    assert kernel(np.array(1.0), second) == 3


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, two=Decimal(2): x == two, "number and Decimal"),
        (lambda x: str(x) == "1", "text of a run-time value"),
        (lambda x: len(f"{x}"), "text of a run-time value"),
        (lambda x: "1" in "%d" % x, "text of a run-time value"),  # noqa: UP031
    ],
)
def test_a_question_that_has_no_answer_before_the_launch_is_refused(function, cause):
    with pytest.raises(lw.KernelError, match=cause):
        lw.kernel(function)(np.array(1))


def test_a_config_that_wraps_its_sections_anew_is_replayed_and_watched():
    class Dotted(dict):
        def __getattr__(self, name):
            if name not in self:
                raise AttributeError(name)
            return Dotted(self[name]) if type(self[name]) is dict else self[name]

    config, x = Dotted(model={"scale": 3.0}), np.ones(1)
    kernel = lw.kernel(lambda x: x * config.model.scale)
    warm(kernel, x)
    with only_replays():
        assert kernel(x) == 3
    config["model"]["scale"] = 4.0
    assert kernel(x) == 4


def test_a_partial_of_a_wrapper_has_the_wrapped_functions_parameters():
    def power(by, x, n):
        return by * x**n

    wrapper = functools.wraps(power)(lambda *args, **kwargs: power(*args, **kwargs))
    assert lw.kernel(functools.partial(wrapper, 2.0), static="n")(np.array(3.0), n=2) == 18
