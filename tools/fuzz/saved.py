"""Random kernels, as exported programs hold them, against themselves."""

import random
from contextlib import suppress

import numpy as np

import lanewise as lw
from tests.support.libraries import LIBRARIES
from tests.support.saved import run_decomposed, run_saved
from tools.fuzz.draws import DrawWriter
from tools.fuzz.operands import FLOAT_DTYPES, INTEGER_DTYPES, expect, irregular, values
from tools.fuzz.programs import ExpressionWriter, LogicWriter, Writer, define

TORCH = LIBRARIES["torch"]


def saved(seed: int) -> None:
    """The stored graph gives the same bits. So do ATen's operators, on integers alone."""
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    writer = (ExpressionWriter, Writer, ExpressionWriter, LogicWriter, DrawWriter)[seed % 5]
    source = writer(choices).kernel()
    real, whole = choices.choice(FLOAT_DTYPES), choices.choice(INTEGER_DTYPES)
    scope = {"lw": lw, "F": "float64" if real == "float64" else "float32", "I": whole}
    kernel = lw.kernel(define(source, f"<saved {seed}>", scope))
    views = [(irregular(rng, (5, 13), (1, 1, 2, 0)), x) for x in (real, real, whole, whole)]
    try:
        with np.errstate(all="ignore"):
            arrays = [view.holding(TORCH, values(rng, dtype, view.size)) for view, dtype in views]
        arguments = *arrays, float(rng.normal(0, 2)), int(rng.integers(0, 9))
        expected = [TORCH.numpy(x) for x in kernel(*arguments)]
        expect(TORCH, run_saved(kernel, *arguments), expected)
        with suppress(lw.KernelError):
            found = run_decomposed(kernel, *arguments)
            if writer is ExpressionWriter:
                pairs = [
                    (x, y) for x, y in zip(found, expected, strict=True) if y.dtype.kind in "iu"
                ]
                expect(TORCH, tuple(x for x, _ in pairs), [y for _, y in pairs])
    except Exception as error:
        error.add_note(f"{real} and {whole}:\n{source}")
        raise
