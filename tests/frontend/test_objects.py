"""Lists, dicts, objects and library code inside a kernel, and what it may return."""

import collections
import colorsys
import copy
import dataclasses
import enum
import functools
import pickle
import statistics
import types

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm

X = np.array([-2.0, 0.25, 0.75, 3.0])
FUNCTIONS = []
MODE = "plain"


def checked(function):
    FUNCTIONS.append(function)
    return function


@checked
def lists(x):
    terms = [1.0]
    alias = terms
    for k in range(1, 150):
        terms.append(terms[-1] * x / k if k < 5 else 0.0)
    alias += [x]
    if x > 0:
        terms[0] = 5.0
    for i, term in enumerate(terms):
        terms[i] = term + 1
    terms[1] *= 2
    return terms.pop() + sum(terms) + len(terms)


class Left:
    def __init__(self, value):
        self.value = value

    def __sub__(self, other):
        return self.value - other.value

    def __rsub__(self, other):
        return 100.0

    def __isub__(self, other):
        return NotImplemented

    def __rmul__(self, other):
        return 200.0


class Inheriting(Left):
    pass


class Overriding(Left):
    def __rsub__(self, other):
        return 300.0


@checked
def reflected_operators_in_pythons_order(x):
    a = Left(x)
    total = (a - Inheriting(1.0)) + (a - Overriding(1.0))
    try:
        total += a * Left(x)
    except TypeError:
        total += 1
    a -= Left(2.0)
    return total + a


@checked
def appends_after_an_early_return(x):
    terms = []
    if x < 0:
        return 0.0
    terms.append(x)
    return terms[0]


@checked
def dicts(x):
    table = {name: x * i for i, name in enumerate("abc")}
    table["d"] = table.pop("a") + 1
    table.update(e=table.setdefault("f", 2.0))
    for name in table:
        table[name] *= 2
    chosen = {"y": x} if x > 0 else {"y": 1.0}
    return sum(table.values()) * chosen["y"]


@dataclasses.dataclass
class State:
    position: float
    speed: float = 1.0

    def __post_init__(self):
        self.energy = self.speed**2 / 2

    def advance(self):
        self.position += self.speed


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    a: float
    b: float

    def __add__(self, other):
        return Point(self.a + other.a, self.b + other.b)

    @property
    def product(self):
        return self.a * self.b


@checked
def dataclasses_as_values(x):
    state, point = State(x, speed=x + 1), Point(x, 1.0)
    if x > 0:
        state.advance()
    while point.a < 4:
        point += Point(1.0, x)
    return state.position + state.energy + point.product + dataclasses.replace(point, a=2).a


class Shape:
    def __init__(self, side):
        self.side = side

    @functools.cached_property
    def area(self):
        return self.side * self.side


class Layer(Shape):
    def __init__(self, side):
        super().__init__(side)
        if side > 0.5:
            self.kind = 1
        else:
            self.kind = 2


@checked
def classes(x):
    layer = Layer(x)
    return layer.area + layer.kind + isinstance(layer, Shape)


class mode:
    def __init__(self, name):
        self.name, self.before = name, MODE

    def __enter__(self):
        global MODE
        MODE = self.name

    def __exit__(self, *error):
        global MODE
        MODE = self.before


@checked
def a_setting_for_a_while(x):
    with mode("double"):
        y = 2 * x if MODE == "double" else x
    return y + (MODE == "plain")


@checked
def the_standard_library(x):
    x += statistics.NormalDist(1.0, 2.0).inv_cdf(0.5 + x / 8)
    red = colorsys.hsv_to_rgb(abs(x) / 8, 0.5, 1.0)[0]
    return red + statistics.NormalDist(x, 2.0).cdf(1.0) + max((x, 1.0), key=abs) + copy.copy(x)


@checked
def matches(x, method="b"):
    match method:
        case None:
            return 0.0
    match int(x):
        case -2 | 3 if method == "b":
            return next((y for y in (1, 2, 3) if y > 1), 0)
        case whole:
            return whole + x


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_kernel_matches_plain_python(function):
    np.testing.assert_allclose(lw.kernel(function)(X), list(map(function, X.tolist())), 1e-14)


