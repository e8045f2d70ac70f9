"""Whatever a kernel asks of an object, it gets the answer that Python would get now."""

import dataclasses
import functools

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm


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


def test_an_answer_that_is_new_each_time_is_refused():
    class Vector:
        def __neg__(self):
            return Vector()

    vector = Vector()
    with pytest.raises(lw.KernelError, match="Vector gives something new each time"):
        lw.kernel(lambda x: x if -vector else 0)(1.0)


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
