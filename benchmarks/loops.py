"""Kernels with loops, each in Python and with the same steps in CUDA C.

The Python is both lanewise's and Numba's. Constants such as `TWO` are float32, because Numba
would widen a float32 to float64 beside a Python float.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ZERO, HALF, ONE, TWO, FOUR, SMALL = np.float32([0, 0.5, 1, 2, 4, 1e-7])


class Loop(NamedTuple):
    function: Callable
    parameters: str
    """The inputs of CuPy's `ElementwiseKernel`."""
    result: str
    code: str


def cuda(parameters, result, code):
    return lambda function: Loop(function, parameters, result, code)


@cuda(
    "int64 start",
    "int64 steps",
    """long long n = start; steps = 0;
    while (n > 1) { n = n % 2 == 0 ? n / 2 : 3 * n + 1; steps++; }""",
)
def collatz(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@cuda(
    "float64 a, float64 b",
    "int64 count",
    """double x = 0, y = 0; int n = 0;
    while (n < 100 && x * x + y * y <= 4) {
        double t = x * x - y * y + a; y = 2 * x * y + b; x = t; n++;
    }
    count = n;""",
)
def escape_time(a, b):
    x, y, n = 0.0, 0.0, 0
    while n < 100 and x * x + y * y <= 4:
        x, y = x * x - y * y + a, 2 * x * y + b
        n += 1
    return n


@cuda(
    "int32 first, int32 second",
    "int32 divisor",
    """int a = first, b = second;
    while (b != 0) { int rest = a % b; a = b; b = rest; }
    divisor = a;""",
)
def euclid(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@cuda(
    "complex64 c, int32 limit",
    "int64 count",
    """complex<float> z = c; int n = 0;
    for (; n < limit; n++) { if (abs(z) > 2) break; z = z * z + c; }
    count = n;""",
)
def mandelbrot(c, limit):
    z = c
    for n in range(limit):
        if abs(z) > TWO:
            return n
        z = z * z + c
    return limit


@cuda(
    "float64 mean, float64 eccentricity",
    "float64 anomaly",
    """double x = mean;
    for (int n = 0; n < 50; n++) {
        double step = (x - eccentricity * sin(x) - mean) / (1 - eccentricity * cos(x));
        x -= step;
        if (fabs(step) < 1e-12) break;
    }
    anomaly = x;""",
)
def kepler(mean, eccentricity):
    x = mean
    for _ in range(50):
        step = (x - eccentricity * math.sin(x) - mean) / (1 - eccentricity * math.cos(x))
        x -= step
        if abs(step) < 1e-12:
            break
    return x


@cuda(
    "float32 rate, int32 steps",
    "float32 sum",
    """float x = 0.5f, total = 0;
    for (int n = 0; n < steps; n++) { x = rate * x * (1 - x); total += x; }
    sum = total;""",
)
def logistic_map(rate, steps):
    x, total = HALF, ZERO
    for _ in range(steps):
        x = rate * x * (ONE - x)
        total += x
    return total


@cuda(
    "int32 n",
    "int32 factor",
    """int d = 2;
    while (d * d <= n && n % d != 0) d++;
    factor = d * d <= n ? d : n;""",
)
def least_factor(n):
    d = n - n + np.int32(2)
    while d * d <= n and n % d != 0:
        d += np.int32(1)
    return d if d * d <= n else n


@cuda(
    "int64 first, int64 second, int64 modulus",
    "int64 power",
    """long long base = first, exponent = second, product = 1;
    while (exponent > 0) {
        if (exponent % 2 == 1) product = product * base % modulus;
        base = base * base % modulus;
        exponent /= 2;
    }
    power = product;""",
)
def modular_power(base, exponent, modulus):
    product = 1
    while exponent > 0:
        if exponent % 2 == 1:
            product = product * base % modulus
        base = base * base % modulus
        exponent //= 2
    return product


@cuda(
    "int64 start",
    "int64 reversed",
    """long long n = start, digits = 0;
    while (n > 0) { digits = digits * 10 + n % 10; n /= 10; }
    reversed = digits;""",
)
def reversed_digits(n):
    digits = 0
    while n > 0:
        digits = digits * 10 + n % 10
        n //= 10
    return digits


@cuda(
    "float32 a, float32 x",
    "float32 series",
    """float k = a, term = 1 / a, total = term;
    while (term > 1e-7f * total) { k += 1; term *= x / k; total += term; }
    series = total;""",
)
def gamma_series(a, x):
    term = total = ONE / a
    while term > SMALL * total:
        a += ONE
        term *= x / a
        total += term
    return total


@cuda(
    "float32 target",
    "float32 root",
    """float low = 0, high = 4;
    while (high - low > 1e-5f) {
        float middle = 0.5f * (low + high);
        if (middle * expf(middle) < target) low = middle; else high = middle;
    }
    root = low;""",
)
def bisection(target):
    low, high = ZERO, FOUR
    while high - low > np.float32(1e-5):
        middle = HALF * (low + high)
        if middle * math.exp(middle) < target:
            low = middle
        else:
            high = middle
    return low


@cuda(
    "complex128 start",
    "complex128 root",
    """complex<double> z = start;
    for (int n = 0; n < 60; n++) {
        complex<double> square = z * z, step = (square * z - 1.0) / (3.0 * square);
        z -= step;
        if (abs(step) < 1e-10) break;
    }
    root = z;""",
)
def newton_fractal(z):
    for _ in range(60):
        square = z * z
        step = (square * z - 1.0) / (3.0 * square)
        z -= step
        if abs(step) < 1e-10:
            break
    return z
