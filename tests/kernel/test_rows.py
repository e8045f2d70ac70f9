"""Kernels that reduce, against the same functions on whole arrays."""

import pickle

import numpy as np
import pytest
import scipy.special
import torch
import torch.nn.functional as F

import lanewise as lw
from tests.support.libraries import assert_same_bits
from tests.support.paths import only_replays

RANDOM = np.random.default_rng(1)


def centred(x, w):
    return (x - x.mean(axis=-1, keepdims=True)) * w


def several(x, w):
    largest = np.max(abs(x * w), axis=-1, keepdims=True)
    return x / largest, largest, np.sum(x / largest, -1), x.argmax(-1)


def leading(x, w):
    return (x - x.mean(0)) / x.std(0, ddof=0 * len(x.shape)) + w


def everything(x, w):
    return x / np.linalg.norm(x), (x * w).min()


def put_back(x, w):
    return x - x.sum(-1)[..., None] + np.expand_dims(np.var(x * w, -1), -1)


def of_a_smaller_array(x, w):
    return x * w / w.sum(), np.prod(w, keepdims=True)


def of_constants(x, w):
    return np.ones_like(x).sum(-1), np.count_nonzero(x > w, axis=-1)


def branches_on_a_total(x, w):
    if np.any(x > 1.5):
        x = x / x.max()
    return x * np.all(x < w + 9) + np.allclose(x, w, atol=2)


def changes_all_if_any(x, w):
    y = x * w
    if (x < -1).any():
        y += 1
    return y


def iterates(x, w):
    for _ in range(3):
        x = scipy.special.softmax(x * w, axis=-1)
    return x


def uses_a_totals_shape(x, w):
    total = x.sum(-1)
    return total * total.size + total.ndim + np.zeros_like(total)


def summarises(x, w):
    y = np.where(x > 1, np.nan, x)
    spread = np.ptp(x, -1) + np.average(x, -1, w * w) + np.nanmax(y, -1) * np.nanmin(y, axis=-1)
    return spread, x / np.nansum(y * y, -1, keepdims=True) + (w / w.sum().reshape(-1))


def masks(x, w):
    y = x * w
    y[y > y.mean()] = y.mean()
    return y


def skips_nan(x, w):
    y = np.where(x > 0.5, np.nan, x)
    spreads = np.nanstd(y, -1), np.nanvar(y * w, axis=-1, ddof=1)
    return *spreads, np.nanprod(y, -1), np.nanmean(y, -1), np.nanmax(y, -1)


def chooses_terms(x, w):
    kept = x < w
    totals = x.sum(-1, where=kept, initial=2) + np.prod(x, -1, where=w > 0)
    extremes = x.max(-1, where=kept, initial=-1), np.min(x, -1, initial=0.5)
    truths = np.all(x > 0, -1, where=kept), np.any(x > 0, axis=-1, where=kept)
    return totals, *extremes, *truths, x.mean(-1, where=kept), x.std(-1, where=kept)


def reduces_by_ufuncs(x, w):
    return np.add.reduce(x * w), np.maximum.reduce(x, keepdims=True), np.logical_or.reduce(x > 0)


def picks(x, w):
    best = np.argmax(x * w, -1, keepdims=True)
    picked = np.take_along_axis(x, best, -1) + np.take_along_axis(x > w, -1 - best, axis=-1)
    return picked, np.vecdot(x, w) / np.linalg.vector_norm(x, axis=-1, ord=3)


IN_NUMPY = [
    *(skips_nan, chooses_terms, reduces_by_ufuncs, picks),
    *(centred, several, leading, everything, put_back, of_a_smaller_array, of_constants),
    *(branches_on_a_total, changes_all_if_any, iterates, uses_a_totals_shape, summarises, masks),
]


def as_tuple(x):
    return tuple(x) if isinstance(x, tuple) else (x,)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("function", IN_NUMPY)
def test_numpy_code_means_what_it_means_on_whole_arrays(function):
    kernel = lw.kernel(function)
    for shape in [(5, 5), (2, 3, 7), (2, 1), (6,), (2, 1, 3)]:
        x, w = RANDOM.normal(size=shape[::-1]).T, RANDOM.normal(size=shape[-1:])
        for _ in range(2):
            for found, expected in zip(*map(as_tuple, (kernel(x, w), function(x, w))), strict=True):
                np.testing.assert_allclose(found, expected, 1e-12, 1e-14, strict=True)


