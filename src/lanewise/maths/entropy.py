"""Products with a logarithm that are 0 where their first factor is."""

from lanewise.frontend.intrinsics import where
from lanewise.frontend.value import Value
from lanewise.maths.floats import INF
from lanewise.maths.logarithm import log, log1p


def entr(x: Value) -> Value:
    """−x·log x, which is 0 at 0 and −inf below.

    Worst error: float32 1.64 ULP at 1.7409058; float64 1.45 ULP at 1.7287982541523872.
    """
    # Zeros are common among probabilities, so they are kept off the logarithm's rare path.
    product = -x * log(where(x <= 0, 1.0, x))
    return where(x <= 0, where(x == 0, 0.0, x * INF), product)


def xlog1py(x: Value, y: Value) -> Value:
    """x·log(1 + y), and 0 where x is 0 and y is not NaN.

    Worst error: float32 1.60 ULP at (3.730932, -0.64181995);
    float64 1.39 ULP at (3.772351433277853, 1.7249848160670975).
    """
    return where((x == 0) & (y == y), 0.0, x * log1p(y))
