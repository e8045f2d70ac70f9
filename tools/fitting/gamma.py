"""lgamma, digamma and trigamma for x > 0: a polynomial up to `split`, a series in 1/x beyond."""

from typing import NamedTuple

from mpmath import mp

from tools.fitting import Format, Real, minimax, per_format


class LogGamma(NamedTuple):
    """The two pieces of lgamma.

    On [1, split], lgamma(x) = (x − 1)(x − 2)·(1/2 + near(x − 2)).
    Beyond, lgamma(x) = (x − 1/2)(log(x) − 1) + offset + far(1/x²)/x.
    """

    split: float  # Stirling's form cancels as x falls towards the zero at 2.
    near: tuple[float, ...]
    offset: float
    far: tuple[float, ...]


class Digamma(NamedTuple):
    """The two pieces of digamma.

    Up to split, digamma(x) = at_root − 1/x + (x − root)·near(x − root).
    Beyond, digamma(x) = log(x) − 1/(2x) − far(1/x²)/x².
    """

    split: float  # The logarithm's form cancels as x falls towards the zero.
    root: float  # The float nearest to the positive zero.
    at_root: tuple[float, ...]  # digamma(1 + root), in two parts.
    near: tuple[float, ...]
    far: tuple[float, ...]


class Trigamma(NamedTuple):
    """The two pieces of trigamma.

    Up to split, trigamma(x) = 1/x² + 1/2 + near(x − centre).
    Beyond, trigamma(x) = 1/x + 1/(2x²) + far(1/x²)/x³.
    """

    least: float  # 1/x² has overflowed here, and its low part soon would.
    split: float  # Where the two polynomials together are shortest.
    centre: float
    near: tuple[float, ...]
    far: tuple[float, ...]


def log_gamma(format: Format) -> LogGamma:
    split = 3.0
    offset = (mp.log(2 * mp.pi) - 1) / 2

    def factor(t: Real) -> Real:
        return mp.loggamma(2 + t) / (t * (t + 1))

    def remainder(square: Real) -> Real:
        x = 1 / mp.sqrt(square)
        return x * (mp.loggamma(x) - (x - 0.5) * (mp.log(x) - 1) - offset)

    near = minimax(
        lambda t: factor(t) - 0.5,
        -1,
        split - 2,
        terms=format.choose(13, 27),
        format=format,
        weight=lambda t: 1 / factor(t),
    )
    far = minimax(
        remainder,
        0,
        split**-2,
        terms=format.choose(3, 10),
        format=format,
        weight=lambda square: mp.sqrt(square) / mp.loggamma(1 / mp.sqrt(square)),
    )
    return LogGamma(split, near.coefficients, format.round(offset), far.coefficients)


def digamma(format: Format) -> Digamma:
    split = 2.25
    root = format.round(mp.findroot(mp.digamma, 1.5))
    at_root = mp.digamma(1 + mp.mpf(root))

    def remainder(square: Real) -> Real:
        x = 1 / mp.sqrt(square)
        return (mp.log(x) - 1 / (2 * x) - mp.digamma(x)) / square

    # The reflection formula uses this piece without the pole, so x near 0 keeps some weight.
    near = minimax(
        lambda t: (mp.digamma(1 + t + root) - at_root) / t,
        -root,
        split - root,
        terms=format.choose(14, 30),
        format=format,
        weight=lambda t: max(abs(t / mp.digamma(t + root)), 0.25),
    )
    far = minimax(
        remainder,
        0,
        split**-2,
        terms=format.choose(4, 13),
        format=format,
        weight=lambda square: square / mp.digamma(1 / mp.sqrt(square)),
    )
    return Digamma(split, root, format.split(at_root), near.coefficients, far.coefficients)


def trigamma(format: Format) -> Trigamma:
    split, centre = 2.0, 1.25

    def remainder(square: Real) -> Real:
        x = 1 / mp.sqrt(square)
        return (mp.psi(1, x) - 1 / x - square / 2) * x / square

    # The reflection formula uses this piece beside a term of at least π².
    near = minimax(
        lambda t: mp.psi(1, 1 + t + centre) - 0.5,
        -centre,
        split - centre,
        terms=format.choose(15, 31),
        format=format,
        weight=lambda t: 1 / min(mp.psi(1, t + centre), 8),
    )
    far = minimax(
        remainder,
        0,
        split**-2,
        terms=format.choose(5, 17),
        format=format,
        weight=lambda square: square,
    )
    least = 2.0 ** -(format.max_exponent // 2 + 2)
    return Trigamma(least, split, centre, near.coefficients, far.coefficients)


def tables() -> dict[str, object]:
    return {
        "LOG_GAMMA": per_format(log_gamma),
        "DIGAMMA": per_format(digamma),
        "TRIGAMMA": per_format(trigamma),
    }