def test_a_weighted_average_of_integers_does_not_overflow():
    x, w = np.int8([[100, 120], [-90, 7]]), np.int8([100, 3])
    found = lw.kernel(lambda x, w: np.average(x, -1, w))(x, w)
    np.testing.assert_allclose(found, [10360 / 103, -8979 / 103])


def test_an_index_out_of_range_picks_nan():
    x, index = torch.ones(3, 2), torch.tensor([[-1], [1], [2]])
    found = lw.kernel(lambda x, index: x.gather(1, index))(x, index)
    assert found.isnan().tolist() == [[True], [False], [True]]
    with pytest.raises(lw.KernelError, match="one index for each row"):
        lw.kernel(lambda x, index: x.gather(1, index))(x, index[:1])
    with pytest.raises(lw.KernelError, match="give the axis"):
        lw.kernel(lambda x, index: torch.take_along_dim(x, index))(x, index)


def test_cross_entropy_inside_a_kernel():
    def capped(x, target, smoothing, loss=lw.cross_entropy):
        return loss(3 * torch.tanh(x / 3), target, reduction="none", label_smoothing=smoothing)

    x, target = torch.tensor(RANDOM.normal(size=(3, 3))), torch.tensor([2, -100, 0])
    kernel = lw.kernel(capped, static="loss")
    for smoothing in 0.0, 0.25:
        expected = capped(x, target, smoothing, F.cross_entropy)
        torch.testing.assert_close(kernel(x, target[:, None], smoothing), expected)
    for loss in lw.cross_entropy, F.cross_entropy:
        with pytest.raises(lw.KernelError, match=r"target\[\.\.\., None\]"):
            kernel(x, target, 0.0, loss)
    with pytest.raises(lw.KernelError, match='needs reduction="none"'):
        lw.kernel(lambda x, target: lw.cross_entropy(x, target))(x, target[:, None])


def test_jaxs_softmax_over_all_axes_or_some_terms():
    jax = pytest.importorskip("jax")

    def function(x):
        return jax.nn.softmax(x, None), jax.nn.log_softmax(x, axis=None, where=x > 0)

    x = jax.numpy.asarray(RANDOM.normal(size=(3, 3)), "float32")
    np.testing.assert_allclose(lw.kernel(function)(x), function(x), 1e-5)


@pytest.mark.parametrize(
    "norm", [torch.nn.GroupNorm(1, 3), torch.nn.InstanceNorm2d(3, affine=True)]
)
def test_norms_with_a_weight_for_each_channel(norm):
    x = torch.tensor(RANDOM.normal(size=(3, 3, 3, 3)), requires_grad=True)
    torch.nn.init.normal_(norm.double().weight)
    torch.nn.init.normal_(norm.bias)
    kernel = lw.kernel(norm)
    found = derivatives(lambda x, w: kernel(x), x, norm.weight, 1)
    torch.testing.assert_close(found, derivatives(lambda x, w: norm(x), x, norm.weight, 1))


def with_indices(x, w):
    values, indices = torch.max(x * w, 1)
    return values, indices, x.min(dim=1, keepdim=True).values


def norms(x, w):
    return F.layer_norm(x, (x.shape[-1],), w, w) + F.rms_norm(x, [6], w) + F.normalize(x, dim=-1)


def statistics(x, w):
    deviation, mean = torch.std_mean(x, -1, keepdim=True)
    return (x - mean) / deviation + x.var(-1, unbiased=False).unsqueeze(-1) * w


def probabilities(x, w):
    return x.softmax(1) * F.log_softmax(x * w, dim=1), torch.logsumexp(x, 1, True).squeeze(1)


def losses(x, w):
    return F.mse_loss(x, w * x) + F.l1_loss(x, x * x, reduction="sum") * (x * w).norm(p=3)


def extremes(x, w):
    return x.amax((0, 2), keepdim=True) * w


def products(x, w):
    return (x * w).prod(-1), x.amin(-1) * x.nanmean(-1) + F.cosine_similarity(x, w, dim=-1)


def names_all_axes(x, w):
    totals = x.norm(dim=[]) + torch.linalg.vector_norm(x * w, dim=()) + x.nanmean(())
    divergence = F.kl_div(x, (x * w).exp(), reduction="batchmean")
    return F.normalize(x, dim=None), totals, x.count_nonzero(()), divergence


