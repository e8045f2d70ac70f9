"""The steps of the losses whose derivatives are not those of their formulas."""

from lanewise.frontend.intrinsics import fma, maximum, where
from lanewise.frontend.value import Value
from lanewise.maths.floats import NAN
from lanewise.maths.logarithm import log, log1p

# PyTorch keeps each logarithm above this, so that a certain and wrong answer has a finite loss.
LEAST_LOG = -100.0


def cross_entropy(p: Value, target: Value) -> Value:
    return fma(target - 1.0, maximum(log1p(-p), LEAST_LOG), -target * maximum(log(p), LEAST_LOG))


def least_variance(var: Value, eps: Value) -> Value:
    return where(var < 0, NAN, maximum(var, eps))
