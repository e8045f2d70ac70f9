"""The smooth built-ins in multiple precision, for oracles of their derivatives."""

import mpmath

mp = mpmath.mp.clone()
mp.prec = 400

FORMULAS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "neg": lambda x: -x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "fma": lambda a, b, c: a * b + c,
    "addcmul": lambda a, b, c: a + b * c,
    "addcdiv": lambda a, b, c: a + b / c,
    "lerp": lambda a, b, w: a + w * (b - a),
    "pow": lambda a, b: a**b,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "exp2": lambda x: 2**x,
    "log2": lambda x: mp.log(x, 2),
    "silu": lambda x: x / (1 + mp.exp(-x)),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
    "xlogy": lambda x, y: x * mp.log(y),
    "ndtr": mp.ncdf,
    "lgamma": lambda x: mp.re(mp.loggamma(x)),
    "trigamma": lambda x: mp.psi(1, x),
    "fmod": lambda a, b: a - b * mp.sign(a / b) * mp.floor(abs(a / b)),
    "remainder": lambda a, b: a - b * mp.floor(a / b),
    **{
        name: getattr(mp, name)
        for name in (
            *("sqrt", "exp", "expm1", "log", "log10", "log1p", "hypot", "sigmoid", "atan2"),
            *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
            *("asinh", "acosh", "atanh", "erf", "erfc", "erfinv", "digamma"),
        )
    },
}
