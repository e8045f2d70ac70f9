"""What a random kernel's names mean when plain Python runs it on NumPy's scalars."""

import math
from fractions import Fraction

import numpy as np

import lanewise


def _extreme(choose):
    def extreme(a, b):
        a, b = np.array([a, b], np.result_type(a, b))
        if a != a or b != b:
            return a + b
        return choose(a, b, key=lambda x: (x, math.copysign(1, x)))

    return extreme


def round_to_bfloat16(x: float) -> float:
    """Rounds once, where ml_dtypes would round to float32 first."""
    if x == 0 or not math.isfinite(x):
        return x
    unit = Fraction(2) ** max(math.frexp(x)[1] - 8, -133)
    rounded = round(Fraction(abs(x)) / unit) * unit
    return math.copysign(math.inf if rounded >= 2**128 else rounded, x)


class Builtins:
    """Stands in for `lanewise`."""

    sqrt, floor, ceil, trunc, round = np.sqrt, np.floor, np.ceil, np.trunc, np.rint
    fmod, copysign = np.fmod, np.copysign

    @staticmethod
    def sign(x):
        return type(x)(0) if x != x or x == 0 else np.sign(x)

    @staticmethod
    def cast(x, name: str):
        if name == "bfloat16":
            return np.float32(round_to_bfloat16(float(x)))
        dtype = np.dtype(name)
        if dtype.kind in "iu" and isinstance(x, np.floating):
            limits = np.iinfo(dtype)
            return dtype.type(0 if x != x else int(min(max(float(x), limits.min), limits.max)))
        return np.array(x).astype(dtype)[()]

    def __getattr__(self, name: str):
        """An approximation has no other reference for its bits than itself, on one element."""
        return getattr(lanewise, name)


def namespace() -> dict:
    return {"lw": Builtins(), "min": _extreme(min), "max": _extreme(max)}
