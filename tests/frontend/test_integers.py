"""Python's integers in a kernel have Python's values, or the call says that they cannot."""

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
