"""Hard inputs of the hyperbolic functions and their inverses."""

import math

from tools.accuracy.points import Points

# Where the reduction moves to the next power of two: first, and as 2^-n drops out of 2^n ± 2^-n.
_STEPS = tuple((n + 0.5) * math.log(2) for n in (0, 1, 11, 12, 26, 27))
# The start of the rare path, the overflow of exp, and that of sinh and cosh.
_EDGES = (87.0, 88.72284, 89.415985, 708.0, 709.782712893384, 710.4758600739439)

_GROWING = Points(
    near=(0.0, *_STEPS, *_EDGES), spans=((0.3, 1.2), (7.0, 20.0), (80.0, 90.0), (700.0, 711.0))
)

POINTS = {
    "sinh": _GROWING,
    "cosh": _GROWING,
    "tanh": Points(near=(0.0, 1.0, 9.010913, 19.061547465398498), spans=((0.9, 1.3), (0.0, 21.0))),
    "asinh": Points(near=(0.0, 2.0**-26, 2.0**-12, 0.5, 1.0, 2.0**60), spans=((0.0, 1.5),)),
    "acosh": Points(near=(1.0, 2.0, 2.0**24, 2.0**53, 2.0**60), spans=((1.0, 1.2), (1.0, 4.0))),
    "atanh": Points(near=(-1.0, 0.0, 0.5, 91 / 128, 1.0), spans=((-1.0, 1.0), (0.4, 0.77))),
}
