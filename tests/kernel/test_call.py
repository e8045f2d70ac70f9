"""Binding, broadcasting, dtypes and outputs of a plain call."""

import copy
import enum
import inspect
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanewise as lw
from tests.support.libraries import DTYPE_NAMES, assert_same_bits
from tests.support.paths import in_python, warm
from tests.support.views import broadcastable, shapes, views

SCALE = 2.0


@lw.kernel
def huber(x, y, *, delta=1.0):
    """Quadratic near zero, linear beyond."""
    r = abs(x - y)
    if r < delta:
        return 0.5 * r * r
    return delta * (r - 0.5 * delta)


@lw.kernel
def affine(a, b, c=1):
    return a * b + c


@lw.kernel
def sum_and_product(a, b):
    return a + b, a * b


@settings(max_examples=120)
@given(data=st.data(), shape=shapes)
def test_any_shapes_and_strides_give_numpys_values(library, data, shape):
    arrays = []
    for seed, dtype in enumerate(("float32", "int16", "float32")):
        own_shape = data.draw(broadcastable(shape)) if seed else shape
        arrays.append(
            data.draw(views(own_shape, library.has_negative_strides)).make(library, dtype, seed)
        )
    (a, a_numpy), (b, b_numpy), (c, c_numpy) = arrays
    expected = a_numpy * b_numpy + c_numpy
    assert_same_bits(library.numpy(affine(a, b, c)), expected)
    assert_same_bits(library.numpy(in_python(affine, a, b, c)), expected)

    plan = data.draw(views(shape, library.has_negative_strides))
    flat, flat_numpy = library.array(np.full(plan.size, -1.0)), np.full(plan.size, -1.0)
    out = library.view(flat, *plan[:3])
    assert affine(a, b, c, out=out) is out
    strides = tuple(8 * stride for stride in plan.strides)
    np.lib.stride_tricks.as_strided(flat_numpy[plan.offset :], shape, strides)[...] = expected
    assert_same_bits(library.numpy(flat), flat_numpy)


@settings(max_examples=60)
@given(dtypes=st.tuples(*[st.sampled_from(DTYPE_NAMES)] * 2), is_scalar=st.booleans())
def test_the_result_has_the_dtype_that_the_library_gives(library, dtypes, is_scalar):
    if not all(map(library.supports, dtypes)):
        return
    values = (np.arange(5) % 2, np.array(1) if is_scalar else np.arange(5) // 3)
    a, b = (library.array(each, dtype) for each, dtype in zip(values, dtypes, strict=True))
    try:
        expected = library.numpy(a * b)
    except (TypeError, RuntimeError):
        return
    if expected.dtype.name in DTYPE_NAMES:
        assert_same_bits(library.numpy(lw.mul(a, b)), expected)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 2, 1, 0)])
def test_an_output_takes_the_memory_order_of_the_inputs(library, axes):
    shape = (2, 3, 4, 5)
    model = np.empty(shape, np.int8).transpose(axes)
    x = library.view(library.array(np.arange(120), "float32"), model.shape, model.strides)
    bias = library.array(np.ones((model.shape[1], 1, 1)), "float32")
    assert library.strides(warm(lw.add, bias, x)) == model.strides
    assert library.strides(in_python(lw.add, bias, x)) == model.strides


def test_keywords_defaults_and_numbers(library):
    x, y = np.linspace(-3, 3, 13), np.linspace(1, -1, 13)
    a, b = library.array(x), library.array(y)
    for delta, result in [
        (1.0, warm(huber, a, b)),
        (0.5, warm(huber, a, b, delta=0.5)),
        (0.25, warm(huber, delta=0.25, y=b, x=a)),
        (2, warm(huber, a, y=b, delta=2)),
    ]:
        r = abs(x - y)
        expected = np.where(r < delta, 0.5 * r * r, delta * (r - 0.5 * delta))
        assert_same_bits(library.numpy(result), expected)


def test_variadic_and_positional_only_parameters():
    @lw.kernel
    def total(first, second=10, /, *rest, scale=1):
        for each in rest:
            first = first + each
        return (first + second) * scale

    x = np.arange(3)
    assert total(x).tolist() == [10, 11, 12]
    assert total(x, 1, x, 5, scale=2).tolist() == [12, 16, 20]
    assert total(*[x] * 100).tolist() == [0, 100, 200]


def test_a_default_that_is_no_number_is_compiled_in_or_broadcast():
    weights = np.array([[1], [2]])
    kernel = lw.kernel(lambda x, f=abs, c=(1, 10), w=weights: w * (c[0] + c[1] * f(x)))
    assert warm(kernel, np.array([-2, 3])).tolist() == [[21, 31], [42, 62]]


def test_a_wrong_signature_is_a_type_error_that_names_the_kernel():
    x = np.ones(2)
    with pytest.raises(TypeError, match=r"huber\(\).*'y'"):
        huber(x)
    with pytest.raises(TypeError, match="gamma"):
        huber(x, x, gamma=1)


def test_a_numbers_value_a_size_or_a_spelling_compiles_nothing():
    scaled = lw.kernel(lambda x, k=1.5: x * k - 17)
    scaled(np.ones(5))
    before = scaled.cache_info()
    assert before.compiled + before.loaded == 1
    assert scaled(np.ones(900), 3.0)[0] == -14
    assert scaled(k=4.0, x=np.ones((3, 7)))[0, 0] == -13
    assert scaled.cache_info() == before


