"""The ready-made row kernels, against PyTorch in float64."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import lanewise as lw
from tests.support.libraries import assert_same_bits

RANDOM = np.random.default_rng(2)


def cross_entropy(x, target, **options):
    loss = F.cross_entropy(x.reshape(-1, x.shape[-1]), target.reshape(-1), **options)
    return loss.reshape(target.shape) if loss.dim() else loss


CASES = {
    "softmax": lambda m, x, w, t: m.softmax(x, 1),
    "log_softmax": lambda m, x, w, t: m.log_softmax(x, dim=-1),
    "rms_norm": lambda m, x, w, t: m.rms_norm(x, [x.shape[-1]], w, 1e-6),
    "layer_norm": lambda m, x, w, t: m.layer_norm(x, x.shape[-1:], w, w),
    "layer_norm over two axes": lambda m, x, w, t: m.layer_norm(x, x.shape[-2:]),
    **{
        f"cross_entropy {options}": lambda m, x, w, t, options=options: (
            lw.cross_entropy if m is lw else cross_entropy
        )(x, t, ignore_index=3, **options)
        for options in ({}, {"reduction": "none"}, {"reduction": "sum", "label_smoothing": 0.25})
    },
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(torch_library, name, dtype):
    x, w = (torch.tensor(RANDOM.normal(size=n)).to(dtype) for n in [(3, 5, 70), 70])
    target = torch.tensor(RANDOM.integers(0, 6, (3, 5)))
    found = []
    for module, device, own in ((lw, torch_library.device, dtype), (F, "cpu", torch.float64)):
        leaves = [each.to(device, own).requires_grad_() for each in (x.clone(), w.clone())]
        y = CASES[name](module, *leaves, target.to(device))
        cotangent = torch.arange(y.numel()).reshape(y.shape) % 7 - 2.0
        gradients = torch.autograd.grad(y, leaves, cotangent.to(y), materialize_grads=True)
        assert y.dtype is own
        found.append([each.detach().cpu().double() for each in (y, *gradients)])
    torch.testing.assert_close(*found, rtol=max(torch.finfo(dtype).eps, 2e-6), atol=4e-6)


def test_masked_entries_and_rows(library):
    x = library.array([[0, -math.inf, 0], [-math.inf] * 3])
    nan = [math.nan] * 3
    np.testing.assert_array_equal(library.numpy(lw.softmax(x)), [[0.5, 0, 0.5], nan])
    expected = [[-math.log(2), -math.inf, -math.log(2)], nan]
    np.testing.assert_allclose(library.numpy(lw.log_softmax(x)), expected)
    assert lw.softmax(library.array(np.ones((2, 0)))).shape == (2, 0)


def test_ignored_and_impossible_labels(torch_library):
    rows = [[0, -math.inf, 0], [-math.inf] * 3, [1, 2, 3], [1, 2, 3]]
    x = torch_library.array(rows).requires_grad_()
    loss = lw.cross_entropy(x, torch_library.array([2, -100, 3, -1]), reduction="none")
    np.testing.assert_allclose(torch_library.numpy(loss), [math.log(2), 0, math.nan, math.nan])
    loss.sum().backward()
    assert x.grad.tolist() == [[0.5, 0, -0.5], [0] * 3, [0] * 3, [0] * 3]


@pytest.mark.parametrize("length", [1, 3, 128, 1000, 4097, 50_257])
def test_a_rows_bits_depend_on_nothing_else(library, length):
    x = RANDOM.normal(size=(5, length)).astype(np.float32)
    for function in (lw.softmax, lambda x: lw.layer_norm(x, length)):
        alone = function(x[3])
        assert_same_bits(library.numpy(function(library.array(x)))[3], alone)
        assert_same_bits(library.numpy(function(library.array(x.T).T))[3], alone)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: lw.rms_norm(x, 2), ValueError, "normalized_shape"),
        (lambda x: lw.layer_norm(x, 3, x), ValueError, "'weight' has shape"),
        (lambda x: lw.kernel(lambda x: lw.rms_norm(x, 2))(x), ValueError, "normalized_shape"),
        (lambda x: lw.cross_entropy(x, [0, 1, 2]), ValueError, "'target' has shape"),
        (lambda x: lw.cross_entropy(x, [0.0, 1.0]), TypeError, "class indices"),
        (lambda x: lw.cross_entropy(x, [0, 1], reduction="max"), ValueError, "reduction"),
        (lambda x: lw.cross_entropy(x, [0, 1], label_smoothing=2), ValueError, "label_smoothing"),
        (lambda x: lw.softmax(x, 2), IndexError, "out of range"),
    ],
)
def test_bad_arguments(call, error, text):
    with pytest.raises(error, match=text):
        call(np.ones((2, 3)))


@pytest.mark.parametrize("name", ["softmax", "layer_norm", "cross_entropy {}"])
def test_long_rows_save_their_totals_and_no_more(torch_library, name):
    x, w = (torch_library.array(RANDOM.normal(size=n)).requires_grad_() for n in [(2, 9000), 9000])
    target, sizes = torch_library.array([5, 8999]), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()) or x, lambda x: x
    ):
        y = CASES[name](lw, x, w, target).sin().sum()
    assert 2 in sizes
    saved, recomputed = (
        torch.autograd.grad(y, x, retain_graph=True, create_graph=flag)[0] for flag in (False, True)
    )
    torch.testing.assert_close(saved, recomputed, rtol=0, atol=0)
    (expected,) = torch.autograd.grad(
        CASES[name](F, x, w, target).sin().sum(), x, create_graph=True
    )
    torch.testing.assert_close(saved, expected)
    torch.testing.assert_close(
        *[torch.autograd.grad(g.square().sum(), x) for g in (recomputed, expected)]
    )