def scales_by_a_number(x, w):
    return x * w / float(x.abs().max())


def gathers(x, w):
    least, largest = torch.aminmax(x * w, dim=-1)
    picked = x.log_softmax(-1).gather(-1, (x * w).argmax(-1, keepdim=True)).squeeze(-1)
    return picked, largest - least + F.pairwise_distance(x, w)


IN_TORCH = [with_indices, norms, statistics, probabilities, losses, extremes, products]
IN_TORCH += [names_all_axes, gathers, scales_by_a_number]


def derivatives(function, x, w, order):
    """The results, and the gradients of a function of them up to some order."""
    found = [as_tuple(function(x, w))]
    for _ in range(order):
        total = sum(each.sin().sum() for each in found[-1] if each.requires_grad)
        found.append(torch.autograd.grad(total, (x, w), create_graph=True, materialize_grads=True))
    return found


@pytest.mark.filterwarnings("ignore:Converting a tensor")
@pytest.mark.parametrize("function", IN_TORCH)
def test_pytorch_code_has_pytorchs_values_and_gradients(torch_library, function):
    x, w = (torch_library.array(RANDOM.normal(size=n)).requires_grad_() for n in [(2, 4, 6), 6])
    order = 1 if function in (norms, losses) else 2
    if function is gathers and x.aminmax().min.grad_fn.name().endswith("NotImplemented"):
        pytest.skip("this PyTorch has no gradient of aminmax to compare with")
    found = derivatives(lw.kernel(function), x, w, order)
    torch.testing.assert_close(found, derivatives(function, x, w, order), rtol=1e-9, atol=1e-10)


def multiplies(x, w):
    d = x - x.mean(-1, keepdim=True)
    return d * ((d * d).mean(-1, keepdim=True) + 0.1).rsqrt() * w


def divides(x, w):
    d = x - x.mean(-1, keepdim=True)
    return w * d / (d.pow(2).mean(-1, keepdim=True) + 0.1).sqrt() - d / w


def activates(x, w):
    return F.silu(multiplies(x, w)) + multiplies(x * w, w)


@pytest.mark.parametrize("function", [multiplies, divides, activates])
def test_a_norms_gradient_leaves_out_a_row_whose_cotangent_is_zero(function):
    x, w, cotangent = (torch.tensor(RANDOM.normal(size=n)) for n in [(4, 6), 6, (4, 6)])
    x[0, 2], cotangent[0] = torch.inf, 0
    found = torch.func.vjp(lw.kernel(function), x, w)[1](cotangent)
    expected = torch.func.vjp(function, x[1:], w)[1](cotangent[1:])
    torch.testing.assert_close((found[0][1:], found[1]), expected, rtol=1e-10, atol=1e-12)
    assert not found[0][0].any()


