"""Kernels mean what the same function means to Python, element by element."""

import collections
import functools
import math
import types
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits

FUNCTIONS = []
WEIGHTS = (0.5, -1.25, 3.0, 8.0)


def checked(function):
    FUNCTIONS.append(function)
    return function


@checked
def early_returns(x, n):
    if x < -2:
        return -1.0
    if x < 0:
        if n % 2:
            return x * x
    else:
        x += 1
    return x if n > 3 else -x


@checked
def boolean_operators(x, n):
    return (x > 0 and n) or (not n and 2.5) or (-1 < x <= 3 != n) + (n in (1, 4))


@checked
def collatz(x, n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@checked
def endless_only_where_not_taken(x, n):
    if n > 0 and n % 2 == 0:
        while n != 0:
            n -= 2
            x += 1
    return x


@checked
def break_continue_else(x, n):
    total = 0
    for i in range(200):
        if i % 3 == n % 3:
            continue
        if total > x * 4000:
            break
        total += i * 0.5
    else:
        return -1
    return total + i


@checked
def return_from_nested_loops(x, n):
    for a in range(1, n):
        for b in range(a, 0, -1):
            if a * b == n:
                return a + x * b
    return 0


@checked
def first_set_in_the_loop(x, n):
    while True:
        half = x / 2
        if abs(half) < 1:
            break
        x = half
    return half


@checked
def walrus_in_a_condition(x, n):
    while (smaller := n - 4) > 0:
        n = smaller
    return smaller


@checked
def tuples(x, n):
    pair = (1, x)
    for _ in range(n):
        pair = pair[1], pair[0] + pair[1]
    first, *rest = *pair, WEIGHTS[n % 4], WEIGHTS[-1 - n % 2], (x, n, 7)[n % 3]
    for term in rest:
        first += term
    return first + sum((1, n))


@checked
def comprehensions(x, n):
    terms = [w * x**2 + i for i, w in enumerate(reversed(WEIGHTS)) if w > 0]
    return max(terms) - min(t + w for t, w in zip(terms, WEIGHTS[1:], strict=True))


def scaled(value, /, by=2, *more, offset=0.25):
    return value * by + offset + len(more)


class Interval(NamedTuple):
    low: float
    high: float

    def clip(self, x):
        return self.low if x < self.low else min(x, self.high)


@checked
def helpers(x, n):
    def twice(f, y):
        return f(f(y))

    span = Interval(-1.0, 2.0) if n > 4 else Interval(0.0, x * x)
    return twice(lambda y: scaled(y, offset=n), x) + span.clip(x) + scaled(x, 3, 0, 0)


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


@checked
def recursion_on_constants(x, n):
    return power(x, 3) + functools.partial(scaled, by=4)(x)


@checked
def unrolled_for_its_constants(x, n):
    names, i = {0: 1.5, 1: -2.0, 2: 0.125}, 0
    while i < 3:
        x = x * names[i]
        i += 1
    return x


@checked
def conversions(x, n):
    whole, rest = divmod(x, 0.75)
    return int(x) + float(n) / 4 + bool(n) + round(x) + whole * rest + math.floor(x) - (x > 0)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_kernel_matches_plain_python(library, function):
    rng = np.random.default_rng(0)
    x, n = rng.uniform(-5, 5, 203), rng.integers(0, 13, 203)
    expected = [function(a, b) for a, b in zip(x.tolist(), n.tolist(), strict=True)]
    kernel = lw.kernel(function)
    assert library.numpy(kernel(library.array(x), library.array(n))).tolist() == expected
    with_a_number = library.numpy(kernel(library.array(x), 6)).tolist()
    assert with_a_number == [function(a, 6) for a in x.tolist()]


def dtype_of(function, *names, **options):
    return lw.kernel(function, **options)(*(np.ones(2, name) for name in names)).dtype


def test_python_numbers_and_their_functions_are_weak():
    assert dtype_of(lambda x: np.sqrt(2 / np.pi) * math.log(3) * x, "float32") == "float32"
    assert dtype_of(lambda x: ((x > 0) - (x < 0)) * x, "float16") == "float16"
    assert dtype_of(lambda x: x * (1 if x > 0 else 2), "int8") == "int8"
    assert dtype_of(lambda x: 1 if x > 0 else 2, "float32") == "int64"
    assert dtype_of(lambda x, n: 0.5, "float32", "int64") == "float32"
    assert dtype_of(lambda n: 0.5 if n else 1, "int8") == "float64"


def test_a_loop_takes_the_promotion_of_all_that_reaches_it():
    def total(x, y):
        a = b = 0
        for _ in range(int(x) + 1):
            a, b = b, x + y
        return a

    assert dtype_of(total, "int8", "float32") == "float32"


def test_half_types_are_rounded_once_and_casts_where_they_are_written():
    x = np.float16([2048])
    assert lw.kernel(lambda x: x + 1 + 1)(x) == 2050
    assert lw.kernel(lambda x: lw.cast(x + 1, x.dtype) + 1)(x) == 2048
    assert not lw.kernel(lambda x: x == 0.1)(np.float16([0.1]))


def test_like_and_compute():
    x = np.float32([1e8])
    assert lw.kernel(lambda x: x + 1 - x)(x) == 0
    wide = lw.kernel(lambda x: x + 1 - x, compute="float64")
    assert_same_bits(wide(x), np.float32([1]))
    assert_same_bits(lw.kernel(lambda x: wide(x) + (x + 1 - x))(x), np.float32([1]))
    assert dtype_of(lambda x, y: x * y, "float16", "float64", like="x") == "float16"


def test_literal_powers_are_products():
    x = np.random.default_rng(0).normal(size=50).astype(np.float32)
    cube, inverse, root, one = lw.kernel(lambda x: (x**3, x**-2, abs(x) ** 0.5, x**0))(x)
    assert_same_bits(cube, x * x * x)
    assert_same_bits(inverse, 1 / (x * x))
    assert_same_bits(root, np.sqrt(abs(x)))
    assert_same_bits(one, np.ones_like(x))


def test_arithmetic_among_numbers_is_in_float64_and_does_not_raise(library):
    kernel = lw.kernel(lambda x, b, t, zero: (x * (1 - b**t), x + 1 / zero, x + t // zero))
    x = library.array([1.0], "float32")
    for t in (1, 3):
        small, infinite, same = (library.numpy(y)[0] for y in kernel(x, 1 - 2**-30, t, 0))
        assert (small, infinite, same) == (t * 2**-30, math.inf, 1)
    assert kernel.cache_info().compiled <= 1


def test_checks_on_numbers_raise_before_the_launch(library):
    @lw.kernel
    def spread(x, width, count=1):
        assert count > 0, "no steps"
        if width <= 0:
            raise ValueError(f"width is {width:.1f}")
        return x / width * WEIGHTS[count]

    x, out = library.array([2.0, 4.0]), library.array([0.0, 0.0])
    assert library.numpy(spread(x, 2.0, 2, out=out)).tolist() == [3, 6]
    with pytest.raises(ValueError, match=r"width is -1\.0"):
        spread(x, -1.0, 2, out=out)
    with pytest.raises(AssertionError, match="no steps"):
        spread(x, 1.0, 0, out=out)
    with pytest.raises(IndexError):
        spread(x, 1.0, 4, out=out)
    assert library.numpy(out).tolist() == [3, 6]


GAIN = 2.0


def test_changes_outside_a_kernel_are_seen_by_the_next_call(monkeypatch):
    offset, table, settings = 0.0, [1.0, [0.0]], types.SimpleNamespace(shift=0.0)

    def helper(x):
        return x

    kernel = lw.kernel(
        lambda x: helper(x) * GAIN * table[0] + offset + settings.shift + table[1][0]
    )
    x = np.ones(3)

    def twice():
        return {kernel(x)[0], kernel(x)[0]}

    assert twice() == {2}
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert twice() == {3}
    offset = 10.0
    assert twice() == {13}
    table[0] = 2.0
    assert twice() == {16}
    table[1][0] = 100.0
    assert twice() == {116}
    settings.shift = 1000.0
    assert twice() == {1116}
    helper.__code__ = (lambda x: -x).__code__
    assert twice() == {1104}


def test_other_changing_things_are_watched_too():
    queue, values, flag = collections.deque([1.0]), {"a": 0.0}, collections.UserList()
    view = values.values()

    def helper(x, *, gain=1.0):
        return x * gain

    kernel = lw.kernel(lambda x: helper(x) * sum(queue) + sum(view) + (100 if flag else 0))
    seen = [kernel(1.0)]
    for change in (
        lambda: queue.append(1.0),
        lambda: values.update(a=10.0),
        lambda: flag.append(0),
        lambda: setattr(helper, "__kwdefaults__", {"gain": 2.0}),
    ):
        change()
        seen.append(kernel(1.0))
    assert seen == [1, 2, 12, 112, 114]


def test_int_and_math_take_small_integers_as_python_does():
    x = np.uint8([200, 101])
    assert lw.kernel(lambda x: (int(x) + int(x)) // 2 * 1000)(x).tolist() == [200_000, 101_000]
    found = lw.kernel(lambda x: (math.exp(x), math.log(x, 2), x**0.5))(x)
    expected = [(math.exp(v), math.log(v, 2), v**0.5) for v in x.tolist()]
    np.testing.assert_allclose(np.transpose(found), expected, rtol=1e-15)


def test_numpys_spellings_keep_its_dtypes_for_integers():
    x = np.int16([1, 2, -1])
    for ours, function in zip(
        lw.kernel(lambda x: (np.reciprocal(x), np.rint(x)))(x),
        (np.reciprocal, np.rint),
        strict=True,
    ):
        assert_same_bits(ours, function(x))


def test_a_loop_with_a_run_time_length():
    def halves(x, n):
        for k in range(n):
            if 2**-k < x:
                break
        return k

    kernel = lw.kernel(halves)
    assert kernel(np.array([0.3, 1e-3, 0]), 600).tolist() == [2, 10, 599]
    with pytest.raises(UnboundLocalError, match="`k`"):
        kernel(np.ones(3), 0)


def test_an_element_that_indexes_out_of_range_gets_nan_or_zero():
    real, whole = lw.kernel(lambda i: (WEIGHTS[i], (5, 6, 7, 8)[i]))(np.array([-5, -4, 3, 4]))
    assert_same_bits(real, np.array([np.nan, 0.5, 8, np.nan]))
    assert whole.tolist() == [0, 5, 8, 0]


@pytest.mark.parametrize("name", ["float16", "float32", "float64"])
def test_asking_about_a_dtype(name):
    sizes = {np.float16: 2, np.dtype("f4"): 4, "float64": 8}

    def facts(x):
        limits = np.finfo(x.dtype)
        return limits.eps, limits.tiny, limits.max, sizes[x.dtype], isinstance(x, np.floating)

    limits = np.finfo(name)
    expected = (limits.eps, limits.tiny, limits.max, limits.bits // 8, True)
    assert lw.kernel(facts)(np.ones((), name)) == expected


def test_a_loop_on_numbers_stays_in_float64_after_a_branch_on_elements():
    def decayed(x, n, rate):
        if x < 0:
            return 0.0
        left = 1.0
        for _ in range(n):
            left *= rate
            x *= 2
        return x * (1 - left)

    assert lw.kernel(decayed)(np.float32([-1, 1]), 8, 1 - 2**-40).tolist() == [0, 2**-29]


def test_a_tuple_default_makes_its_parameter_static():
    kernel = lw.kernel(lambda x, betas=(0.5, 2): x * betas[1])
    assert kernel(np.ones(2), betas=(1, 3)).tolist() == [3, 3]
    assert [y.tolist() for y in kernel.foreach([np.ones(1)] * 2, betas=(1, 3))] == [[3], [3]]


def test_a_widened_kernel_sums_unrounded_terms():
    x = np.float32([2**64, 0, 0, 0])
    assert_same_bits(lw.kernel(lambda x: x * x, compute="float64").mean(x), np.float32(2**126))


def test_a_message_may_use_percent_formatting():
    def positive(x, p):
        if p < 0:
            raise ValueError("p is %.1f" % p)  # noqa: UP031
        return x * p

    assert lw.kernel(positive)(1.0, 2.0) == 2
    with pytest.raises(ValueError, match=r"p is -2\.0"):
        lw.kernel(positive)(1.0, -2.0)


def test_a_tensor_without_axes_keeps_its_place_in_promotion(torch_library):
    x, s = torch_library.array([1.0], "float32"), torch_library.array(1.0, "float64")
    ours = lw.kernel(lambda x, s: (x * lw.cast(s, "float64"), lw.where(x > 0, s, 0.0) * x))(x, s)
    theirs = x * s.double(), torch_library.module.where(x > 0, s, 0.0) * x
    assert [y.dtype for y in ours] == [y.dtype for y in theirs]
