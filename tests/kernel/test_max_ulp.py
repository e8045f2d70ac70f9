"""Which maths a kernel with `max_ulp` uses, and how the option follows the kernel about."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits

X = np.linspace(-5, 5, 1000, dtype=np.float32)


def grow(x):
    return lw.exp(x)


usual, fine, coarse = (lw.kernel(grow, max_ulp=n) for n in (None, 4, 256))


def worst(found):
    exact = np.exp(X.astype(np.float64))
    return np.max(abs(found - exact) / np.spacing(exact.astype(np.float32)))


def test_each_level_is_another_version():
    assert worst(usual(X)) < 1 < worst(fine(X)) < 4 < worst(coarse(X)) < 256


@pytest.mark.parametrize(
    ("max_ulp", "same"),
    [(1, usual), (3.9, usual), (np.int64(4), fine), (255, fine), (10**6, coarse), (np.inf, coarse)],
)
def test_the_highest_level_that_is_allowed_is_used(max_ulp, same):
    assert_same_bits(lw.kernel(max_ulp=max_ulp)(grow)(X), same(X))


@pytest.mark.parametrize(
    ("max_ulp", "error"),
    [*((x, ValueError) for x in (0, 0.5, -4, np.nan)), *((x, TypeError) for x in (True, "4", 4j))],
)
def test_a_bad_value_is_refused(max_ulp, error):
    with pytest.raises(error, match="max_ulp"):
        lw.kernel(grow, max_ulp=max_ulp)


def test_float64_has_no_coarse_level_and_other_functions_have_none_at_all():
    assert_same_bits(coarse(X.astype(np.float64)), fine(X.astype(np.float64)))

    def others(x):
        return x * 0.3 + x * x, lw.lgamma(x), x // 0.3, lw.exp(x * 1j) / (x + 1j)

    for found, expected in zip(
        lw.kernel(others, max_ulp=256)(X), lw.kernel(others)(X), strict=True
    ):
        assert_same_bits(found, expected)


def test_a_half_type_rounds_the_float32_result():
    x = X.astype(ml_dtypes.bfloat16)
    assert_same_bits(coarse(x), coarse(x.astype(np.float32)).astype(x.dtype))


def test_only_a_constant_divisor_becomes_a_factor():
    product, divide = X * (np.float32(1) / np.float32(7)), lw.kernel(lambda a, b: a / b, max_ulp=4)
    assert (product != X / 7).any()
    assert_same_bits(lw.kernel(lambda a: a / 7, max_ulp=4)(X), product)
    assert_same_bits(divide(X, 7), X / 7)
    assert_same_bits(divide(X, np.full_like(X, 7)), X / 7)


def test_an_inlined_kernel_follows_the_kernel_that_is_called():
    assert_same_bits(lw.kernel(lambda x: coarse(x))(X), usual(X))
    assert_same_bits(lw.kernel(lambda x: usual(x), max_ulp=256)(X), coarse(X))


def test_derivatives_lists_sums_and_masks_keep_the_option():
    expected = coarse(X)
    assert_same_bits(lw.grad(lw.grad(coarse))(X), expected)
    assert_same_bits(coarse.foreach([X, X[:7]])[0], expected)
    assert_same_bits(coarse.sum(X[:, None], axis=1), expected)
    assert_same_bits(coarse(np.ma.masked_array(X)).data, expected)


def test_pickling_keeps_the_option():
    for kernel in (lw.kernel(grow, max_ulp=256), lw.grad(coarse)):
        assert_same_bits(pickle.loads(pickle.dumps(kernel))(X), coarse(X))


def test_explain_names_the_level():
    assert "max_ulp=256" in coarse.explain(X)
    assert "max_ulp" not in usual.explain(X)


def test_every_library_gives_the_same_bits(library):
    assert_same_bits(library.numpy(coarse(library.array(X))), coarse(X))


@pytest.mark.parametrize("compiled", [False, True])
def test_pytorch_tells_levels_apart_in_both_passes(torch_library, compiled):
    torch = torch_library.module

    def both(x, y):
        return usual(x), coarse(y)

    operands = [torch_library.array(X).requires_grad_() for _ in range(2)]
    call = torch.compile(both, backend="aot_eager", fullgraph=True) if compiled else both
    values = call(*operands)
    gradients = torch.autograd.grad(values, operands, [torch.ones_like(y) for y in values])
    for found, kernel in zip((*values, *gradients), (usual, coarse) * 2, strict=True):
        assert_same_bits(torch_library.numpy(found.detach()), kernel(X))


def test_jax_tells_levels_apart():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        for kernel in (usual, coarse):
            found = jax.jit(jax.grad(lambda x, kernel=kernel: kernel(x).sum()))(X)
            assert_same_bits(np.asarray(found), kernel(X))


def test_dask_tells_levels_apart():
    da = pytest.importorskip("dask.array")
    x = da.from_array(X, 300)
    assert_same_bits((coarse(x) - usual(x)).compute(scheduler="sync"), coarse(X) - usual(X))
