"""Two-operand formulas from real models and losses, each for any library's functions `m`."""

import math
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.formulas import snake

_ROOT_HALF = math.sqrt(0.5)
_ROOT_TWO_OVER_PI = math.sqrt(2 / math.pi)


class Model(NamedTuple):
    name: str
    formula: Callable
    spans: tuple[tuple[float, float], ...] = ((-6, 6), (-6, 6))
    """The range of each operand."""


def mish(m):
    tanh, log1p, exp = m.tanh, m.log1p, m.exp
    return lambda x, bias: (x + bias) * tanh(log1p(exp(x + bias)))


def focal_loss(m):
    sigmoid, log1p, exp, relu = m.sigmoid, m.log1p, m.exp, m.clamp_min

    def loss(logit, target):
        p = sigmoid(logit)
        entropy = relu(logit, 0.0) - logit * target + log1p(exp(-abs(logit)))
        miss = 1.0 - (p * target + (1.0 - p) * (1.0 - target))
        return (0.25 * target + 0.75 * (1.0 - target)) * entropy * miss * miss

    return loss


def geglu(m):
    erf = m.erf
    return lambda gate, value: 0.5 * gate * (1.0 + erf(gate * _ROOT_HALF)) * value


def wavenet_gate(m):
    tanh, sigmoid = m.tanh, m.sigmoid
    return lambda signal, gate: tanh(signal) * sigmoid(gate)


def gaussian_loss(m):
    log = m.log
    return lambda error, variance: 0.5 * (log(variance) + error * error / variance)


def capped_logits(m):
    tanh = m.tanh
    return lambda x, bias: 30.0 * tanh((x + bias) / 30.0)


def preference_loss(m):
    """Direct preference optimisation, with smoothed labels."""
    softplus = m.softplus

    def loss(chosen, rejected):
        margin = 0.5 * (chosen - rejected)
        return 0.9 * softplus(-margin) + 0.1 * softplus(margin)

    return loss


def bernoulli_kl(m):
    log = m.log
    return lambda p, q: p * log(p / q) + (1.0 - p) * log((1.0 - p) / (1.0 - q))


def recurrent_gate(m):
    """The factor on the input of Griffin's gated linear recurrent unit."""
    exp, softplus, sigmoid, sqrt = m.exp, m.softplus, m.sigmoid, m.sqrt

    def factor(rate, gate):
        decay = exp(-8.0 * softplus(rate) * sigmoid(gate))
        return sqrt(1.0 - decay * decay)

    return factor


def tweedie_loss(m):
    return lambda mean, count: mean**0.7 / 0.7 + count * mean**-0.3 / 0.3


def tanh_geglu(m):
    tanh = m.tanh

    def gated(x, value):
        return 0.5 * x * (1.0 + tanh(_ROOT_TWO_OVER_PI * (x + 0.044715 * x * x * x))) * value

    return gated


TUNED = (
    Model("Mish with a bias", mish),
    Model("focal loss", focal_loss, ((-6, 6), (0, 1))),
    Model("GeGLU", geglu),
    Model("WaveNet's gate", wavenet_gate),
    Model("Snake", snake, ((-6, 6), (0.5, 2))),
    Model("Gaussian likelihood", gaussian_loss, ((-6, 6), (0.01, 6))),
)
HELD_OUT = (
    Model("capped logits", capped_logits),
    Model("preference loss", preference_loss),
    Model("Bernoulli KL", bernoulli_kl, ((0.01, 0.99), (0.01, 0.99))),
    Model("Griffin's gate", recurrent_gate, ((-3, 3), (-3, 3))),
    Model("Tweedie loss", tweedie_loss, ((0.01, 6), (0, 6))),
    Model("tanh-GeGLU", tanh_geglu),
)
