"""The random stream in NumPy, taken from the manual, and a generator for plain Python."""

import functools
import re
from pathlib import Path

import numpy as np

_PAGE = (Path(__file__).parents[2] / "docs/random.md").read_text()
_documented = {"np": np}
exec(re.search(r"^def philox.*?(?=^```)", _PAGE, re.DOTALL | re.MULTILINE)[0], _documented)
philox, word = _documented["philox"], _documented["word"]


def positions(shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.uint64).reshape(shape)


def unit(seed, index, draw=0, dtype="float32"):
    """What `rng.random()` gives."""
    first = word(seed, index, draw)
    if dtype == "float64":
        return ((first << 32 | word(seed, index, draw, 1)) >> 11) * 2.0**-53
    return np.float32((first >> 8) * 2.0**-24)


@functools.lru_cache(maxsize=4096)
def _row(seed, size, draw, dtype):
    return unit(seed, positions(size), draw, dtype)


class Generator:
    """Stands in for `lw.Random` at one of `size` positions."""

    def __init__(self, seed, index, size, dtype):
        self._seed, self._index, self._size, self._dtype = seed, index, size, dtype
        self._count = -1

    def random(self):
        self._count += 1
        return _row(self._seed, self._size, self._count, self._dtype)[self._index]
