"""Python's integers in a kernel have Python's values, or the call says that they cannot."""

import math
import random

import numpy as np
import pytest

import lanewise as lw

BYTES = [0, 1, 2, 200, 255]


def summed(a, b):
    total = 0
    for _ in range(int(b) % 3):
        total += int(a) * 300
    return total + b


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: int(a) * 256 + b,
        lambda a, b: (int(a) << 8) | b,
        lambda a, b: abs(int(a) - 300) + b,
        lambda a, b: int(a * 4.0) if a > 1 else b,
        lambda a, b: max(-int(a), b) + min(-int(a), b),
        lambda a, b: int(a > 100) * 256 + b,
        lambda a, b: int(255 if a > 1 else 0) + b,  # noqa: RUF046
        summed,
    ],
)
def test_the_int_of_an_element_widens_the_integers_that_it_joins(library, function):
    a, b = library.array(BYTES, "uint8"), library.array(BYTES[::-1], "uint8")
    result = library.numpy(lw.kernel(function)(a, b))
    assert result.dtype == np.int64
    assert result.tolist() == list(map(function, BYTES, BYTES[::-1]))


def test_it_stays_wide_past_a_tensor_without_axes():
    torch = pytest.importorskip("torch")
    x = torch.tensor([200], dtype=torch.uint8)
    assert lw.kernel(lambda a, one, b: int(a) * 256 + one + b)(x, torch.tensor(1), x) == 51401


def test_it_leaves_floats_and_counters_their_dtypes():
    def counting(x, k):
        for i in range(int(x), 3):
            k += i
        return x - int(x), k + (x > 0)

    fraction, count = lw.kernel(counting)(np.float32([1.5]), np.int8([1]))
    assert (fraction.dtype, count.dtype, fraction, count) == (np.float32, np.int8, 0.5, 5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + (100, 300)[x],
        lambda x: max(x, (5, -1)[x]),
        lambda x: (1, 256)[x] if x else x,
    ],
)
def test_each_entry_of_a_table_must_fit_the_dtype_that_it_joins(function):
    with pytest.raises(OverflowError, match="does not fit in uint8"):
        lw.kernel(function)(np.uint8([0, 1]))


def counted(n):
    total = 0
    for _ in range(n):
        total += 1
    return total


def test_an_argument_beyond_int64_keeps_its_value_or_is_refused():
    assert lw.kernel(lambda x, n: x * int(n))(np.array(1.0), 2**63) == 2.0**63
    for function in (lambda n: int(n) % 10, counted):
        with pytest.raises(OverflowError, match="does not fit in int64"):
            lw.kernel(function)(10**20 + 3)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + 2**5000 // 2**4999,
        lambda x: x + (1 << 5000 >> 4999),
        lambda x: x + 3**5000 % 7,
        lambda x: x + (-1) ** (10**9 + 1) + (0 << 10**9),
        lambda x: x + int(1e30) // 10**28,
    ],
)
def test_large_constants_are_exact(function):
    assert lw.kernel(function)(np.array(1)) == function(1)


C = 299_792_458
ARITHMETIC = [
    lambda x, n: x * n**3,
    lambda x, n: x**2 / n**3,
    lambda x, n: x / (n * n * n - n**3 + 1),
    lambda x, n: x * (n**3 + 1 > n**3) + (n**3 == n * n**2) + (n**4 < 0),
    lambda x, n: x + n**3 % 1_000_003 + n**3 // (n * n + 1),
    lambda x, n: x * ((n**3 >> 70) + (n**3 & 0xFFFF) + ((n << 60) | 5) % 7),
    lambda x, n: x * max(n**3, 5) / min(-(n**3), 5) * abs(-(n**3)),
    lambda x, n: x * (n * 10**20) + math.sqrt(n**4) + float(n**5),
    lambda x, n: x * 10 ** (3 - n % 7) + 2 ** (n % 100),
    lambda x, n: x * (n**3 if x > 0 else -n),
    lambda x, n: x + (x < n**3) + bool((n - n % 2) << 63),
    lambda x, n: int(x * 1e6) ** 4 / 3 + int(n * 1e12) / 7,
]


@pytest.mark.parametrize("function", ARITHMETIC)
def test_integers_that_end_in_a_float_or_a_comparison_have_pythons_value(function):
    kernel, x = lw.kernel(function), [-2.5, 3.0]
    for n in (5, 425, C):
        np.testing.assert_allclose(kernel(np.array(x), n), [function(y, n) for y in x], 1e-15)