def test_static_strings_and_none_select_a_variant():
    @lw.kernel(static=("n",))
    def repeat(x, n, mode="add", bound=None):
        for _ in range(n):
            x = x + x if mode == "add" else x * x
        return x if bound is None else min(x, bound)

    x = np.array([3])
    for _ in range(2):
        assert [repeat(x, n)[0] for n in (1, 2)] == [6, 12]
        assert [repeat(x, n=n, mode="".join("mul"))[0] for n in (1, 2)] == [9, 81]
        assert repeat(x, 2, bound=7)[0] == 7
    with pytest.raises(TypeError, match="'n' is static"):
        repeat(x, x)
    with pytest.raises(TypeError, match="'n' is static"):
        repeat(x, [1])


def test_static_values_that_compare_equal_are_still_told_apart():
    times = lw.kernel(lambda x, k: x * k[0], static=("k",))
    x = np.array([2], np.int8)
    for _ in range(2):
        for k in (1, 1.0, 0.0, -0.0):
            assert_same_bits(times(x, (k,)), x * k)


def test_a_changed_global_or_closure_is_seen_by_the_next_call(monkeypatch):
    offset = 1.0
    kernel = lw.kernel(lambda x: x * SCALE + offset)
    x = np.ones(3)
    assert warm(kernel, x)[0] == 3
    offset = 5.0
    assert kernel(x)[0] == 7
    monkeypatch.setitem(globals(), "SCALE", 10.0)
    assert kernel(x)[0] == 15


def test_several_outputs_may_each_be_given_or_allocated(library):
    a, b = library.array([1, 2, 3], "int32"), library.array([4, 5, 6], "int32")
    wide = library.array([0, 0, 0], "float64")
    for call in (sum_and_product, sum_and_product, sum_and_product.__call__):
        total, product = call(a, b, out=(None, wide))
        assert product is wide
        assert_same_bits(library.numpy(total), np.array([5, 7, 9], np.int32))
        assert_same_bits(library.numpy(wide), np.array([4.0, 10.0, 18.0]))


def test_an_unused_array_still_shapes_the_result(library):
    first = lw.kernel(lambda a, b: a)
    result = first(library.array([1.0, 2.0]), library.array(np.zeros((3, 1))))
    assert library.numpy(result).tolist() == [[1, 2]] * 3


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1, 1)])
def test_empty_and_zero_dimensional_arrays(library, shape):
    x = np.full(shape, 3, np.float32)
    result = warm(affine, library.array(x), 2.0)
    assert_same_bits(library.numpy(result), x * 2 + 1)


def test_numbers_and_lists_alone_are_numpy_input():
    for call in (affine, affine, affine.__call__):
        assert type(call(2, 3)) is np.int64
        assert call(2.5, 3) == np.float64(8.5)
        assert call([[1], [2]], (1.0, 2.0)).tolist() == [[2, 3], [3, 5]]
        assert call(enum.IntEnum("Level", "A B").B, 1j, 0) == 2j


def test_a_numpy_scalar_is_strong_beside_numpy_and_a_number_elsewhere(library):
    x = library.array([1, 2], "float32")
    for call in (lw.mul, lw.mul, lw.mul.__call__):
        result = library.numpy(call(x, np.float64(0.5)))
        assert result.tolist() == [0.5, 1]
        assert result.dtype == (np.float64 if library.name == "numpy" else np.float32)


def test_integers_of_any_size(library):
    for _ in range(2):
        assert library.numpy(lw.add(library.array([1], "uint64"), 2**63))[0] == 2**63 + 1
        assert library.numpy(lw.add(library.array([1.0]), -(2**80)))[0] == -(2.0**80)


def test_extra_memory_is_the_output_and_a_constant():
    a = np.ones((1024, 1024), np.float32).T
    b = np.ones((1024, 2048), ">i2")[::-1, ::2]
    for call in (affine, affine.__call__):
        call(a, b)
        tracemalloc.start()
        result = call(a, b)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert result.nbytes <= peak < result.nbytes + 2**18


def test_explain_shows_dtypes_the_merged_shape_and_the_graph(library):
    a, b = library.array(np.ones((4, 5, 6)), "float32"), library.array(np.ones(6), "int8")
    text = affine.explain(a, b)
    assert "a: float32 (4, 5, 6)" in text
    assert "merged to (20, 6)" in text
    assert "mul" in text
    assert len(affine.explain(a, b, assembly=True)) > len(text) + 200
    assert "copied first" in affine.explain(a, a[:1], out=a)
    assert "nothing is launched" in affine.explain(a[:0], b)


def test_a_kernel_looks_like_its_function():
    assert (huber.__name__, huber.__doc__) == ("huber", "Quadratic near zero, linear beyond.")
    assert str(inspect.signature(huber)) == "(x, y, *, delta=1.0)"
    public = {name for name in dir(huber) if not name.startswith("_")}
    assert public == {"cache_info", "explain", "foreach", "mean", "partials", "sum"}
    assert pickle.loads(pickle.dumps(lw.mul)) is lw.mul
    assert copy.deepcopy({"activation": huber})["activation"] is huber


def test_a_kernel_is_inlined_in_another():
    outer = lw.kernel(lambda x: affine(x, x, c=huber(x, 0.0)))
    assert outer(np.array([0.5, 3.0])).tolist() == [0.375, 11.5]
