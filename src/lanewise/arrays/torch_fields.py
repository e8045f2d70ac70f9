"""Finds where PyTorch keeps a few facts about a tensor, so that the C launcher can read them.

Asking through Python costs up to half a microsecond a tensor. No layout is assumed: each field is
the first word that holds the right value in two sample tensors.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from lanewise.arrays import torch_private as private
from lanewise.arrays.torch_private import address_of

# The words to search in each object. The largest is the C++ tensor, and PyTorch asserts that it is
# no longer than this.
_MOST_WORDS = 26


class Fields(NamedTuple):
    """Positions in 8-byte words: in the Python object, the C++ tensor, and the C++ storage."""

    tensor: int
    storage: int
    storage_offset: int
    keys: int
    storage_bytes: int
    lazy_signs: int
    """The bits of `keys` that say a tensor is lazily negated or conjugated."""


def is_probing_allowed() -> bool:
    return os.environ.get("LANEWISE_PROBE_TORCH") != "0"


def find_fields() -> Fields | None:
    """Returns None if this PyTorch has another layout, or if the user has turned probing off."""
    if not is_probing_allowed():
        return None
    with private.no_dispatch_modes(), private.no_function_modes(), private.no_transforms():
        samples = [
            torch.empty(size, dtype=torch.complex64, device="cpu")[start:]
            for size, start in ((1009, 211), (1013, 307))
        ]
        try:
            return _search(samples)
        except StopIteration:
            return None


def _search(samples: Sequence[Any]) -> Fields:
    def first(holds: Callable[[Any, int], bool]) -> int:
        return next(at for at in range(_MOST_WORDS) if all(holds(x, at) for x in samples))

    keys = first(lambda x, at: _sign_bits(x, at).bit_count() == 2)
    return Fields(
        first(lambda x, at: _word(id(x), at) == address_of(x)),
        first(lambda x, at: _word(address_of(x), at) == address_of(x.untyped_storage())),
        first(lambda x, at: _word(address_of(x), at) == x.storage_offset()),
        keys,
        first(
            lambda x, at: _word(address_of(x.untyped_storage()), at) == x.untyped_storage().nbytes()
        ),
        _sign_bits(samples[0], keys),
    )


def _sign_bits(tensor: Any, at: int) -> int:
    """The bits of a word that are set by turning on both lazy negation and lazy conjugation."""
    words = []
    for is_lazy in (True, False):
        private.set_negated(tensor, is_lazy)
        private.set_conjugated(tensor, is_lazy)
        words.append(_word(address_of(tensor), at))
    return words[0] & ~words[1]


def _word(address: int, at: int) -> int:
    return ctypes.c_uint64.from_address(address + 8 * at).value
