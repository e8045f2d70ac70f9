"""Arrays that a function makes of several numbers. The plain function is the oracle."""

import numpy as np
import pytest

import lanewise as lw

X = np.array([[0.25, 1.5, 2.75], [0.5, 2.0, 1.0]], np.float32)


def limits(bits):
    ends = np.array([16, 235])
    alias = ends[:]
    ends *= 2 ** (bits - 8)
    return np.asarray(alias, dtype=float) / (2**bits - 1)


def unpacked(x, bits=10):
    low, high = limits(bits)
    return (high - low) * x + low


def indexed(x):
    grid = np.array([[1, 2.5, 3], (4, 5, 6), range(3)])
    i = x.astype(int)
    return grid[i, 1] + grid[2 - i, i] + grid[:, ::-1].T[0][i] + len(grid) * grid.shape[-1]


def changed(x):
    weights = np.array([1, 2, 3], np.float32)
    view, copy = weights[1:], np.array(weights)
    view += weights[:-1]
    weights[0] = 7.5
    copy[1:] = -weights.copy()[:2]
    return sum(w * x + c for w, c in zip(weights, copy, strict=True))


def given_to_functions(x):
    knots = np.array([1.0, 10, 1000])
    return np.interp(x, np.log10(knots), np.sqrt(1 / knots)) + np.polyval(knots - 1, x)


def of_elements(x):
    both = np.array([x, x * x]) + 1
    return both[0] / both[1]


def ranges(x):
    steps = (*np.linspace(0.1, 2, 4), *np.linspace(0, 1, 2, False), *np.arange(1, 2, 0.3))
    return sum(x * t for t in steps) + sum(x**k / k for k in np.arange(1, 4))


def across_arrays(x):
    small = (x * 90).astype(np.uint8)
    counts = np.add.reduce([small, small]) + np.logical_or.reduce([x > 2, x - 1])
    picked = np.choose(x.astype(int), [x, 7, -x]) + np.choose(small, [1, 2, 3], mode="wrap")
    return np.maximum.reduce(np.stack([x, 3 - x])) + counts + picked


def through_masks(x):
    y = x.copy()
    np.putmask(y, x > 2, 5)
    np.place(y, x == 1, -1)
    np.copyto(y, 3 * x, where=x < 1)
    return np.vectorize(lambda a, b: a if a > b else 0, [int])(y, x) + np.angle(1j - x, deg=True)


def rows_are_views(x):
    z = x + 1
    rows = np.stack([z, x])
    first = rows[0]
    z += 1
    for row in rows:
        row *= 2
    rows[1][x > 1] = 9
    rows[0] = rows[0] - rows[1]
    return first + z


def filled(x):
    k, flags = np.zeros(3), np.array([True, False])
    k[1] = 2.5
    return np.maximum(x * k[1] + (flags + flags)[0], np.full(1, 3.0)) - np.ones(1)


def reduced(x):
    weights = np.array([[1, 2], [3, 6]])
    ends = np.max([x, 2 - x], axis=0) - np.stack([x, x * x]).min(0) + np.sum([x > 1, x > 2], 0)
    constants = weights.mean() + weights.prod(0)[1] + np.linalg.norm([3, 4])
    return ends + np.mean((x, 3 * x), axis=0) + constants


RISING = np.polynomial.Polynomial([1, -2, 3], domain=[0, 4])


def polynomials(x):
    return RISING(x) + np.polynomial.polynomial.polyval(x, [4, 5, 6])


ARRAY_CODE = [unpacked, indexed, changed, given_to_functions, of_elements, ranges, across_arrays]


@pytest.mark.parametrize(
    "function", [*ARRAY_CODE, through_masks, rows_are_views, filled, reduced, polynomials]
)
def test_array_code(function):
    found, expected = lw.kernel(function)(X), function(X)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, 2e-7)


def test_code_for_numbers():
    def function(x):
        rows = np.array([[1.0, 2], [3, 4], [5, 6]])
        if x > 1:
            rows[0] *= x
        a, b = rows[int(x) - 1]
        return a * x + b + rows[0, 1] + np.max([x, 1])

    x = X.astype(float)
    assert lw.kernel(function)(x).tolist() == np.vectorize(function)(x).tolist()


def test_each_librarys_dtype(torch_library):
    torch, x = torch_library.module, torch_library.array(X.astype(float))
    for make in (torch.tensor, np.array):
        for function in (lambda x: x * make([0.1, 2])[0], lambda x: x * make(0.1)):  # noqa: B023
            assert torch.equal(lw.kernel(function)(x), x * float(make(0.1)))
    found = lw.kernel(lambda x: np.interp(x, (0.1, 2.9), (0.1, 0.7)))(x)
    np.testing.assert_allclose(found.cpu(), np.interp(X, (0.1, 2.9), (0.1, 0.7)), 1e-15)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * np.array([1, 2, 3]))[0],
        lambda x: np.maximum(x, np.array([1, 2, 3]))[0],
        lambda x: np.array([x, x]),
        lambda x: x / np.max([x, 2 * x]),
        lambda x: x if np.array([0, 0]) else -x,
        lambda x: np.array([[1], [2, 3]])[0][0],
        lambda x: np.array([1, 2])[2],
        lambda x: np.array([1, 2])[x > 1],
        lambda x: np.array([[1, 2]])[:, x.astype(int)],
    ],
)
def test_what_would_have_other_axes_is_refused(function):
    with pytest.raises(lw.KernelError):
        lw.kernel(function)(X)