def series(x, count):
    total, factorial = 0.0, 1
    for k in range(1, count):
        factorial *= k
        total += x**k / factorial
    return total


def test_a_product_that_a_loop_carries_outgrows_int64():
    np.testing.assert_allclose(lw.kernel(series)(np.array([9.0]), 60), series(9.0, 60), 1e-14)


def squares(x, start):
    for k in range(start, start + 50):
        x += k * k
    for k in range(0, 2**40, 2**31):
        x += k * k * k
    n, product = int(x > 0) * 25, 1
    while n > 1:
        product, n = product * n, n - 1
    return x + product * 1e12


def test_so_does_a_product_of_counters():
    for start in (3, 2**50):
        np.testing.assert_allclose(
            lw.kernel(squares)(np.ones(1), start), squares(1.0, start), 1e-14
        )


def test_integers_still_wrap_where_they_join_integer_elements():
    wrapped = (C**3 + 2**63) % 2**64 - 2**63
    assert lw.kernel(lambda k, n: k + n**3)(np.int64([0]), C) == wrapped
    assert lw.kernel(lambda k, n: k + (n**3 >> 8))(np.int64([0]), C) == wrapped >> 8
    assert lw.kernel(lambda k, n: k < n**3)(np.int64([2**63 - 1]), C)
    with pytest.raises(OverflowError, match="does not fit"):
        lw.kernel(lambda k, n: k + n * 10**20)(np.int64([0]), 3)
    with pytest.raises(OverflowError, match="low bits"):
        lw.kernel(lambda x, n: x + n**5 % 7)(np.ones(1), C)