def grows_while_read(x):
    values = [x, 1.0]
    for value in values:
        values.append(value)
    return x


def changes_ahead(x):
    values, total = [x, 1.0], 0.0
    for _, value in enumerate(values):
        values[1], total = 9.0, total + value
    return total


def changes_under_a_view(x):
    table = {"a": x}
    values = table.values()
    table["b"] = 1.0
    return sum(values)


def changes_a_chosen_list(x):
    first, second = [1.0], [2.0]
    chosen = first if x > 0 else second
    first[0] = 5.0
    return chosen[0]


@pytest.mark.parametrize(
    "function",
    [
        *(grows_while_read, changes_ahead, changes_under_a_view, changes_a_chosen_list),
        lambda x: sum(a * b for a, b in zip(*[iter((x, 1.0))] * 2, strict=True)),
    ],
)
def test_a_change_that_a_copy_would_miss_is_refused(function):
    with pytest.raises(lw.KernelError, match=r"changed while|has chosen|keep an iterator"):
        lw.kernel(function)(X)


def components(x, parts=False):
    if parts:
        return {"sum": x + 1, "rest": (None, Point(x, 2 * x))}
    return x + 1


def test_a_result_may_be_any_structure_and_depend_on_a_flag(library):
    kernel, x = lw.kernel(components), library.array(X)
    for _ in range(2):
        found = kernel(x, parts=True)
        assert list(found) == ["sum", "rest"] and found["rest"][0] is None
        assert library.numpy(found["rest"][1].b).tolist() == (2 * X).tolist()
        assert library.numpy(kernel(x)).tolist() == (X + 1).tolist()
    assert kernel.sum(x, True)["sum"] == 6
    assert lw.grad(lw.kernel(lambda x: kernel(x, True)["rest"][1].product))(X).tolist() == [*4 * X]


def test_a_returned_dict_has_gradients_and_is_refused_by_torch_compile():
    torch = pytest.importorskip("torch")
    x, kernel = torch.ones(2, requires_grad=True), lw.kernel(lambda x: {"a": x * 3, "b": None})
    kernel(x)["a"].sum().backward()
    assert x.grad.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="cannot return a dict"):
        torch.compile(lambda x: kernel(x)["a"], backend="eager")(x)
    pair = lw.kernel(lambda x: (x * 3, None))
    assert torch.compile(lambda x: pair(x), backend="eager", fullgraph=True)(x)[1] is None


def test_a_branch_that_cannot_be_compiled_is_refused_only_when_it_is_taken():
    kernel = lw.kernel(lambda x, p: np.sort(x) if p > 0 else x * 2)
    assert warm(kernel, X, 0.0).tolist() == (X * 2).tolist()
    with pytest.raises(lw.KernelError, match=r"`np\.sort` cannot"):
        kernel(X, 0.5)


class Leaky:
    def __init__(self, slope):
        self.slope = slope

    @lw.kernel
    def apply(self, x):
        return x if x > 0 else self.slope * x

    @lw.kernel
    def halved(x):
        return x / 2


def test_a_kernel_that_is_a_method_binds_self():
    first, second = Leaky(0.5), Leaky(2.0)
    assert first.apply is first.apply
    assert [first.apply(X)[0], second.apply(X)[0], Leaky.apply(first, X)[0]] == [-1, -4, -1]
    assert first.halved(X)[0] == -1
    assert lw.kernel(lambda x: first.apply(x) + Leaky(x).apply(x))(X)[0] == 3
    for twin in (copy.copy(first), copy.deepcopy(first), pickle.loads(pickle.dumps(first))):
        twin.slope = 3.0
        assert twin.apply(X)[0] == -6
    assert pickle.loads(pickle.dumps(first.apply))(X)[0] == lw.grad(first.apply)(X)[0] * -2 == -1
    assert first.apply.__wrapped__(-4.0) == -2 and not hasattr(lw.exp, "__wrapped__")


