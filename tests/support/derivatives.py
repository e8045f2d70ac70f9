"""Functions whose derivatives are tested under each array library."""

import math

import lanewise as lw

# Each with a float32 argument and the slope there.
NEAR_OVERFLOW = [
    (lambda r: r**-12 - r**-6, 3000, 6 * 3000.0**-7),
    (lambda r: r**-12 - r**-6, 1e5, 6e-35),
    (lambda r: 2 / r**4, 1e7, -8e-35),
    (lambda x: math.log(1 + math.exp(x / 0.01)), 0.85, 100),
    (lambda x: x * math.log(x), 2.0**-140, 1 - 140 * math.log(2)),
    (lambda x: 1 / (1 + math.exp(-x)), -200, 0),
    (lambda x: 1 / (1e-30 * x), 2, -0.25e30),
    (lambda x: math.log(math.exp(x)), -95, 1),
]


def steps_of_time(x, fine):
    """Ten steps of 0.1 reach 1 in float32, and it takes eleven in float64."""
    dt = 0.1 if fine else 0.25
    t, y = 0.0, lw.cast(x, "float64")
    while t < 1:
        y, t = y * 2, t + dt
    return y