def walk(start, length, step):
    count, last = 0, start
    for i in range(start, start + length, step):
        count, last = count + 1, i
    return count, last


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
def test_a_range_reaches_the_ends_of_its_dtype(dtype):
    limits = np.iinfo(dtype)
    starts = [limits.min, limits.max // 2 - 1, limits.max - 3]
    for step in (1, 2, 2**63 - 1):
        counts, lasts = lw.kernel(walk)(np.array(starts, dtype), 3, step)
        assert list(zip(counts.tolist(), lasts.tolist(), strict=True)) == [
            walk(start, 3, step) for start in starts
        ]


def ends(x, n):
    return x * -n, x * abs(n), x * (n - 1), x * (n // -1), n + 1 > n, x * (n + n), n in range(n, 0)


@pytest.mark.parametrize("n", [-(2**63), 2**63 - 1])
def test_an_argument_at_an_end_of_int64_keeps_its_meaning(n):
    assert lw.kernel(ends)(np.array(1.0), n) == ends(1.0, n)


def of_bools(a, b):
    one = a | True
    shifted = (a << one) * 100 * 100, (one << b) >> a
    return a + b, a - b, -a, +a, a * b, a / one, a // one, a % one, a**b, *shifted, a**2, a < b


def test_bools_are_integers_in_every_operator(library):
    a, b = [False, False, True, True], [False, True, False, True]
    found = lw.kernel(of_bools)(library.array(a, "bool"), library.array(b, "bool"))
    rows = zip(*(library.numpy(x).tolist() for x in found), strict=True)
    assert list(rows) == list(map(of_bools, a, b))


def hashed(start, count=30):
    h = int(start)
    for k in range(count):
        h = h * 31 + k
    return h


def sum_of_inverse_factorials(n):
    total = 0.0
    for k in range(25, n):
        total += 1 / math.factorial(k)
    return total


def halved(n):
    y = 1
    for k in range(n):
        y = y * 2 ** (1 - k) + 1
    return y


def hashed_while(x):
    h = 1
    while 0 < x < 1e25:
        x, h = x * 10, h * 31 + 1
    return h


@pytest.mark.parametrize(
    "function",
    [
        lambda i: hashed(i) % 8 / 8,
        lambda i: ((hashed(i) >> 3) & 7) / 8,
        lambda i: 1.5 if (hashed(i) >> 4) & 1 else 2.5,
        lambda i: (hashed_while(i * 1.0) % 2 == 0) * 1.0,
    ],
)
def test_the_low_bits_of_an_elements_large_integer_are_known(function):
    assert lw.kernel(function)(np.arange(4)).tolist() == list(map(function, range(4)))


@pytest.mark.parametrize(
    ("function", "n"),
    [
        (lambda n: (n**3 >> 33) & 255, 10**13 + 7),
        (lambda n: n**3 // 2**20 % 256 + n**3 % 2 + (n**3 >> 100), 10**13 + 7),
        (lambda n: hashed(5, n) % 256 + ((hashed(5, n) >> 4) & 15), 300),
        (lambda n: (n**5 * 3 + 1) % 2**64 >> 11, C),
        (lambda n: int(10**n) + 2 * math.ceil(2**n) + math.floor(-(2**n)) * 8, -3),
        (lambda n: round(2**n * 7) + math.trunc(2**n * 15) * 8 + (2**n + 1) % 2, -2),
        (lambda n: n**20 + n**3 - n**20 + (n**20 + 1 > n**20) * 1e25, C),
        (halved, 6),
        (lambda n: 10**n, -300),
        (lambda n: 10**n, -305),
        (lambda n: math.lcm(n, n + 1), 10**10),
        (lambda n: round(n * n + 150, -2) - n * n, 10**10),
        (lambda n: (n**n > 5) + (n**n == n**n) + (n**n != n**n + 1), 201),
        (sum_of_inverse_factorials, 30),
    ],
)
def test_large_integers_and_negative_powers_have_pythons_value(function, n):
    found = lw.kernel(lambda x, n: x * function(n))(np.array(3.0), n)
    np.testing.assert_allclose(found, 3.0 * function(n), 1e-15)


def test_built_ins_keep_the_true_value():
    def function(x, c):
        chosen = lw.where(x > 0, c**3, 1), lw.maximum(c**3, 1), lw.clamp(c**4, 0, c**3)
        return tuple(x * y for y in (*chosen, lw.pow(c, 3), lw.square(c) * c, lw.abs(-(c**3))))

    np.testing.assert_allclose(lw.kernel(function)(np.array(1.0), C), float(C**3), 1e-15)


@pytest.mark.parametrize(
    ("function", "n"),
    [
        (lambda n: math.isqrt(n * n), 10**10),
        (lambda n: math.gcd(n**3, n), C),
        (lambda n: lw.sign(n**3), C),
        (lambda n: math.log(n**n), 200),
        (lambda n: n**n > n ** (n - 1), 200),
        (lambda n: (n**3 // 1000) & 255, 10**13 + 7),
        (lambda n: n**20 + n**3 - n * n**19, C),
        (lambda n: (n + 1) % 10, 10**30 + 3),
    ],
)
def test_what_is_not_known_of_a_large_integer_is_an_error(function, n):
    with pytest.raises(OverflowError, match=r"large|int64"):
        lw.kernel(lambda x, n: x * function(n))(np.array(3.0), n)


FORMS = (
    *("{} + {}", "{} - {}", "{} * {}", "{} * {}", "{} ** 3", "{} & {}", "{} | {}", "{} ^ {}"),
    *(
        "{} // (abs({}) + 1)",
        "{} % (-1 - abs({}))",
        "{} % 256",
        "{} % (2**64 + 1)",
        "{} % 2**64",
        "{} & 0xFFFF",
    ),
    *("{} >> 33", "{} << 40", "{} >> (b & 127)", "{} << (a & 63)", "-{}", "~{}", "max({}, {})"),
    *("({} < {}) + a", "({} == {}) + b", "round({}, -2)", "a ** (b & 7)"),
)


def expression(rng, depth):
    if not depth:
        return rng.choice("ab")
    return f"({rng.choice(FORMS).format(expression(rng, depth - 1), expression(rng, depth - 1))})"


@pytest.mark.parametrize("seed", range(25))
def test_a_random_expression_has_pythons_value_or_raises(seed):
    rng = random.Random(seed)
    text = expression(rng, 3)
    function = eval(f"lambda x, a, b: x * {text}")
    kernel = lw.kernel(function)
    for bits in (2, 2, *(rng.choice((8, 20, 31, 45, 63)) for _ in range(30))):
        a, b = (rng.randrange(-(2**bits), 2**bits) for _ in range(2))
        try:
            found = kernel(np.array(1.0), a, b)
        except OverflowError:
            assert bits > 2 or "<<" in text, (text, a, b)
        else:
            assert math.isclose(found, function(1.0, a, b), rel_tol=1e-12), (text, a, b)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda a: lw.cast(lw.cast(-a, "int8"), "uint32"),
        lambda a: lw.cast(lw.cast(a, "uint8"), "uint32") - 2,
        lambda a: -lw.cast(lw.cast(a, "uint8"), "uint32"),
    ],
)
def test_an_unsigned_number_that_has_wrapped_is_not_taken_for_a_small_one(wrapped):
    kernel = lw.kernel(lambda a: int(wrapped(a)) * int(wrapped(a)) * 1.0)
    assert kernel(np.int8([1])).tolist() == [float((2**32 - 1) ** 2)]
