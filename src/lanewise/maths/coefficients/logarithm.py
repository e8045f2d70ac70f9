"""Written by `python -m tools.fitting logarithm`: change that script, not this."""

from typing import NamedTuple

from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType


class Logarithm(NamedTuple):
    """With s = f/(2 + f), a series gives log(1 + f) in one of two forms.

    float32: f + f²·series(f). float64: 2s + s³·series(s²).
    """

    least: float  # Significands are taken from [least, 2·least): the first float above √½.
    inverse_ln10: tuple[float, ...]  # In two parts.
    series: tuple[float, ...]  # For 1 + f in that interval.
    unit_series: tuple[float, ...]  # For 0 ≤ f ≤ 1.
    long_series: tuple[float, ...]  # The float64 form in both formats, with 12 more bits.
    long_series_low: float  # The low part of its first coefficient.


LOGARITHM: dict[DType, Logarithm] = {
    FLOAT32: Logarithm(
        least=0.7071068286895752,
        inverse_ln10=(0.4342944920063019, -1.0103049952192578e-08),
        series=(
            -0.49999988079071045,
            0.33333325386047363,
            -0.25001612305641174,
            0.2000201791524887,
            -0.16608329117298126,
            0.141804039478302,
            -0.13248313963413239,
            0.1291656792163849,
            -0.07623359560966492,
        ),
        unit_series=(
            -0.49999988079071045,
            0.33332711458206177,
            -0.24988804757595062,
            0.19899143278598785,
            -0.1613311767578125,
            0.12474368512630463,
            -0.08316027373075485,
            0.042043279856443405,
            -0.01365598477423191,
            0.002077032346278429,
        ),
        long_series=(
            0.6666666269302368,
            0.4000033438205719,
            0.2853735685348511,
            0.23581291735172272,
        ),
        long_series_low=2.9559149794522455e-08,
    ),
    FLOAT64: Logarithm(
        least=0.7071067811865476,
        inverse_ln10=(0.4342944819032518, 1.098319650216765e-17),
        series=(
            0.6666666666666734,
            0.39999999999417,
            0.28571428741898547,
            0.22222198621610736,
            0.18183561877076138,
            0.15314111769635755,
            0.1479534996978974,
        ),
        unit_series=(
            0.6666666666666631,
            0.4000000000015593,
            0.28571428548008737,
            0.2222222396077225,
            0.18181744217874435,
            0.15386554149394352,
            0.1330104350675572,
            0.12105577542433907,
            0.08342140025447282,
            0.17015120508935158,
        ),
        long_series=(
            0.6666666666666666,
            0.4000000000000622,
            0.2857142856909426,
            0.22222222645604928,
            0.1818177575571813,
            0.15387087012255998,
            0.13250198664567864,
            0.1325062797787116,
        ),
        long_series_low=-1.962449971573333e-17,
    ),
}

LOG1P: dict[DType, tuple[float, ...]] = {
    FLOAT32: (
        -0.5,
        0.33333468437194824,
        -0.2500033974647522,
        0.19990204274654388,
        -0.16635987162590027,
        0.1446526199579239,
        -0.13273045420646667,
        0.1079913079738617,
        -0.04774310812354088,
    ),
}
