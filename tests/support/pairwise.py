"""The promised order of a reduction, in NumPy."""

import numpy as np

_UFUNCS = {"add": np.add, "mul": np.multiply, "maximum": np.maximum, "minimum": np.minimum}


def _identity(combiner, dtype):
    if combiner in ("add", "mul"):
        return combiner == "mul"
    least, most = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return least if combiner == "maximum" else most


def pairwise(terms, axes=(-1,), combiner="add"):
    """The unrounded totals along `axes`, innermost first, which stay with length 1."""
    run = 1
    for axis in axes:
        terms = np.moveaxis(terms, axis, 0)
        while len(terms) > 1:
            if run == 4096 and terms.dtype == np.float32:
                terms = terms.astype(np.float64)
            if len(terms) % 2:
                padding = np.full_like(terms[:1], _identity(combiner, terms.dtype))
                terms = np.concatenate([terms, padding])
            terms, run = _UFUNCS[combiner](terms[0::2], terms[1::2]), 2 * run
        terms = np.moveaxis(terms, 0, axis)
    return terms.astype(np.float64) if terms.dtype == np.float32 else terms