@pytest.mark.parametrize("size", [1e-60, 1e60])
def test_a_float32_norms_gradient_keeps_the_range_of_a_float64_weight(size):
    def scaled(x, w):
        d = (x - x.mean(-1, keepdim=True)) * w
        return d / (d * d).mean(-1, keepdim=True).sqrt()

    x, w, cotangent = (torch.tensor(RANDOM.normal(size=n)) for n in [(4, 6), 6, (4, 6)])
    found = torch.func.vjp(lw.kernel(scaled), x.float(), w * size)[1](cotangent)[0]
    expected = torch.func.vjp(scaled, x, w)[1](cotangent)[0]
    torch.testing.assert_close(found, expected.float(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("spread", [1e-17, 1e17])
def test_a_norms_gradient_is_accurate_while_the_variance_is_in_range(spread):
    x, cotangent = torch.tensor(RANDOM.normal(size=(2, 3, 8)), dtype=torch.float32)
    x *= spread
    (found,) = torch.func.vjp(lambda x: lw.layer_norm(x, 8, eps=0.0), x)[1](cotangent)
    _, backward = torch.func.vjp(lambda x: F.layer_norm(x, (8,), eps=0.0), x.double())
    (expected,) = backward(cotangent.double())
    torch.testing.assert_close(found.double() * spread, expected * spread, rtol=0, atol=2e-6)


def test_ties_share_a_gradient_and_zeros_keep_a_products():
    x = torch.tensor(
        [[2.0, 5, 5, 1], [0, 2, 3, 4], [0, 0, 3, 4], [0, 0, 0, 4]], dtype=torch.float64
    )
    for ours, theirs in [(lw.amax, torch.amax), (lw.amin, torch.amin)]:
        found, expected = (torch.func.jacrev(lambda x, f=f: f(x, 1))(x) for f in (ours, theirs))
        torch.testing.assert_close(found, expected)
    ours, theirs = (
        (lambda x: lw.prod(x, 1).sum()),
        (lambda x: (x[:, 0] * x[:, 1] * x[:, 2] * x[:, 3]).sum()),
    )
    for _ in range(3):
        ours, theirs = torch.func.jacfwd(ours), torch.func.jacfwd(theirs)
        torch.testing.assert_close(ours(x), theirs(x))


def along_the_first(x, w):
    return x * w / (w * w).sum(0), (x * w).sum(-1)


def test_vmap_leaves_each_samples_axes_as_they_are():
    kernel, (x, w) = lw.kernel(along_the_first), torch.randn(2, 3, 3, 3, dtype=torch.float64)

    def loss(function):
        return lambda x, w: sum(each.sin().sum() for each in function(x, w))

    for dims, args in [((1, 0), (x, w[0])), ((None, 1), (x[0], w[0])), ((2, None), (x, w[0, 0]))]:
        for transform in (
            lambda f: torch.vmap(f, dims),  # noqa: B023
            lambda f: torch.vmap(torch.func.grad(loss(f), (0, 1)), dims),  # noqa: B023
            lambda f: torch.func.grad(loss(torch.vmap(f, dims)), (0, 1)),  # noqa: B023
        ):
            torch.testing.assert_close(transform(kernel)(*args), transform(along_the_first)(*args))


def test_jax_transforms():
    jax = pytest.importorskip("jax")
    x, w = (jax.numpy.asarray(RANDOM.normal(size=n), "float32") for n in [(3, 4, 5), (3, 5)])

    def loss(function):
        return lambda x, w: sum(jax.numpy.sin(each).sum() for each in function(x, w))

    for transform in (
        lambda f: jax.jit(jax.vmap(f)),
        lambda f: jax.vmap(jax.grad(loss(f), (0, 1))),
        lambda f: jax.hessian(loss(jax.vmap(f)), 1),
    ):
        found, expected = (
            transform(f)(x, w) for f in (lw.kernel(along_the_first), along_the_first)
        )
        for a, b in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
            np.testing.assert_allclose(a, b, 2e-4, 2e-4, strict=True)


def test_torch_compile_with_changing_sizes():
    kernel = lw.kernel(probabilities)
    compiled = torch.compile(lambda x, w: kernel(x, w), backend="aot_eager", fullgraph=True)
    for shape in [(2, 3, 4), (5, 6, 7), (3, 9, 2)]:
        x, w = (torch.randn(n, requires_grad=True) for n in (shape, shape[-1]))
        torch.testing.assert_close(derivatives(kernel, x, w, 0), derivatives(compiled, x, w, 0))
        found, expected = (
            torch.autograd.grad(f(x, w)[0].sum(), (x, w)) for f in (compiled, kernel)
        )
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


def misaligned(x):
    return x - lw.mean(x, -1)


def returns_either(x, y, reduce=True):
    if reduce:
        return ((x - y) ** 2).mean()
    return (x - y) ** 2


def reduces_either(x, y, first=True):
    return (x if first else y).sum(-1)


def measures_either(x, y, reduce=True):
    return x * y / (x.sum(-1, keepdims=True) if reduce else x).shape[-1]


@pytest.mark.parametrize("function", [returns_either, reduces_either, measures_either])
def test_a_flag_may_choose_a_shape(function):
    kernel, x, y = lw.kernel(function), RANDOM.normal(size=(3, 3)), RANDOM.normal(size=(3, 1))
    for flag in [(), (True,), (False,)] * 2:
        np.testing.assert_allclose(kernel(x, y, *flag), function(x, y, *flag), strict=True)
    with pytest.raises(lw.KernelError, match=r"different shapes.*static"):
        kernel(x, y, 1)


def test_branches_may_differ_in_a_shape_that_is_broadcast_away():
    def function(x, y):
        return x / (x.sum(-1, keepdims=True) if y > 0 else y * x)

    x = RANDOM.normal(size=(3, 3))
    for y in 1.0, -1.0:
        np.testing.assert_allclose(lw.kernel(function)(x, y), function(x, y), strict=True)


def two_sets(x):
    return lw.sum(x, 0, keepdims=True) + lw.sum(x, 1, keepdims=True)


def in_a_branch(x):
    return lw.sum(x) if x > 0 else x


def in_a_loop(x):
    while x > 1:
        x = x / lw.sum(x)
    return x


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (misaligned, "keepdims=True"),
        (two_sets, "same axes"),
        (in_a_branch, "inside a branch"),
        (in_a_loop, "inside a loop"),
        (lambda x: x if x.sum() > 0 else x.max(), "different shapes"),
        (lambda x: x[x > 0].max(), "lw.where"),
    ],
)
def test_what_cannot_keep_its_meaning_is_refused(function, text):
    with pytest.raises(lw.KernelError, match=text):
        lw.kernel(function)(np.ones((3, 3)))


