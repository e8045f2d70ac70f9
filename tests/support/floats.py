"""Floats at which a function is most likely to go wrong."""

import numpy as np


def neighbours(centres, dtype, reach=6):
    """The floats within `reach` steps of each non-zero centre."""
    bits = np.array(list(centres), dtype).view(f"i{np.dtype(dtype).itemsize}")
    return (bits[:, None] + np.arange(-reach, reach + 1, dtype=bits.dtype)).ravel().view(dtype)


def special_values(dtype):
    """Both signs of the format's edges, and of even, odd and fractional numbers; and NaN."""
    info = np.finfo(dtype)
    last_odd = 2 / info.eps - 1
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1 - info.epsneg, 1]
    sizes += [1 + info.eps, 2, 2.5, 3, 1001, last_odd, last_odd + 1, info.max, np.inf]
    return np.array([*sizes, *(-dtype(size) for size in sizes), np.nan], dtype)


def every_binade(dtype, significands=(1.0, 1.37, 1.93)):
    """A few positive floats of each exponent, subnormal ones included."""
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    return np.ldexp(np.array(significands)[:, None], exponents).ravel().astype(dtype)
