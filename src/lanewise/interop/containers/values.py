"""What the containers share: each swaps some of a call's values, and runs the job again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from lanewise.arrays.adapter import Operand
from lanewise.arrays.libraries import adapter_for
from lanewise.arrays.numpy_arrays import ADAPTER as NUMPY
from lanewise.arrays.numpy_arrays import from_numpy_dtype
from lanewise.interop.errors import cannot_join
from lanewise.kernel import registry
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library


def arrays_of(library: Library, job: Job, values: Values) -> dict[int, Any]:
    """The library's own objects and NumPy's arrays, by position. No other array may join them."""
    arrays = {}
    library.refuse_tables(job, values)
    for position, (value, label) in enumerate(zip(values, job.labels, strict=True)):
        is_array = adapter_for(type(value)) is not None or registry.find([value]) is not None
        if position in job.static:
            if is_array:
                raise TypeError(f"'{label}' is static, so it takes a constant, not an array")
        elif position in job.tables and isinstance(value, (np.ndarray, list, tuple)):
            continue
        elif isinstance(value, (list, tuple)):
            arrays[position] = NUMPY.read(value, label).array
        elif isinstance(value, (np.ndarray, *library.types)):
            arrays[position] = value
        elif is_array:
            raise cannot_join(label, value, library.name)
    return arrays


def replaced(values: Values, changes: Mapping[int, Any]) -> Values:
    return tuple([changes.get(position, value) for position, value in enumerate(values)])


def abstract(array: Any, label: str, shape: tuple[int, ...]) -> Operand:
    if not isinstance(array.dtype, np.dtype):
        raise TypeError(
            f"'{label}' holds {array.dtype}; a kernel takes NumPy's numeric dtypes here"
        )
    return Operand.abstract(from_numpy_dtype(array.dtype, label), shape)
