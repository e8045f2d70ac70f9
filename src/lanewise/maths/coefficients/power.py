"""Written by `python -m tools.fitting power`: change that script, not this."""

from typing import NamedTuple

from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType


class InverseRoot(NamedTuple):
    """A first guess y at 1/√x, and the polynomial that improves it."""

    guess_bits: int  # The bits of y are these, less half the bits of x.
    refinement: tuple[float, ...]  # 1/√w, where w = x·y² lies in [3/4, 27/32].


INVERSE_ROOT: dict[DType, InverseRoot] = {
    FLOAT32: InverseRoot(
        guess_bits=1595932672,
        refinement=(1.681913137435913, -0.7039514780044556),
    ),
    FLOAT64: InverseRoot(
        guess_bits=6909647728293183488,
        refinement=(
            2.4527203931208006,
            -3.082191860958181,
            2.322584736207418,
            -0.6941163801082806,
        ),
    ),
}