def changes_a_view(x):
    total = x.sum(1)
    column = total.reshape(-1, 1)
    column += 1
    return x / column, total


def test_a_total_that_was_changed_through_a_view_is_not_read():
    with pytest.raises(lw.KernelError, match="share its memory"):
        lw.kernel(changes_a_view)(np.ones((2, 3)))


def test_a_reduction_has_no_elementwise_derivative():
    with pytest.raises(lw.KernelError, match="has a reduction"):
        lw.grad(lw.kernel(lambda x: x * lw.sum(x)))(np.ones(3))


def shares(x):
    if x < 0:
        raise ValueError("negative")
    return x / lw.sum(x, -1, keepdims=True), lw.amax(x, -1)


def test_an_element_that_raises_fails_its_call_or_its_row():
    x = np.array([[1.0, 3], [2, -1]])
    np.testing.assert_array_equal(lw.kernel(shares)(x[:1])[0], [[0.25, 0.75]])
    with pytest.raises(ValueError, match="negative"):
        lw.kernel(shares)(x)
    whole, largest = lw.kernel(shares, errors="nan")(x)
    np.testing.assert_array_equal(whole, [[0.25, 0.75], [np.nan, np.nan]])
    np.testing.assert_array_equal(largest, [3, np.nan])


@lw.kernel
def add_and_norm(x, residual):
    h = x + residual
    scale = lw.amax(abs(h), -1, keepdims=True)
    return h, h / scale + residual, scale


def test_outputs_may_be_the_inputs(library):
    x, residual = RANDOM.normal(size=(2, 4, 300))
    scale = abs(x + residual).max(-1, keepdims=True)
    a, b, c = map(library.array, (x, residual, scale * 0))
    add_and_norm(a, b, out=(b, a, c))
    assert_same_bits(library.numpy(b), x + residual)
    assert_same_bits(library.numpy(a), (x + residual) / scale + residual)
    assert_same_bits(library.numpy(c), scale)
    with pytest.raises(ValueError, match=r"the result has shape \(4, 1\)"):
        add_and_norm(a, b, out=(None, None, a))


def test_a_small_output_may_be_an_input():
    kernel = lw.kernel(lambda x, b: (x * b, lw.sum(x * b, 1, keepdims=True)))
    x, b = np.ones((2, 3)), np.array([[1.0], [2.0]])
    assert kernel(x, b, out=(None, b))[0].tolist() == [[1, 1, 1], [2, 2, 2]]
    assert b.tolist() == [[3], [6]]


def test_each_entry_of_a_foreach_has_its_own_results(library):
    kernel = lw.kernel(lambda x: (lw.sqrt(lw.sum(x * x)), lw.any(lw.isinf(x))))
    arrays = [RANDOM.normal(size=n) for n in [(3, 4), 5000, (), (2, 0), 1]] + [
        np.array([1, np.inf])
    ]
    for _ in range(2):
        lengths, flags = kernel.foreach(list(map(library.array, arrays)))
        np.testing.assert_allclose(list(map(float, lengths)), list(map(np.linalg.norm, arrays)))
        assert list(map(bool, flags)) == [False] * 5 + [True]


def test_a_kernel_that_reduces_is_pickled_and_takes_the_fast_path():
    x, kernel = RANDOM.normal(size=(3, 4)), pickle.loads(pickle.dumps(lw.kernel(centred)))
    assert pickle.loads(pickle.dumps(lw.softmax)) is lw.softmax
    first = kernel(x, 2.0)
    with only_replays():
        assert_same_bits(kernel(x, 2.0), first)
    assert "launch 1" in kernel.explain(x, 2.0)
