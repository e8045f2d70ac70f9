"""The L1 loss and the likelihood losses on arrays, against PyTorch's."""

import math

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional as F

import lanewise as lw

INPUT = np.array([[0.1, 0.5, 0.25], [0.9, 0.7, 0.4], [0.3, 0.6, 0.8]])
TARGET = np.array([[0.0, 1.0, 0.3], [1.0, 0.2, 0.0], [0.5, 1.0, 1.0]])
WEIGHT = np.array([2.0, 0.5, 1.0])
# Each loss, its operands and its options.
LOSSES = [
    ("l1_loss", (INPUT, TARGET), {}),
    ("binary_cross_entropy", (INPUT, TARGET, WEIGHT), {}),
    ("binary_cross_entropy_with_logits", (INPUT - 0.5, TARGET, WEIGHT), {"pos_weight": WEIGHT + 1}),
    ("poisson_nll_loss", (INPUT, 4 * TARGET), {"log_input": False, "full": True, "eps": 0.1}),
    ("gaussian_nll_loss", (INPUT, TARGET, WEIGHT), {"full": True}),
    ("soft_margin_loss", (INPUT, 2 * TARGET - 1), {}),
]
NAMES = [name for name, _, _ in LOSSES]


def called(function, convert, operands, options, reduction):
    options = {key: convert(x) if isinstance(x, np.ndarray) else x for key, x in options.items()}
    return function(*map(convert, operands), **options, reduction=reduction)


@pytest.mark.parametrize(("name", "operands", "options"), LOSSES, ids=NAMES)
def test_values(library, name, operands, options):
    for reduction in ("none", "sum", "mean"):
        actual = called(getattr(lw, name), library.array, operands, options, reduction)
        expected = called(getattr(F, name), torch.tensor, operands, options, reduction)
        np.testing.assert_allclose(library.numpy(actual), expected.numpy(), 1e-14, strict=True)


@pytest.mark.parametrize(("name", "operands", "options"), LOSSES, ids=NAMES)
def test_first_and_second_derivatives(name, operands, options):
    options = {
        key: torch.tensor(x) if isinstance(x, np.ndarray) else x for key, x in options.items()
    }
    inputs = [torch.tensor(x, requires_grad=True) for x in operands]

    def loss(*inputs):
        return getattr(lw, name)(*inputs, **options, reduction="none")

    assert gradcheck(loss, inputs, fast_mode=True)
    assert gradgradcheck(loss, inputs, fast_mode=True, check_undefined_grad=False)


def test_a_certain_answer_has_pytorchs_loss_and_gradient():
    p = torch.tensor([0.0, 0, 1, 1], dtype=torch.float64, requires_grad=True)
    target = torch.tensor([0.0, 1, 0, 1], dtype=torch.float64)
    losses = [f(p, target) for f in (lw.binary_cross_entropy, F.binary_cross_entropy)]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, p) for loss in losses))
    assert np.isnan(lw.binary_cross_entropy([-0.1, 1.1], [0, 1], reduction="none")).all()


def test_logits_keep_their_accuracy_in_both_tails():
    x = torch.tensor([50, -50, math.inf, -math.inf, 0], dtype=torch.float64, requires_grad=True)
    loss = lw.binary_cross_entropy_with_logits(x, torch.tensor([1, 0, 1, 0, 1]), reduction="none")
    (slope,) = torch.autograd.grad(loss.sum(), x)
    tail = math.exp(-50)
    np.testing.assert_allclose(loss.detach(), [tail, tail, 0, 0, math.log(2)], rtol=1e-15)
    np.testing.assert_allclose(slope, [-tail, tail, 0, 0, -0.5], rtol=1e-15)


def test_a_negative_variance():
    assert np.isnan(lw.gaussian_nll_loss(INPUT, TARGET, -WEIGHT))
    with pytest.raises(ValueError, match="var must be 0 or more"):
        lw.gaussian_nll_loss(INPUT, TARGET, -1.0)


def test_under_autocast_a_loss_is_float32():
    x = torch.tensor(INPUT, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        assert lw.binary_cross_entropy_with_logits(x, x).dtype == torch.float32
