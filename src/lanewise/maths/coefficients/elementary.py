"""Written by `python -m tools.fitting elementary`: change that script, not this."""

from typing import NamedTuple

from lanewise.ir.dtypes import FLOAT32, FLOAT64, DType


class CubeRoot(NamedTuple):
    """A first guess at (m·2^k)^(−1/3), as guess(m)·step(k)."""

    guess: tuple[float, ...]  # For 1 ≤ m ≤ 2.
    step: tuple[float, ...]  # The parabola through k = −1, 0 and 1.


class Sinc(NamedTuple):
    """sinc(d) = 1 + d²·(curvature + d²·tail(d²)) for |d| ≤ 1/2."""

    curvature: tuple[float, ...]  # In two parts.
    tail: tuple[float, ...]


CUBE_ROOT: dict[DType, CubeRoot] = {
    FLOAT32: CubeRoot(
        guess=(
            1.7810622453689575,
            -1.5660475492477417,
            1.243815302848816,
            -0.5978953838348389,
            0.15607981383800507,
            -0.017020197585225105,
        ),
        step=(1.0, -0.23311026394367218, 0.026810787618160248),
    ),
    FLOAT64: CubeRoot(
        guess=(
            1.7810622857004856,
            -1.5660475537064453,
            1.2438152490961725,
            -0.5978954325666473,
            0.15607992974927115,
            -0.017020238576344614,
        ),
        step=(1.0, -0.23311026195538673, 0.02681078793948645),
    ),
}

SINC: dict[DType, Sinc] = {
    FLOAT32: Sinc(
        curvature=(-1.644934058189392, -4.6605492798335035e-09),
        tail=(
            0.8117421865463257,
            -0.19074752926826477,
            0.026114899665117264,
            -0.002232048660516739,
        ),
    ),
    FLOAT64: Sinc(
        curvature=(-1.6449340668482264, 7.784106844706313e-17),
        tail=(
            0.8117424252833401,
            -0.1907518241214992,
            0.026147847805416877,
            -0.002346080893316315,
            0.00014842782793069844,
            -6.972060332713411e-06,
            2.449853295806289e-07,
        ),
    ),
}