def test_like_takes_a_name():
    with pytest.raises(TypeError, match=r"name of a parameter.*lw\.cast"):
        lw.kernel(lambda x: x, like=np.dtype("float32"))


class Flags(enum.IntFlag):
    A = 1
    B = 2


@pytest.mark.parametrize(
    "function", [lambda i: (i & Flags.B) != 0, lambda i: Flags.B | i, lambda i: i ^ Flags.A]
)
def test_a_flag_is_its_integer_beside_elements(function):
    assert lw.kernel(function)(np.arange(4)).tolist() == list(map(function, range(4)))


@dataclasses.dataclass(frozen=True)
class Length:
    v: float


class Fresh:
    v = 3.0

    @property
    def plain(self):
        return types.SimpleNamespace(v=self.v)

    @property
    def computed(self):
        return Length(float(np.linalg.norm([self.v, 4])))


@pytest.mark.parametrize("name", ["plain", "computed"])
def test_a_property_may_give_a_new_object_each_time(name):
    config = Fresh()
    kernel = lw.kernel(lambda x: x * getattr(config, name).v)
    for config.v in (3.0, 3.0, 7.5):
        assert kernel(np.ones(1)) == getattr(config, name).v


class Doubling(dict):
    def __getitem__(self, key):
        return 2 * dict.__getitem__(self, key)


class OrderedDoubling(collections.OrderedDict):
    __getitem__ = Doubling.__getitem__


@pytest.mark.parametrize("kind", [Doubling, OrderedDoubling])
def test_a_dicts_own_getitem_is_called_only_where_python_calls_it(kind):
    def function(x):
        copies = (lambda a: a)(**d), dict(d)["a"], {**d}["a"], sum(d.values()), d["a"]
        return tuple(x * y for y in copies)

    d, kernel = kind(), lw.kernel(function)
    for d["a"] in (1, 5):
        assert kernel(np.array(1.0)) == function(1.0)


@pytest.mark.parametrize("members", [{}, {"__call__": print}, {"__slots__": ()}])
def test_an_assignment_to_an_objects_class_is_noticed(members):
    first = type("First", (), members)
    second = type("Second", (first,), members)
    k = first()
    kernel = lw.kernel(lambda x: x + isinstance(k, second) + 2 * (type(k) is second))
    assert kernel(np.zeros(1)) == 0
    k.__class__ = second
    assert kernel(np.zeros(1)) == 3


def test_a_return_under_two_conditions_leaves_later_changes_conditional():
    def function(x, y):
        totals = {"sum": 1.0}
        if y > 0:  # noqa: SIM102
            if x < 1:
                return 0.0
        if not x < 1:
            totals["sum"] += x
        return totals["sum"]

    x, y = np.array([0.5, 0.5, 2, 2]), np.array([1.0, -1, 1, -1])
    assert lw.kernel(function)(x, y).tolist() == [0, 1, 3, 3]


def test_tidying_up_is_never_skipped_on_the_way_to_a_handler():
    class Counted:
        exits = 0

        def __enter__(self):
            return self

        def __exit__(self, *error):
            self.exits = 1

    def with_a_manager(x):
        manager = Counted()
        try:
            with manager:
                assert x > 0
        except AssertionError:
            pass
        return manager.exits

    def from_a_handler(x):
        try:
            try:
                assert x > 0
            except AssertionError:
                raise ValueError from None
            finally:
                x += 1
        except ValueError:
            pass
        return x

    for function in (with_a_manager, from_a_handler):
        with pytest.raises(lw.KernelError, match="an error cannot pass"):
            lw.kernel(function)(np.array([-1.0, 1]))


def test_a_value_that_may_be_none_is_found_in_a_container():
    def if_positive(x):
        return x if x > 0 else None

    def function(x):
        return if_positive(x) in (None, 1.0), None in [if_positive(x), if_positive(x - 1)]

    found = lw.kernel(function)(np.array([-1.0, 1.0, 2.0]))
    assert [each.tolist() for each in found] == [[True, True, False]] * 2
