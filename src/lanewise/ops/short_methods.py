"""The methods of short arrays and stacks that stand for a library's functions."""

from __future__ import annotations

import sys
from functools import partial
from operator import is_
from typing import Any

import numpy as np

from lanewise.frontend.captured_views import CONVERSIONS
from lanewise.frontend.guards import MISSING
from lanewise.frontend.objects.sequences import listed
from lanewise.frontend.short_arrays import LastStack, ShortArray
from lanewise.frontend.trace import current, invoke, keeps_identity
from lanewise.ops.catalogue import OPS
from lanewise.ops.stacks import ACROSS, as_list, require_constants


def _converted(x: ShortArray, name: str, /, *args: Any, **options: Any) -> ShortArray:
    """As its entries are. With no change of dtype, only `astype` makes a copy."""
    entries = [invoke(invoke(getattr, y, name), *args, **options) for y in x.entries()]
    is_same = all(map(is_, entries, x.entries()))
    return x if is_same else ShortArray.of(entries, x.shape)


def _reshaped(x: ShortArray, name: str, /, *given: Any) -> ShortArray:
    sizes = require_constants(name, *listed(given))
    if name == "unsqueeze":
        return x.view(np.expand_dims(x.places, sizes))
    return x.view(x.places.reshape(sizes))


def attribute(x: ShortArray | LastStack, name: str) -> Any:
    """A method, or MISSING. A stack along the last axis has only its reductions."""
    if isinstance(x, LastStack):
        library = sys.modules["torch" if current().rules.library == "PyTorch" else "numpy"]
        return partial(getattr(library, name), x) if name in ACROSS else MISSING
    if name in ("view", "reshape", "unsqueeze"):
        return keeps_identity(partial(_reshaped, x, name))
    if name == "dot":
        return partial(np.dot, x)
    if name == "tolist":
        return keeps_identity(partial(as_list, x))
    if name in CONVERSIONS or name in ("long", "int", "bool"):
        return keeps_identity(partial(_converted, x, name))
    if (
        name in ("max", "min", "logsumexp") or name in OPS
    ) and current().rules.library == "PyTorch":
        return keeps_identity(partial(invoke, getattr(sys.modules["torch"], name), x))
    return MISSING
