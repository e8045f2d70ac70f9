"""Every way of calling, with each operand against a page that cannot be touched.

Each call is made by Python and again by the C fast path. Outputs have gaps, which must not change.
"""

from contextlib import contextmanager

import numpy as np
import pytest

import lanewise as lw
from lanewise.kernel.job import job_for
from lanewise.ops.reducers import SUM
from lanewise.planning.foreach import run_foreach
from tests.support.libraries import assert_same_bits, numpy_dtype
from tests.support.paths import in_python
from tests.support.plans import guarded_bytes, random_shape, random_view
from tests.support.stream import positions, unit


@pytest.fixture(autouse=True)
def three_threads():
    before = lw.get_num_threads()
    lw.set_num_threads(3)
    yield
    lw.set_num_threads(before)


def dtype_in_either_order(rng, name):
    dtype = numpy_dtype(name)
    return dtype.newbyteorder() if name != "bfloat16" and rng.random() < 0.15 else dtype


def guarded_input(rng, shape, name):
    view, _ = random_view(rng, shape, dtype_in_either_order(rng, name), broadcast=True)
    view[...] = rng.integers(0, 8, shape)
    return view


def clean(array):
    return array.astype(array.dtype.newbyteorder("="), order="C")


@contextmanager
def guarded_outputs(rng, shapes, name):
    """Fails if any byte between the outputs' elements is changed."""
    made = [random_view(rng, shape, dtype_in_either_order(rng, name)) for shape in shapes]
    saved = [(view.copy(), memory.copy()) for view, memory in made]
    yield [view for view, _ in made]
    for (view, memory), (elements, everything) in zip(made, saved, strict=True):
        view[...] = elements
        assert np.array_equal(memory, everything)


@pytest.mark.parametrize("name", ["int8", "float16", "float32", "complex128"])
def test_sums_over_any_axes(name):
    rng = np.random.default_rng(1)
    for _ in range(40):
        shape = random_shape(rng, 30_000)
        a, b = guarded_input(rng, shape, name), guarded_input(rng, shape, name)
        axis = tuple(i for i in range(len(shape)) if rng.random() < 0.5)
        exact = (a.astype(complex) * b).sum(axis)
        slowly = job_for(lw.mul, 2).reducing(SUM, axis).run_in_python((a, b))
        for total in (slowly, lw.mul.sum(a, b, axis=axis)):
            with np.errstate(over="ignore"):
                expected = (exact if name == "complex128" else exact.real).astype(total.dtype)
            assert_same_bits(total, expected)


@pytest.mark.parametrize("name", ["uint8", "float32"])
def test_lists(name):
    rng = np.random.default_rng(2)
    for _ in range(15):
        shapes = [random_shape(rng, 20_000) for _ in range(rng.integers(1, 6))]
        a, b = ([guarded_input(rng, shape, name) for shape in shapes] for _ in range(2))
        for run in (
            lambda a, b, out: run_foreach(
                lw.mul._specialiser, job_for(lw.mul, 2).entries((a, b), out)
            ),
            lw.mul.foreach,
        ):
            with guarded_outputs(rng, shapes, name) as outs:
                run(a, b, out=outs)
                for x, y, out in zip(a, b, outs, strict=True):
                    assert np.array_equal(out, x * y)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_tables_on_any_bits(name):
    rng = np.random.default_rng(3)
    assert "memo" in lw.lgamma.explain(np.ones(1, numpy_dtype(name)))
    for _ in range(30):
        shape = random_shape(rng, 30_000)
        x, _ = random_view(rng, shape, dtype_in_either_order(rng, name), broadcast=True)
        with np.errstate(all="ignore"):
            expected = lw.lgamma(x.astype(np.float32)).astype(numpy_dtype(name))
        for run in (lw.lgamma.__call__, lw.lgamma):
            with guarded_outputs(rng, [shape], name) as (out,):
                assert_same_bits(clean(run(x, out=out)), expected)


@lw.kernel
def looping_and_looking_up(x, index):
    while x > 2:
        x = x / 2
    return x, (0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 10.5)[index] + x


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_several_outputs_with_a_loop_and_any_index_into_a_tuple(name):
    rng = np.random.default_rng(4)
    for _ in range(20):
        shape = random_shape(rng, 20_000)
        x, index = guarded_input(rng, shape, name), random_view(rng, shape, np.dtype("i8"))[0]
        index >>= rng.choice([0, 30, 59], shape)
        halved = np.select([x > 4, x > 2], [x / 4, x / 2], x)
        entry = np.where((index >= -11) & (index < 11), index % 11 + 0.5, np.nan)
        for run in (looping_and_looking_up.__call__, looping_and_looking_up):
            with guarded_outputs(rng, [shape] * 2, name) as outs:
                run(x, index, out=tuple(outs))
                assert np.array_equal(outs, [halved, entry + halved], equal_nan=True)


def test_cross_products():
    rng = np.random.default_rng(5)
    for _ in range(40):
        shape = list(random_shape(rng, 5_000))
        shape.insert(dim := int(rng.integers(len(shape) + 1)), 3)
        a, b = guarded_input(rng, shape, "float32"), guarded_input(rng, shape, "float32")
        with guarded_outputs(rng, [shape], "float32") as (out,):
            for _ in range(2):
                out[...] = -1
                assert np.array_equal(lw.cross(a, b, dim=dim, out=out), np.cross(a, b, axis=dim))


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("name", ["int8", "float16", "float64"])
def test_every_short_length_in_place_and_summed(name, at_end):
    memory = guarded_bytes(300 * np.dtype(name).itemsize, at_end=at_end).view(name)
    for length in range(1, 300):
        x = memory[-length:] if at_end else memory[:length]
        x[...] = 1
        in_python(lw.add, x, x, out=x)
        assert lw.add(x, x, out=x).tolist() == [4] * length
        assert lw.neg.sum(x) == -4 * length


def test_positions_and_draws():
    rng, kernel = np.random.default_rng(0), lw.kernel(lambda x: x + lw.Random(1).random())
    for _ in range(40):
        shape = random_shape(rng, 20_000)
        x = guarded_input(rng, shape, "float32")
        with guarded_outputs(rng, [shape], "float32") as (out,):
            kernel(x, out=out)
            assert_same_bits(clean(out), clean(x) + unit(1, positions(shape)))
