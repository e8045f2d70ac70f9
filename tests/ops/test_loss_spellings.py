"""PyTorch's losses inside a kernel."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import lanewise as lw
from tests.support.spellings import assert_like_torch, every_pair

X, T = every_pair([-3.0, -0.5, 0.0, 0.25, 1.0, 2.5], [0.0, 0.25, 1.0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, t: F.l1_loss(x, t, reduction="none", weight=t + 1),
        lambda x, t: F.mse_loss(x, t, None, None, "none", t + 1),
        lambda x, t: F.huber_loss(x, t, "none", 0.5) + F.huber_loss(x, t, "none", weight=t + 1),
        lambda x, t: F.smooth_l1_loss(x, t, reduction="none", beta=0.5),
        lambda x, t: F.binary_cross_entropy(x / 8 + 0.5, t, reduction="none"),
        lambda x, t: F.binary_cross_entropy_with_logits(x, target=t, reduction="none"),
        lambda x, t: F.kl_div(x, t + 0.5, reduction="none"),
        lambda x, t: F.kl_div(x, t, reduction="none", log_target=True),
        lambda x, t: F.poisson_nll_loss(x, 4 * t + 0.5, full=True, reduction="none"),
        lambda x, t: F.poisson_nll_loss(x + 3, t, False, False, None, 0.1, None, "none"),
        lambda x, t: F.gaussian_nll_loss(x, t, t, True, 0.125, "none"),
        lambda x, t: F.gaussian_nll_loss(x, t, 2.0, reduction="none"),
        lambda x, t: F.soft_margin_loss(x, torch.ones_like(x), reduction="none") * t,
    ],
)
def test_values_and_gradients_are_pytorchs(function):
    assert_like_torch(function, X, T)


def test_a_target_of_zero_adds_nothing_to_the_divergence():
    kernel = lw.kernel(lambda x, t: F.kl_div(x, t, reduction="none"))
    assert kernel(np.array([-1, -np.inf]), 0.0).tolist() == [0, 0]
    assert lw.grad(kernel)(np.array([-1, -np.inf]), 0.0).tolist() == [0, 0]


def test_the_old_way_to_ask_for_no_reduction():
    assert lw.kernel(lambda x: F.l1_loss(x, 1, reduce=False))(np.array([3.0])) == 2


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda x: F.mse_loss(x, x, reduction="batchmean"), lw.KernelError, '"sum" or "mean"'),
        (lambda x: F.huber_loss(x, x, "none", 0.0), ValueError, "delta"),
        (lambda x, b=-1: F.smooth_l1_loss(x, x, reduction="none", beta=b), ValueError, "beta"),
        (lambda x: F.gaussian_nll_loss(x, x, -1.0, reduction="none"), ValueError, "var"),
    ],
)
def test_refusals(function, error, words):
    with pytest.raises(error, match=words):
        lw.kernel(function)(np.ones(2))
