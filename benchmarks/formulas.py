"""The work, written once. Each takes a library's functions as `m` and returns the formula."""

import math

_ROOT_TWO_OVER_PI = math.sqrt(2 / math.pi)
_ROOT_HALF = math.sqrt(0.5)
_RADIANS = math.pi / 180


def product(m):
    return lambda a, b: a * b


def floor_quotient(m):
    return lambda a, b: a // b


def by_seven(m):
    return lambda a: a // 7


def gelu(m):
    tanh = m.tanh
    return lambda x: 0.5 * x * (1.0 + tanh(_ROOT_TWO_OVER_PI * (x + 0.044715 * x * x * x)))


def swiglu(m):
    exp = m.exp
    return lambda gate, value: gate / (1.0 + exp(-gate)) * value


def gated_sigmoid(m):
    """SwiGLU as it is written where there is a sigmoid."""
    sigmoid = m.sigmoid
    return lambda gate, value: gate * sigmoid(gate) * value


def snake(m):
    sin = m.sin
    return lambda x, alpha: x + sin(alpha * x) ** 2 / alpha


def adamw(m):
    sqrt = m.sqrt

    def step(p, g, mean, square):
        mean = 0.9 * mean + 0.1 * g
        square = 0.999 * square + 0.001 * g * g
        return p * 0.99999 - 0.0015 * mean / (sqrt(square) * 10.0 + 1e-8), mean, square

    return step


def black_scholes(m):
    sqrt, log, exp, erf = m.sqrt, m.log, m.exp, m.erf

    def call_price(spot, strike, years):
        spread = 0.3 * sqrt(years)
        d = (log(spot / strike) + 0.065 * years) / spread
        kept = strike * exp(-0.02 * years) * (1.0 + erf((d - spread) * _ROOT_HALF))
        return 0.5 * (spot * (1.0 + erf(d * _ROOT_HALF)) - kept)

    return call_price


def haversine(m):
    sin, cos, asin, sqrt = m.sin, m.cos, m.asin, m.sqrt

    def kilometres(lat1, lon1, lat2, lon2):
        north, east = sin((lat2 - lat1) * (_RADIANS / 2)), sin((lon2 - lon1) * (_RADIANS / 2))
        chord = north * north + cos(lat1 * _RADIANS) * cos(lat2 * _RADIANS) * east * east
        return 12742.0 * asin(sqrt(chord))

    return kilometres


def beta_kl(m):
    lgamma, digamma = m.lgamma, m.digamma

    def divergence(a, b):
        """From Beta(a, b) to Beta(2, 3)."""
        entropy = lgamma(a + b) - lgamma(a) - lgamma(b) - 2.4849066497880004
        pull = (a - 2.0) * digamma(a) + (b - 3.0) * digamma(b)
        return entropy + pull + (5.0 - a - b) * digamma(a + b)

    return divergence


class Builtin:
    """One library function, called directly."""

    def __init__(self, name, *leading):
        self.name = name
        self.leading = leading

    def __call__(self, m):
        function, leading = getattr(m, self.name), self.leading
        return (lambda x: function(*leading, x)) if leading else function
