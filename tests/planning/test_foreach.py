"""`foreach`: lists of arrays and numbers, in place or not."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.planning.results import as_tuple
from tests.support.libraries import assert_same_bits
from tests.support.paths import only_replays, warm

SHAPES = [(3,), (), (70, 301), (1,), (2, 3, 4), (5000,)]


@lw.kernel
def momentum(p, g, m, *, lr, beta=0.5):
    assert lr > 0, "lr must be positive"
    m = beta * m + g
    return p - lr * m, m


def make_lists(library, shapes=SHAPES):
    """Three lists in NumPy, and the same in the library. The dtypes alternate."""
    rng = np.random.default_rng(0)
    lists = [
        [np.asarray(rng.normal(size=shape), "fd"[i % 2]) for i, shape in enumerate(shapes)]
        for _ in range(3)
    ]
    return lists, [[library.array(each) for each in items] for items in lists]


def assert_all_same(library, actual, expected):
    assert type(actual) is list
    for array, values in zip(actual, expected, strict=True):
        assert_same_bits(library.numpy(array), values)


@pytest.mark.parametrize("shapes", [SHAPES, [(2,), (0, 3), (4,)]])
def test_mixed_shapes_and_dtypes_with_a_number_for_each_entry(library, shapes):
    (p, g, m), arrays = make_lists(library, shapes)
    rates = [0.25 * (i + 1) for i in range(len(shapes))]
    new_m = [0.5 * each + gradient for each, gradient in zip(m, g, strict=True)]
    new_p = [each - rate * step for each, rate, step in zip(p, rates, new_m, strict=True)]
    for _ in range(2):
        results = momentum.foreach(*arrays, lr=rates)
        assert type(results) is tuple
        assert_all_same(library, results[0], new_p)
        assert_all_same(library, results[1], new_m)


def test_steps_in_place_are_replayed(library):
    (p, g, m), (params, grads, moments) = make_lists(library)

    def step(lr):
        for i in range(len(p)):
            m[i] = 0.5 * m[i] + g[i]
            p[i] = p[i] - lr * m[i]
        return momentum.foreach(params, tuple(grads), moments, lr=lr, out=(params, moments))

    warm(step, 0.5)
    with only_replays():
        results = step(0.125)
    assert all(new is old for new, old in zip(results[0], params, strict=True))
    assert_all_same(library, params, p)
    assert_all_same(library, moments, m)


def test_an_array_serves_every_entry_and_the_length_is_not_compiled_in(library):
    triple = lw.kernel(lambda x, y: 3 * x + y)
    shared = library.array([1, 2])
    warm(triple.foreach, [shared], shared)
    before = triple.cache_info()
    results = triple.foreach([library.array([i, i]) for i in range(700)], shared)
    assert_all_same(library, results, [np.array([3 * i + 1, 3 * i + 2]) for i in range(700)])
    assert triple.cache_info() == before


def test_empty_lists():
    assert lw.neg.foreach([]) == []
    assert momentum.foreach([], [], [], lr=1.0) == ([], [])


def test_an_entry_reads_what_another_overwrites(library):
    a, b, c, d = (library.array(np.full(30000, value)) for value in (1, 2, 0, 0))
    warm(lw.neg.foreach, [a, b], out=[c, d])
    lw.neg.foreach([a, b], out=[b, a])
    assert_all_same(library, [a, b], [np.full(30000, -2), np.full(30000, -1)])
    warm(lw.mul.foreach, [c, d], a, out=[c, d])
    lw.mul.foreach([a, b], a, out=[a, b])
    assert_all_same(library, [a, b], [np.full(30000, 4), np.full(30000, 2)])


def test_nothing_is_written_if_any_entry_is_refused(library):
    _, (params, grads, moments) = make_lists(library, [(4,)] * 3)
    out = (params, moments)
    warm(momentum.foreach, params, grads, moments, lr=[1.0] * 3, out=out)
    before = [library.numpy(each) for each in params]
    with pytest.raises(AssertionError, match="lr must be positive"):
        momentum.foreach(params, grads, moments, lr=[1.0, 1.0, -1.0], out=out)
    with pytest.raises(ValueError, match=r"'g\[2\]' has shape \(3,\)"):
        momentum.foreach(params, [*grads[:2], grads[2][:3]], moments, lr=1.0, out=out)
    with pytest.raises(ValueError, match=r"'out\[0\]\[0\]' and 'out\[0\]\[2\]' overlap"):
        momentum.foreach(params, grads, moments, lr=1.0, out=([*params[:2], params[0]], moments))
    with pytest.raises(ValueError, match="'g' has 2 entries, but 'p' has 3"):
        momentum.foreach(params, grads[:2], moments, lr=1.0, out=out)
    with pytest.raises(TypeError, match="'out' must be a list"):
        lw.neg.foreach(params, out=params[0])
    with pytest.raises(TypeError, match="at least one list"):
        lw.neg.foreach(params[0])
    assert_all_same(library, params, before)


def test_entries_of_two_libraries(torch_library):
    with pytest.raises(TypeError, match="entry 1 has NumPy arrays"):
        lw.neg.foreach([torch_library.array([1.0]), np.ones(1)])


def test_columns_of_one_matrix_take_the_fast_path_in_place(library):
    matrix = library.array(np.ones((5, 300)))
    columns = [matrix[:, i] for i in range(300)]
    warm(lw.add.foreach, columns, list(range(300)), out=columns)
    with only_replays():
        lw.add.foreach(columns, list(range(300)), out=columns)
    assert_same_bits(library.numpy(matrix), np.tile(1.0 + 3 * np.arange(300), (5, 1)))


@pytest.mark.parametrize("width", [1, 2, 3])
def test_interleaved_entries_that_do_overlap_are_still_seen(library, width):
    """Each entry writes the columns that the next one reads, and at last two write one column."""
    values = np.arange(48.0).reshape(4, 12)
    matrix, other = library.array(values), library.array(values)
    starts = range(0, 12 - width, width)
    sources = [matrix[:, i : i + width] for i in starts]
    warm(lw.neg.foreach, sources, out=[other[:, i + width : i + 2 * width] for i in starts])
    lw.neg.foreach(sources, out=[matrix[:, i + width : i + 2 * width] for i in starts])
    assert_same_bits(library.numpy(matrix[:, width:]), -values[:, :-width])
    shifted = [matrix[:, i : i + width] for i in (0, 3, 6, 5 + width)]
    with pytest.raises(ValueError, match="overlap"):
        lw.neg.foreach([other[:, :width]] * 4, out=shifted)


@lw.kernel
def inspected(g, scale):
    assert scale > 0, "scale must be positive"
    g = g * scale
    return lw.sqrt(lw.sum(g * g)), lw.any(lw.isinf(g)), g


@lw.kernel
def clipped(g, scale):
    assert scale > 0, "scale must be positive"
    return g * lw.minimum(1, scale / lw.sqrt(lw.sum(g * g)))


REDUCED_SHAPES = [*SHAPES, (300_001,), (2, 0), (70_000,), (900, 301)]


@pytest.mark.parametrize("kernel", [inspected, clipped])
def test_entries_that_reduce_have_the_bits_of_calls_alone_on_the_fast_path_too(library, kernel):
    _, (grads, *_) = make_lists(library, REDUCED_SHAPES)
    grads[-1] = grads[-1][:, 1:]
    scales = [0.5 * (i + 1) for i in range(len(grads))]
    expected = [as_tuple(kernel(*each)) for each in zip(grads, scales, strict=True)]
    first = kernel.foreach(grads, scales)
    warm(kernel.foreach, grads, scales)
    with only_replays():
        replayed = kernel.foreach(grads, scales)
    for results in (first, replayed):
        for actual, wanted in zip(as_tuple(results), zip(*expected, strict=True), strict=True):
            assert_all_same(library, actual, [library.numpy(each) for each in wanted])


@pytest.mark.parametrize("kernel", [inspected, clipped])
def test_a_check_that_fails_in_the_last_entry_that_reduces_writes_nothing(library, kernel):
    _, (grads, *_) = make_lists(library, REDUCED_SHAPES)
    out = grads if kernel is clipped else (None, None, grads)
    scales = [1.0] * len(grads)
    warm(kernel.foreach, grads, scales, out=out)
    before = [library.numpy(each).copy() for each in grads]
    with pytest.raises(AssertionError, match="scale must be positive"):
        kernel.foreach(grads, [*[0.01] * (len(grads) - 1), -1.0], out=out)
    assert_all_same(library, grads, before)
