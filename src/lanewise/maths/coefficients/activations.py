"""Written by `python -m tools.fitting activations`: change that script, not this."""

from typing import NamedTuple

from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType


class Gelu(NamedTuple):
    """2a·Φ(−a) = exp(−a²/2)·(t + t·excess(t − 1/2)) up to `limit`, where t = a/(a + shift)."""

    limit: float  # From here on, the product and its derivative round to 0.
    shift: float
    excess: tuple[float, ...]


class Cubic(NamedTuple):
    """Twice the argument of tanh in GELU's tanh form is factor·x·(x² + offset)."""

    factor: float
    offset: tuple[float, ...]  # In two parts. The first is short, so it is subtracted exactly.
    period: tuple[float, ...]  # ln(2)/factor, in two parts.
    least: float  # Above this x, the result is normal, and in float32 above 2^-100.
    vanished: float  # Below this x, the function and its derivative round to 0.


GELU: dict[DType, Gelu] = {
    FLOAT32: Gelu(
        limit=14.75,
        shift=2.0,
        excess=(
            0.3448159992694855,
            -1.3256182670593262,
            0.2303856909275055,
            0.5875468850135803,
            -0.01542314700782299,
            -0.4321401119232178,
            -0.2424294352531433,
            0.22675149142742157,
            0.372949481010437,
            0.03022146411240101,
            -0.16079850494861603,
        ),
    ),
    FLOAT64: Gelu(
        limit=38.75,
        shift=4.0,
        excess=(
            0.5105702608315029,
            -2.4315865678875634,
            3.097099205937783,
            -2.984349727356678,
            1.9326903964974618,
            -0.4825720936040215,
            -0.4454006220505272,
            0.4174895103198236,
            0.06827224646556121,
            -0.23664076497122125,
            -0.003907026485991633,
            0.1439445457302596,
            0.005852401450974787,
            -0.09690588122140406,
            -0.02042497127658088,
            0.06632836875050971,
            0.03408540705985168,
            -0.038162944608640975,
            -0.037658245975768584,
            0.009514065905235913,
            0.022474026200043688,
            0.006619660813624884,
        ),
    ),
}

CUBIC: dict[DType, Cubic] = {
    FLOAT32: Cubic(
        factor=0.07135481387376785,
        offset=(22.3638916015625, -3.1599327485309914e-05),
        period=(9.714091300964355, -2.7294066740068956e-07),
        least=-9.0,
        vanished=-11.5,
    ),
    FLOAT64: Cubic(
        factor=0.07135481627260025,
        offset=(22.36386000223638, 7.068084733670861e-15),
        period=(9.714091028023697, -8.542374041797814e-16),
        least=-21.0,
        vanished=-22.5,
    ),
}

SHRINK_DIVISOR: dict[DType, tuple[float, ...]] = {
    FLOAT32: (
        3.0,
        1.1999999284744263,
        -0.005713680759072304,
        0.00025239656679332256,
        -1.0591284990368877e-05,
    ),
    FLOAT64: (
        3.0,
        1.199999999999998,
        -0.0057142857142165795,
        0.0002539682531756905,
        -1.2203664972580904e-05,
        5.987529827167542e-07,
        -2.9541424817455625e-08,
        1.4382116900934967e-09,
        -5.842899030825815e-11,
    ),
}
