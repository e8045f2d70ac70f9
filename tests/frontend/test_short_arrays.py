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


@pytest.mark.parametrize("function", [unpacked, indexed, changed, given_to_functions, of_elements])
def test_array_code(function):
    found, expected = lw.kernel(function)(X), function(X)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, 1e-7)


def test_code_for_numbers():
    def function(x):
        rows = np.array([[1.0, 2], [3, 4], [5, 6]])
        if x > 1:
            rows[0] *= x
        a, b = rows[int(x) - 1]
        return a * x + b + rows[0, 1]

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
