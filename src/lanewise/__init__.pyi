"""Written by `python -m tools.reference` from the records of the built-ins."""

# mypy: disable-error-code=override
# ruff: noqa
# fmt: off
from typing import Any, Literal

from lanewise._version import __version__ as __version__
from lanewise.kernel.kernel import Kernel as Kernel
from lanewise.frontend.errors import KernelError as KernelError
from lanewise.api.positions import Random as Random
from lanewise.api.reductions import all as all
from lanewise.api.reductions import amax as amax
from lanewise.api.reductions import amin as amin
from lanewise.api.reductions import any as any
from lanewise.api.reductions import argmax as argmax
from lanewise.api.reductions import argmin as argmin
from lanewise.api.prediction_losses import binary_cross_entropy as binary_cross_entropy
from lanewise.api.prediction_losses import binary_cross_entropy_with_logits as binary_cross_entropy_with_logits
from lanewise.api.cross import cross as cross
from lanewise.api.reductions import cross_entropy as cross_entropy
from lanewise.api.prediction_losses import gaussian_nll_loss as gaussian_nll_loss
from lanewise.runtime.threads import get_num_threads as get_num_threads
from lanewise.kernel.derivatives import grad as grad
from lanewise.api.losses import huber_loss as huber_loss
from lanewise.api.losses import huber_loss_backward as huber_loss_backward
from lanewise.api.positions import index as index
from lanewise.kernel.kernel import kernel as kernel
from lanewise.api.prediction_losses import l1_loss as l1_loss
from lanewise.api.reductions import layer_norm as layer_norm
from lanewise.api.reductions import log_softmax as log_softmax
from lanewise.api.reductions import logsumexp as logsumexp
from lanewise.api.reductions import mean as mean
from lanewise.api.losses import mse_loss as mse_loss
from lanewise.api.losses import mse_loss_backward as mse_loss_backward
from lanewise.api.prediction_losses import poisson_nll_loss as poisson_nll_loss
from lanewise.api.reductions import prod as prod
from lanewise.api.reductions import rms_norm as rms_norm
from lanewise.runtime.threads import set_num_threads as set_num_threads
from lanewise.api.losses import smooth_l1_loss as smooth_l1_loss
from lanewise.api.losses import smooth_l1_loss_backward as smooth_l1_loss_backward
from lanewise.api.prediction_losses import soft_margin_loss as soft_margin_loss
from lanewise.api.reductions import softmax as softmax
from lanewise.api.reductions import std as std
from lanewise.api.reductions import sum as sum
from lanewise.api.reductions import var as var

class _abs(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The absolute value, or the modulus of a complex number. Takes bool, integer, floating
        and complex dtypes."""

abs: _abs
"""The absolute value, or the modulus of a complex number. Takes bool, integer, floating
and complex dtypes."""

class _acos(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse cosine. Takes bool, integer, floating and complex dtypes."""

acos: _acos
"""The inverse cosine. Takes bool, integer, floating and complex dtypes."""

class _acosh(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse hyperbolic cosine. Takes bool, integer, floating and complex dtypes."""

acosh: _acosh
"""The inverse hyperbolic cosine. Takes bool, integer, floating and complex dtypes."""

class _add(Kernel):
    def __call__(self, a: Any, b: Any, /, *, alpha: Any = 1, out: Any = None) -> Any:
        """`a + alpha * b`. For bools, logical or. Takes bool, integer, floating and complex
        dtypes."""

add: _add
"""`a + alpha * b`. For bools, logical or. Takes bool, integer, floating and complex
dtypes."""

class _addcdiv(Kernel):
    def __call__(self, a: Any, b: Any, c: Any, /, *, value: Any = 1, rounding_mode: Literal["trunc", "floor"] | None = None, out: Any = None) -> Any:
        """`a + value * (b / c)`. Integer `b` and `c` need a `rounding_mode`, as in `div`. Takes
        integer, floating and complex dtypes."""

addcdiv: _addcdiv
"""`a + value * (b / c)`. Integer `b` and `c` need a `rounding_mode`, as in `div`. Takes
integer, floating and complex dtypes."""

class _addcmul(Kernel):
    def __call__(self, a: Any, b: Any, c: Any, /, *, value: Any = 1, out: Any = None) -> Any:
        """`a + (value * b) * c`. Takes bool, integer, floating and complex dtypes."""

addcmul: _addcmul
"""`a + (value * b) * c`. Takes bool, integer, floating and complex dtypes."""

class _airy_ai(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Airy's function Ai. It is NaN for a finite `x < -2**32`, whose phase is out of reach.
        Takes bool, integer and floating dtypes."""

airy_ai: _airy_ai
"""Airy's function Ai. It is NaN for a finite `x < -2**32`, whose phase is out of reach.
Takes bool, integer and floating dtypes."""

class _asin(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse sine. Takes bool, integer, floating and complex dtypes."""

asin: _asin
"""The inverse sine. Takes bool, integer, floating and complex dtypes."""

class _asinh(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse hyperbolic sine. Takes bool, integer, floating and complex dtypes."""

asinh: _asinh
"""The inverse hyperbolic sine. Takes bool, integer, floating and complex dtypes."""

class _atan(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse tangent. Takes bool, integer, floating and complex dtypes."""

atan: _atan
"""The inverse tangent. Takes bool, integer, floating and complex dtypes."""

class _atan2(Kernel):
    def __call__(self, y: Any, x: Any, /, *, out: Any = None) -> Any:
        """The angle of the point (`x`, `y`). Takes bool, integer and floating dtypes."""

atan2: _atan2
"""The angle of the point (`x`, `y`). Takes bool, integer and floating dtypes."""

class _atanh(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse hyperbolic tangent. Takes bool, integer, floating and complex dtypes."""

atanh: _atanh
"""The inverse hyperbolic tangent. Takes bool, integer, floating and complex dtypes."""

class _bessel_j0(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Bessel's function of the first kind and order 0. Takes bool, integer and floating
        dtypes."""

bessel_j0: _bessel_j0
"""Bessel's function of the first kind and order 0. Takes bool, integer and floating
dtypes."""

class _bessel_j1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Bessel's function of the first kind and order 1. Takes bool, integer and floating
        dtypes."""

bessel_j1: _bessel_j1
"""Bessel's function of the first kind and order 1. Takes bool, integer and floating
dtypes."""

class _bessel_y0(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Bessel's function of the second kind and order 0. Takes bool, integer and floating
        dtypes."""

bessel_y0: _bessel_y0
"""Bessel's function of the second kind and order 0. Takes bool, integer and floating
dtypes."""

class _bessel_y1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Bessel's function of the second kind and order 1. Takes bool, integer and floating
        dtypes."""

bessel_y1: _bessel_y1
"""Bessel's function of the second kind and order 1. Takes bool, integer and floating
dtypes."""

class _beta(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`gamma(a) * gamma(b) / gamma(a + b)`. Takes bool, integer and floating dtypes."""

beta: _beta
"""`gamma(a) * gamma(b) / gamma(a + b)`. Takes bool, integer and floating dtypes."""

class _betainc(Kernel):
    def __call__(self, a: Any, b: Any, x: Any, /, *, out: Any = None) -> Any:
        """The regularised incomplete beta function: the beta distribution function. Takes bool,
        integer and floating dtypes."""

betainc: _betainc
"""The regularised incomplete beta function: the beta distribution function. Takes bool,
integer and floating dtypes."""

class _betaincinv(Kernel):
    def __call__(self, a: Any, b: Any, p: Any, /, *, out: Any = None) -> Any:
        """The `x` at which `betainc(a, b, x)` is `p`. Takes bool, integer and floating
        dtypes."""

betaincinv: _betaincinv
"""The `x` at which `betainc(a, b, x)` is `p`. Takes bool, integer and floating
dtypes."""

class _betaln(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The logarithm of the absolute value of `beta`. Takes bool, integer and floating
        dtypes."""

betaln: _betaln
"""The logarithm of the absolute value of `beta`. Takes bool, integer and floating
dtypes."""

class _binom(Kernel):
    def __call__(self, n: Any, k: Any, /, *, out: Any = None) -> Any:
        """The binomial coefficient of real numbers. It is NaN where `n` is a negative integer.
        Takes bool, integer and floating dtypes."""

binom: _binom
"""The binomial coefficient of real numbers. It is NaN where `n` is a negative integer.
Takes bool, integer and floating dtypes."""

class _bitcast(Kernel):
    def __call__(self, x: Any, /, dtype: Any, *, out: Any = None) -> Any:
        """The bits of `x` in its own dtype, read as another dtype of that size. Takes integer
        and floating dtypes."""

bitcast: _bitcast
"""The bits of `x` in its own dtype, read as another dtype of that size. Takes integer
and floating dtypes."""

class _bitwise_and(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a & b`. Takes bool and integer dtypes."""

bitwise_and: _bitwise_and
"""`a & b`. Takes bool and integer dtypes."""

class _bitwise_left_shift(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a << b`. A count that is negative, or the width or more, shifts everything out.
        Takes integer dtypes."""

bitwise_left_shift: _bitwise_left_shift
"""`a << b`. A count that is negative, or the width or more, shifts everything out.
Takes integer dtypes."""

class _bitwise_not(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`~x`. For a bool, its negation. Takes bool and integer dtypes."""

bitwise_not: _bitwise_not
"""`~x`. For a bool, its negation. Takes bool and integer dtypes."""

class _bitwise_or(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a | b`. Takes bool and integer dtypes."""

bitwise_or: _bitwise_or
"""`a | b`. Takes bool and integer dtypes."""

class _bitwise_right_shift(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a >> b`. A count that is negative, or the width or more, shifts everything out.
        Takes integer dtypes."""

bitwise_right_shift: _bitwise_right_shift
"""`a >> b`. A count that is negative, or the width or more, shifts everything out.
Takes integer dtypes."""

class _bitwise_xor(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a ^ b`. Takes bool and integer dtypes."""

bitwise_xor: _bitwise_xor
"""`a ^ b`. Takes bool and integer dtypes."""

class _cast(Kernel):
    def __call__(self, x: Any, /, dtype: Any, *, rng: Any = None, out: Any = None) -> Any:
        """`x` rounded to a dtype. A float saturates in an integer, and NaN gives 0. In a
        kernel, an `lw.Random` as `rng` rounds a float stochastically. Takes bool, integer,
        floating and complex dtypes."""

cast: _cast
"""`x` rounded to a dtype. A float saturates in an integer, and NaN gives 0. In a
kernel, an `lw.Random` as `rng` rounds a float stochastically. Takes bool, integer,
floating and complex dtypes."""

class _ceil(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The next whole number up. Integers pass through. Takes bool, integer and floating
        dtypes."""

ceil: _ceil
"""The next whole number up. Integers pass through. Takes bool, integer and floating
dtypes."""

class _celu(Kernel):
    def __call__(self, x: Any, /, alpha: Any = 1.0, *, out: Any = None) -> Any:
        """`x` above 0, and `alpha * expm1(x / alpha)` elsewhere. The bound is for `alpha=1`.
        Takes bool, integer and floating dtypes."""

celu: _celu
"""`x` above 0, and `alpha * expm1(x / alpha)` elsewhere. The bound is for `alpha=1`.
Takes bool, integer and floating dtypes."""

class _chebyshev_polynomial_t(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Chebyshev's polynomial of the first kind. The degree `n` is truncated. Below 0 it
        gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

chebyshev_polynomial_t: _chebyshev_polynomial_t
"""Chebyshev's polynomial of the first kind. The degree `n` is truncated. Below 0 it
gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _chebyshev_polynomial_u(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Chebyshev's polynomial of the second kind. The degree `n` is truncated. Below 0 it
        gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

chebyshev_polynomial_u: _chebyshev_polynomial_u
"""Chebyshev's polynomial of the second kind. The degree `n` is truncated. Below 0 it
gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _chebyshev_polynomial_v(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Chebyshev's polynomial of the third kind. The degree `n` is truncated. Below 0 it
        gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

chebyshev_polynomial_v: _chebyshev_polynomial_v
"""Chebyshev's polynomial of the third kind. The degree `n` is truncated. Below 0 it
gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _chebyshev_polynomial_w(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Chebyshev's polynomial of the fourth kind. The degree `n` is truncated. Below 0 it
        gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

chebyshev_polynomial_w: _chebyshev_polynomial_w
"""Chebyshev's polynomial of the fourth kind. The degree `n` is truncated. Below 0 it
gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _clamp(Kernel):
    def __call__(self, x: Any, /, min: Any = None, max: Any = None, *, out: Any = None) -> Any:
        """`minimum(maximum(x, min), max)`; either bound may be None. Takes bool, integer and
        floating dtypes."""

clamp: _clamp
"""`minimum(maximum(x, min), max)`; either bound may be None. Takes bool, integer and
floating dtypes."""

class _clamp_max(Kernel):
    def __call__(self, x: Any, /, max: Any, *, out: Any = None) -> Any:
        """`clamp(x, max=max)`. Takes bool, integer and floating dtypes."""

clamp_max: _clamp_max
"""`clamp(x, max=max)`. Takes bool, integer and floating dtypes."""

class _clamp_min(Kernel):
    def __call__(self, x: Any, /, min: Any, *, out: Any = None) -> Any:
        """`clamp(x, min=min)`. Takes bool, integer and floating dtypes."""

clamp_min: _clamp_min
"""`clamp(x, min=min)`. Takes bool, integer and floating dtypes."""

class _complex(Kernel):
    def __call__(self, real: Any, imag: Any, /, *, out: Any = None) -> Any:
        """The complex number with these parts. Takes bool, integer and floating dtypes."""

complex: _complex
"""The complex number with these parts. Takes bool, integer and floating dtypes."""

class _conj(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The complex conjugate. Takes bool, integer, floating and complex dtypes."""

conj: _conj
"""The complex conjugate. Takes bool, integer, floating and complex dtypes."""

class _copysign(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The size of `a` with the sign of `b`. Takes bool, integer and floating dtypes."""

copysign: _copysign
"""The size of `a` with the sign of `b`. Takes bool, integer and floating dtypes."""

class _cos(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The cosine. Takes bool, integer, floating and complex dtypes."""

cos: _cos
"""The cosine. Takes bool, integer, floating and complex dtypes."""

class _cosh(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The hyperbolic cosine. Takes bool, integer, floating and complex dtypes."""

cosh: _cosh
"""The hyperbolic cosine. Takes bool, integer, floating and complex dtypes."""

class _detach(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x`, with no gradient. Takes bool, integer, floating and complex dtypes."""

detach: _detach
"""`x`, with no gradient. Takes bool, integer, floating and complex dtypes."""

class _digamma(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The derivative of `lgamma`. Takes bool, integer and floating dtypes."""

digamma: _digamma
"""The derivative of `lgamma`. Takes bool, integer and floating dtypes."""

class _div(Kernel):
    def __call__(self, a: Any, b: Any, /, *, rounding_mode: Literal["trunc", "floor"] | None = None, out: Any = None) -> Any:
        """`a / b`; `rounding_mode="trunc"` rounds that toward zero, and `"floor"` is
        `floor_divide`. Takes bool, integer, floating and complex dtypes."""

div: _div
"""`a / b`; `rounding_mode="trunc"` rounds that toward zero, and `"floor"` is
`floor_divide`. Takes bool, integer, floating and complex dtypes."""

class _ellipe(Kernel):
    def __call__(self, m: Any, /, *, out: Any = None) -> Any:
        """The complete elliptic integral of the second kind, of the parameter `m`. Takes bool,
        integer and floating dtypes."""

ellipe: _ellipe
"""The complete elliptic integral of the second kind, of the parameter `m`. Takes bool,
integer and floating dtypes."""

class _ellipk(Kernel):
    def __call__(self, m: Any, /, *, out: Any = None) -> Any:
        """The complete elliptic integral of the first kind, of the parameter `m`. Takes bool,
        integer and floating dtypes."""

ellipk: _ellipk
"""The complete elliptic integral of the first kind, of the parameter `m`. Takes bool,
integer and floating dtypes."""

class _elu(Kernel):
    def __call__(self, x: Any, /, alpha: Any = 1.0, *, out: Any = None) -> Any:
        """`x` above 0, and `alpha * expm1(x)` elsewhere. The bound is for `alpha=1`. Takes
        bool, integer and floating dtypes."""

elu: _elu
"""`x` above 0, and `alpha * expm1(x)` elsewhere. The bound is for `alpha=1`. Takes
bool, integer and floating dtypes."""

class _entr(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`-x * log(x)`, which is 0 at 0 and -inf below. Takes bool, integer and floating
        dtypes."""

entr: _entr
"""`-x * log(x)`, which is 0 at 0 and -inf below. Takes bool, integer and floating
dtypes."""

class _eq(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a == b`. Takes bool, integer, floating and complex dtypes."""

eq: _eq
"""`a == b`. Takes bool, integer, floating and complex dtypes."""

class _erf(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The error function. Takes bool, integer and floating dtypes."""

erf: _erf
"""The error function. Takes bool, integer and floating dtypes."""

class _erfc(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`1 - erf(x)`, accurate in the tail. Takes bool, integer and floating dtypes."""

erfc: _erfc
"""`1 - erf(x)`, accurate in the tail. Takes bool, integer and floating dtypes."""

class _erfcinv(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse of `erfc`. Takes bool, integer and floating dtypes."""

erfcinv: _erfcinv
"""The inverse of `erfc`. Takes bool, integer and floating dtypes."""

class _erfcx(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`exp(x * x) * erfc(x)`, which does not underflow in the tail. Takes bool, integer and
        floating dtypes."""

erfcx: _erfcx
"""`exp(x * x) * erfc(x)`, which does not underflow in the tail. Takes bool, integer and
floating dtypes."""

class _erfinv(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse of `erf`. Takes bool, integer and floating dtypes."""

erfinv: _erfinv
"""The inverse of `erf`. Takes bool, integer and floating dtypes."""

class _exp(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """e to the power `x`. Takes bool, integer, floating and complex dtypes."""

exp: _exp
"""e to the power `x`. Takes bool, integer, floating and complex dtypes."""

class _exp1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The exponential integral E₁. It is NaN below 0. Takes bool, integer and floating
        dtypes."""

exp1: _exp1
"""The exponential integral E₁. It is NaN below 0. Takes bool, integer and floating
dtypes."""

class _exp2(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """2 to the power `x`. Takes bool, integer, floating and complex dtypes."""

exp2: _exp2
"""2 to the power `x`. Takes bool, integer, floating and complex dtypes."""

class _expm1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`exp(x) - 1`, accurate near 0. Takes bool, integer, floating and complex dtypes."""

expm1: _expm1
"""`exp(x) - 1`, accurate near 0. Takes bool, integer, floating and complex dtypes."""

class _exprel(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`expm1(x) / x`, and 1 at 0. Takes bool, integer and floating dtypes."""

exprel: _exprel
"""`expm1(x) / x`, and 1 at 0. Takes bool, integer and floating dtypes."""

class _float_power(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`pow` in float64 or complex128. Under JAX, as in `jnp`, floats are not widened. Takes
        bool, integer, floating and complex dtypes."""

float_power: _float_power
"""`pow` in float64 or complex128. Under JAX, as in `jnp`, floats are not widened. Takes
bool, integer, floating and complex dtypes."""

class _floor(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The next whole number down. Integers pass through. Takes bool, integer and floating
        dtypes."""

floor: _floor
"""The next whole number down. Integers pass through. Takes bool, integer and floating
dtypes."""

class _floor_divide(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """Python's `a // b`, which for floats follows from the exact remainder. Takes integer
        and floating dtypes."""

floor_divide: _floor_divide
"""Python's `a // b`, which for floats follows from the exact remainder. Takes integer
and floating dtypes."""

class _fma(Kernel):
    def __call__(self, a: Any, b: Any, c: Any, /, *, out: Any = None) -> Any:
        """`a * b + c`; for real floats, rounded once. Takes bool, integer, floating and complex
        dtypes."""

fma: _fma
"""`a * b + c`; for real floats, rounded once. Takes bool, integer, floating and complex
dtypes."""

class _fmax(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """As `maximum`, but a number wins against NaN, and `a` takes a tie's gradient. Takes
        bool, integer and floating dtypes."""

fmax: _fmax
"""As `maximum`, but a number wins against NaN, and `a` takes a tie's gradient. Takes
bool, integer and floating dtypes."""

class _fmin(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """As `minimum`, but a number wins against NaN, and `a` takes a tie's gradient. Takes
        bool, integer and floating dtypes."""

fmin: _fmin
"""As `minimum`, but a number wins against NaN, and `a` takes a tie's gradient. Takes
bool, integer and floating dtypes."""

class _fmod(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The exact remainder of `a / b`, with the sign of `a`. Takes integer and floating
        dtypes."""

fmod: _fmod
"""The exact remainder of `a / b`, with the sign of `a`. Takes integer and floating
dtypes."""

class _frac(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x - trunc(x)`. Takes bool, integer and floating dtypes."""

frac: _frac
"""`x - trunc(x)`. Takes bool, integer and floating dtypes."""

class _frexp(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """A significand, of size from 1/2 to below 1, and an int32 exponent. 0, inf and NaN
        have 0. Takes bool, integer and floating dtypes."""

frexp: _frexp
"""A significand, of size from 1/2 to below 1, and an int32 exponent. 0, inf and NaN
have 0. Takes bool, integer and floating dtypes."""

class _gamma(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The gamma function. It is NaN at the negative integers. Takes bool, integer and
        floating dtypes."""

gamma: _gamma
"""The gamma function. It is NaN at the negative integers. Takes bool, integer and
floating dtypes."""

class _gammainc(Kernel):
    def __call__(self, a: Any, x: Any, /, *, out: Any = None) -> Any:
        """The regularised lower incomplete gamma function: the gamma distribution function.
        Takes bool, integer and floating dtypes."""

gammainc: _gammainc
"""The regularised lower incomplete gamma function: the gamma distribution function.
Takes bool, integer and floating dtypes."""

class _gammaincc(Kernel):
    def __call__(self, a: Any, x: Any, /, *, out: Any = None) -> Any:
        """`1 - gammainc(a, x)`, accurate in the tail. Takes bool, integer and floating
        dtypes."""

gammaincc: _gammaincc
"""`1 - gammainc(a, x)`, accurate in the tail. Takes bool, integer and floating
dtypes."""

class _gammaincinv(Kernel):
    def __call__(self, a: Any, p: Any, /, *, out: Any = None) -> Any:
        """The `x` at which `gammainc(a, x)` is `p`. Takes bool, integer and floating dtypes."""

gammaincinv: _gammaincinv
"""The `x` at which `gammainc(a, x)` is `p`. Takes bool, integer and floating dtypes."""

class _gcd(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The greatest common divisor of the sizes; 0 for two zeros. Takes integer dtypes."""

gcd: _gcd
"""The greatest common divisor of the sizes; 0 for two zeros. Takes integer dtypes."""

class _ge(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a >= b`. Takes bool, integer and floating dtypes."""

ge: _ge
"""`a >= b`. Takes bool, integer and floating dtypes."""

class _gelu(Kernel):
    def __call__(self, x: Any, /, *, approximate: Literal["none", "tanh"] = 'none', out: Any = None) -> Any:
        """`x * ndtr(x)`, or with `approximate="tanh"` the form that has a `tanh` in place of
        `erf`. Takes bool, integer and floating dtypes."""

gelu: _gelu
"""`x * ndtr(x)`, or with `approximate="tanh"` the form that has a `tanh` in place of
`erf`. Takes bool, integer and floating dtypes."""

class _gt(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a > b`. Takes bool, integer and floating dtypes."""

gt: _gt
"""`a > b`. Takes bool, integer and floating dtypes."""

class _hardshrink(Kernel):
    def __call__(self, x: Any, /, lambd: Any = 0.5, *, out: Any = None) -> Any:
        """0 within `lambd` of 0, and `x` elsewhere. Takes bool, integer and floating dtypes."""

hardshrink: _hardshrink
"""0 within `lambd` of 0, and `x` elsewhere. Takes bool, integer and floating dtypes."""

class _hardsigmoid(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`relu6(x + 3) / 6`. Takes bool, integer and floating dtypes."""

hardsigmoid: _hardsigmoid
"""`relu6(x + 3) / 6`. Takes bool, integer and floating dtypes."""

class _hardswish(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x * hardsigmoid(x)`. Takes bool, integer and floating dtypes."""

hardswish: _hardswish
"""`x * hardsigmoid(x)`. Takes bool, integer and floating dtypes."""

class _hardtanh(Kernel):
    def __call__(self, x: Any, /, min_val: Any = -1.0, max_val: Any = 1.0, *, out: Any = None) -> Any:
        """A clamp that passes no gradient at its bounds. Takes integer and floating dtypes."""

hardtanh: _hardtanh
"""A clamp that passes no gradient at its bounds. Takes integer and floating dtypes."""

class _heaviside(Kernel):
    def __call__(self, x: Any, values: Any, /, *, out: Any = None) -> Any:
        """1 above 0, `values` at 0, and 0 below it and for NaN. Takes bool, integer and
        floating dtypes."""

heaviside: _heaviside
"""1 above 0, `values` at 0, and 0 below it and for NaN. Takes bool, integer and
floating dtypes."""

class _hermite_polynomial_h(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Hermite's polynomial, for the weight `exp(-x * x)`. The degree `n` is truncated.
        Below 0 it gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

hermite_polynomial_h: _hermite_polynomial_h
"""Hermite's polynomial, for the weight `exp(-x * x)`. The degree `n` is truncated.
Below 0 it gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _hermite_polynomial_he(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Hermite's polynomial, for the weight `exp(-x * x / 2)`. The degree `n` is truncated.
        Below 0 it gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

hermite_polynomial_he: _hermite_polynomial_he
"""Hermite's polynomial, for the weight `exp(-x * x / 2)`. The degree `n` is truncated.
Below 0 it gives 0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _hypot(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`sqrt(a * a + b * b)`, with no overflow or underflow on the way. Takes bool, integer
        and floating dtypes."""

hypot: _hypot
"""`sqrt(a * a + b * b)`, with no overflow or underflow on the way. Takes bool, integer
and floating dtypes."""

class _i0(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The modified Bessel function of the first kind and order 0. Takes bool, integer and
        floating dtypes."""

i0: _i0
"""The modified Bessel function of the first kind and order 0. Takes bool, integer and
floating dtypes."""

class _i0e(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`exp(-abs(x)) * i0(x)`. Takes bool, integer and floating dtypes."""

i0e: _i0e
"""`exp(-abs(x)) * i0(x)`. Takes bool, integer and floating dtypes."""

class _i1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The modified Bessel function of the first kind and order 1. Takes bool, integer and
        floating dtypes."""

i1: _i1
"""The modified Bessel function of the first kind and order 1. Takes bool, integer and
floating dtypes."""

class _i1e(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`exp(-abs(x)) * i1(x)`. Takes bool, integer and floating dtypes."""

i1e: _i1e
"""`exp(-abs(x)) * i1(x)`. Takes bool, integer and floating dtypes."""

class _imag(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The imaginary part, which for a real number is 0. Takes bool, integer, floating and
        complex dtypes."""

imag: _imag
"""The imaginary part, which for a real number is 0. Takes bool, integer, floating and
complex dtypes."""

class _isclose(Kernel):
    def __call__(self, a: Any, b: Any, /, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False, *, out: Any = None) -> Any:
        """Whether `a == b`, or `abs(a - b)` is finite and at most `atol + rtol * abs(b)`. Takes
        bool, integer, floating and complex dtypes."""

isclose: _isclose
"""Whether `a == b`, or `abs(a - b)` is finite and at most `atol + rtol * abs(b)`. Takes
bool, integer, floating and complex dtypes."""

class _isfinite(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether no part is infinite or NaN. Takes bool, integer, floating and complex
        dtypes."""

isfinite: _isfinite
"""Whether no part is infinite or NaN. Takes bool, integer, floating and complex
dtypes."""

class _isinf(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether a number, or either part, is infinite. Takes bool, integer, floating and
        complex dtypes."""

isinf: _isinf
"""Whether a number, or either part, is infinite. Takes bool, integer, floating and
complex dtypes."""

class _isnan(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether a number, or either part of it, is NaN. Takes bool, integer, floating and
        complex dtypes."""

isnan: _isnan
"""Whether a number, or either part of it, is NaN. Takes bool, integer, floating and
complex dtypes."""

class _isneginf(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether a number is `-inf`. Takes bool, integer and floating dtypes."""

isneginf: _isneginf
"""Whether a number is `-inf`. Takes bool, integer and floating dtypes."""

class _isposinf(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether a number is `inf`. Takes bool, integer and floating dtypes."""

isposinf: _isposinf
"""Whether a number is `inf`. Takes bool, integer and floating dtypes."""

class _isreal(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether the imaginary part is 0. Takes bool, integer, floating and complex dtypes."""

isreal: _isreal
"""Whether the imaginary part is 0. Takes bool, integer, floating and complex dtypes."""

class _kl_div(Kernel):
    def __call__(self, x: Any, y: Any, /, *, out: Any = None) -> Any:
        """`rel_entr(x, y) - x + y`, as in SciPy. PyTorch's loss of this name is another
        function. Takes bool, integer and floating dtypes."""

kl_div: _kl_div
"""`rel_entr(x, y) - x + y`, as in SciPy. PyTorch's loss of this name is another
function. Takes bool, integer and floating dtypes."""

class _laguerre_polynomial_l(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Laguerre's polynomial. The degree `n` is truncated. Below 0 it gives 0, and above 2²⁰
        NaN. Takes bool, integer and floating dtypes."""

laguerre_polynomial_l: _laguerre_polynomial_l
"""Laguerre's polynomial. The degree `n` is truncated. Below 0 it gives 0, and above 2²⁰
NaN. Takes bool, integer and floating dtypes."""

class _lambertw(Kernel):
    def __call__(self, x: Any, /, k: Any = 0, *, out: Any = None) -> Any:
        """The real `w` with `w * exp(w) == x`, or NaN: at least -1 for `k=0`, at most -1 for
        `k=-1`. Takes bool, integer and floating dtypes."""

lambertw: _lambertw
"""The real `w` with `w * exp(w) == x`, or NaN: at least -1 for `k=0`, at most -1 for
`k=-1`. Takes bool, integer and floating dtypes."""

class _lcm(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The least common multiple of the sizes; 0 if either is 0. It wraps. Takes integer
        dtypes."""

lcm: _lcm
"""The least common multiple of the sizes; 0 if either is 0. It wraps. Takes integer
dtypes."""

class _ldexp(Kernel):
    def __call__(self, x: Any, n: Any, /, *, out: Any = None) -> Any:
        """`x * 2**n`. An integer `n` rounds once, and keeps the dtype of `x`. Takes bool,
        integer, floating and complex dtypes."""

ldexp: _ldexp
"""`x * 2**n`. An integer `n` rounds once, and keeps the dtype of `x`. Takes bool,
integer, floating and complex dtypes."""

class _le(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a <= b`. Takes bool, integer and floating dtypes."""

le: _le
"""`a <= b`. Takes bool, integer and floating dtypes."""

class _leaky_relu(Kernel):
    def __call__(self, x: Any, /, negative_slope: Any = 0.01, *, out: Any = None) -> Any:
        """`x` above 0, and `negative_slope * x` elsewhere. Takes bool, integer and floating
        dtypes."""

leaky_relu: _leaky_relu
"""`x` above 0, and `negative_slope * x` elsewhere. Takes bool, integer and floating
dtypes."""

class _legendre_polynomial_p(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """Legendre's polynomial. The degree `n` is truncated. Below 0 it gives 0, and above 2²⁰
        NaN. Takes bool, integer and floating dtypes."""

legendre_polynomial_p: _legendre_polynomial_p
"""Legendre's polynomial. The degree `n` is truncated. Below 0 it gives 0, and above 2²⁰
NaN. Takes bool, integer and floating dtypes."""

class _lerp(Kernel):
    def __call__(self, start: Any, end: Any, weight: Any, /, *, out: Any = None) -> Any:
        """`start + weight * (end - start)`, exact at both ends. Takes bool, integer, floating
        and complex dtypes."""

lerp: _lerp
"""`start + weight * (end - start)`, exact at both ends. Takes bool, integer, floating
and complex dtypes."""

class _lgamma(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The logarithm of the absolute value of the gamma function. Takes bool, integer and
        floating dtypes."""

lgamma: _lgamma
"""The logarithm of the absolute value of the gamma function. Takes bool, integer and
floating dtypes."""

class _log(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The natural logarithm. Takes bool, integer, floating and complex dtypes."""

log: _log
"""The natural logarithm. Takes bool, integer, floating and complex dtypes."""

class _log10(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The logarithm to base 10. Takes bool, integer, floating and complex dtypes."""

log10: _log10
"""The logarithm to base 10. Takes bool, integer, floating and complex dtypes."""

class _log1p(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`log(1 + x)`, accurate near 0. Takes bool, integer, floating and complex dtypes."""

log1p: _log1p
"""`log(1 + x)`, accurate near 0. Takes bool, integer, floating and complex dtypes."""

class _log2(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The logarithm to base 2. Takes bool, integer, floating and complex dtypes."""

log2: _log2
"""The logarithm to base 2. Takes bool, integer, floating and complex dtypes."""

class _log_expit(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`log(sigmoid(x))`, accurate in both tails. Takes bool, integer and floating
        dtypes."""

log_expit: _log_expit
"""`log(sigmoid(x))`, accurate in both tails. Takes bool, integer and floating
dtypes."""

class _log_ndtr(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The logarithm of `ndtr`, accurate in both tails. Takes bool, integer and floating
        dtypes."""

log_ndtr: _log_ndtr
"""The logarithm of `ndtr`, accurate in both tails. Takes bool, integer and floating
dtypes."""

class _logaddexp(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`log(exp(a) + exp(b))`. Takes bool, integer and floating dtypes."""

logaddexp: _logaddexp
"""`log(exp(a) + exp(b))`. Takes bool, integer and floating dtypes."""

class _logaddexp2(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`log2(2**a + 2**b)`. Takes bool, integer and floating dtypes."""

logaddexp2: _logaddexp2
"""`log2(2**a + 2**b)`. Takes bool, integer and floating dtypes."""

class _loggamma(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The logarithm of the gamma function: `lgamma`, but NaN below 0. Takes bool, integer
        and floating dtypes."""

loggamma: _loggamma
"""The logarithm of the gamma function: `lgamma`, but NaN below 0. Takes bool, integer
and floating dtypes."""

class _logical_and(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """Logical and of any dtypes: a number is true unless it is zero. Takes bool, integer,
        floating and complex dtypes."""

logical_and: _logical_and
"""Logical and of any dtypes: a number is true unless it is zero. Takes bool, integer,
floating and complex dtypes."""

class _logical_not(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether a number is zero. `out` may have any dtype. Takes bool, integer, floating and
        complex dtypes."""

logical_not: _logical_not
"""Whether a number is zero. `out` may have any dtype. Takes bool, integer, floating and
complex dtypes."""

class _logical_or(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """Logical or of any dtypes: a number is true unless it is zero. Takes bool, integer,
        floating and complex dtypes."""

logical_or: _logical_or
"""Logical or of any dtypes: a number is true unless it is zero. Takes bool, integer,
floating and complex dtypes."""

class _logical_xor(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """Logical xor of any dtypes: a number is true unless it is zero. Takes bool, integer,
        floating and complex dtypes."""

logical_xor: _logical_xor
"""Logical xor of any dtypes: a number is true unless it is zero. Takes bool, integer,
floating and complex dtypes."""

class _logit(Kernel):
    def __call__(self, x: Any, /, eps: Any = None, *, out: Any = None) -> Any:
        """`log(x / (1 - x))`. With `eps`, `x` is first clamped to [`eps`, 1 - `eps`]. Takes
        bool, integer and floating dtypes."""

logit: _logit
"""`log(x / (1 - x))`. With `eps`, `x` is first clamped to [`eps`, 1 - `eps`]. Takes
bool, integer and floating dtypes."""

class _logsigmoid(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`log(sigmoid(x))`. Takes bool, integer and floating dtypes."""

logsigmoid: _logsigmoid
"""`log(sigmoid(x))`. Takes bool, integer and floating dtypes."""

class _lt(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a < b`. Takes bool, integer and floating dtypes."""

lt: _lt
"""`a < b`. Takes bool, integer and floating dtypes."""

class _maximum(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The larger. NaN propagates, and -0 is below +0. Takes bool, integer and floating
        dtypes."""

maximum: _maximum
"""The larger. NaN propagates, and -0 is below +0. Takes bool, integer and floating
dtypes."""

class _minimum(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The smaller. NaN propagates, and -0 is below +0. Takes bool, integer and floating
        dtypes."""

minimum: _minimum
"""The smaller. NaN propagates, and -0 is below +0. Takes bool, integer and floating
dtypes."""

class _mish(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x * tanh(softplus(x))`. Takes bool, integer and floating dtypes."""

mish: _mish
"""`x * tanh(softplus(x))`. Takes bool, integer and floating dtypes."""

class _modified_bessel_i0(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The same as `i0`. Takes bool, integer and floating dtypes."""

modified_bessel_i0: _modified_bessel_i0
"""The same as `i0`. Takes bool, integer and floating dtypes."""

class _modified_bessel_i1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The same as `i1`. Takes bool, integer and floating dtypes."""

modified_bessel_i1: _modified_bessel_i1
"""The same as `i1`. Takes bool, integer and floating dtypes."""

class _modified_bessel_k0(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The modified Bessel function of the second kind and order 0. Takes bool, integer and
        floating dtypes."""

modified_bessel_k0: _modified_bessel_k0
"""The modified Bessel function of the second kind and order 0. Takes bool, integer and
floating dtypes."""

class _modified_bessel_k1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The modified Bessel function of the second kind and order 1. Takes bool, integer and
        floating dtypes."""

modified_bessel_k1: _modified_bessel_k1
"""The modified Bessel function of the second kind and order 1. Takes bool, integer and
floating dtypes."""

class _mul(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a * b`. For bools, logical and. Takes bool, integer, floating and complex dtypes."""

mul: _mul
"""`a * b`. For bools, logical and. Takes bool, integer, floating and complex dtypes."""

class _multigammaln(Kernel):
    def __call__(self, x: Any, /, p: Any, *, out: Any = None) -> Any:
        """The logarithm of the gamma function of `p` dimensions, for `x > (p - 1) / 2`. It is
        NaN unless `p` is a whole number from 1 to 4,096. Takes bool, integer and floating
        dtypes."""

multigammaln: _multigammaln
"""The logarithm of the gamma function of `p` dimensions, for `x > (p - 1) / 2`. It is
NaN unless `p` is a whole number from 1 to 4,096. Takes bool, integer and floating
dtypes."""

class _nan_to_num(Kernel):
    def __call__(self, x: Any, /, nan: Any = 0.0, posinf: Any = None, neginf: Any = None, *, out: Any = None) -> Any:
        """Replaces NaN and the infinities, those by default with the dtype's extremes. Takes
        bool, integer, floating and complex dtypes."""

nan_to_num: _nan_to_num
"""Replaces NaN and the infinities, those by default with the dtype's extremes. Takes
bool, integer, floating and complex dtypes."""

class _ndtr(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The standard normal distribution function. Takes bool, integer and floating
        dtypes."""

ndtr: _ndtr
"""The standard normal distribution function. Takes bool, integer and floating
dtypes."""

class _ndtri(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The inverse of `ndtr`. Takes bool, integer and floating dtypes."""

ndtri: _ndtri
"""The inverse of `ndtr`. Takes bool, integer and floating dtypes."""

class _ne(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a != b`. Takes bool, integer, floating and complex dtypes."""

ne: _ne
"""`a != b`. Takes bool, integer, floating and complex dtypes."""

class _neg(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`-x`. Takes integer, floating and complex dtypes."""

neg: _neg
"""`-x`. Takes integer, floating and complex dtypes."""

class _nextafter(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """The neighbour of `a` in its dtype, on the side of `b`. Takes bool, integer and
        floating dtypes."""

nextafter: _nextafter
"""The neighbour of `a` in its dtype, on the side of `b`. Takes bool, integer and
floating dtypes."""

class _polygamma(Kernel):
    def __call__(self, n: int, x: Any, /, *, out: Any = None) -> Any:
        """The `n`th derivative of `digamma`, for `n` from 0 to 20. Takes bool, integer and
        floating dtypes."""

polygamma: _polygamma
"""The `n`th derivative of `digamma`, for `n` from 0 to 20. Takes bool, integer and
floating dtypes."""

class _positive(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`+x`. Takes integer, floating and complex dtypes."""

positive: _positive
"""`+x`. Takes integer, floating and complex dtypes."""

class _pow(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a` to the power `b`. For integers a negative power truncates. Takes integer,
        floating and complex dtypes."""

pow: _pow
"""`a` to the power `b`. For integers a negative power truncates. Takes integer,
floating and complex dtypes."""

class _prelu(Kernel):
    def __call__(self, x: Any, weight: Any, /, *, out: Any = None) -> Any:
        """`leaky_relu(x, weight)`. The weight broadcasts like any operand, so for the channels
        of an NCHW image its shape is `(C, 1, 1)`. Takes bool, integer and floating dtypes."""

prelu: _prelu
"""`leaky_relu(x, weight)`. The weight broadcasts like any operand, so for the channels
of an NCHW image its shape is `(C, 1, 1)`. Takes bool, integer and floating dtypes."""

class _real(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The real part. Takes bool, integer, floating and complex dtypes."""

real: _real
"""The real part. Takes bool, integer, floating and complex dtypes."""

class _reciprocal(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`1 / x`. Takes bool, integer, floating and complex dtypes."""

reciprocal: _reciprocal
"""`1 / x`. Takes bool, integer, floating and complex dtypes."""

class _rel_entr(Kernel):
    def __call__(self, x: Any, y: Any, /, *, out: Any = None) -> Any:
        """`x * log(x / y)`. It is 0 where `x` is 0, and infinite where either is negative.
        Takes bool, integer and floating dtypes."""

rel_entr: _rel_entr
"""`x * log(x / y)`. It is 0 where `x` is 0, and infinite where either is negative.
Takes bool, integer and floating dtypes."""

class _relu(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x` above 0, and 0 elsewhere. Unlike a clamp, it passes no gradient at 0. Takes bool,
        integer and floating dtypes."""

relu: _relu
"""`x` above 0, and 0 elsewhere. Unlike a clamp, it passes no gradient at 0. Takes bool,
integer and floating dtypes."""

class _relu6(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`hardtanh(x, 0, 6)`. Takes integer and floating dtypes."""

relu6: _relu6
"""`hardtanh(x, 0, 6)`. Takes integer and floating dtypes."""

class _remainder(Kernel):
    def __call__(self, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """Python's `a % b`, with the sign of `b`. Takes integer and floating dtypes."""

remainder: _remainder
"""Python's `a % b`, with the sign of `b`. Takes integer and floating dtypes."""

class _round(Kernel):
    def __call__(self, x: Any, /, *, decimals: Any = 0, out: Any = None) -> Any:
        """The nearest whole number, or multiple of `10**-decimals`; a tie goes to the even one.
        Takes bool, integer and floating dtypes."""

round: _round
"""The nearest whole number, or multiple of `10**-decimals`; a tie goes to the even one.
Takes bool, integer and floating dtypes."""

class _rsqrt(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`1 / sqrt(x)`. Takes bool, integer, floating and complex dtypes."""

rsqrt: _rsqrt
"""`1 / sqrt(x)`. Takes bool, integer, floating and complex dtypes."""

class _rsub(Kernel):
    def __call__(self, a: Any, b: Any, /, *, alpha: Any = 1, out: Any = None) -> Any:
        """`b - alpha * a`. Takes integer, floating and complex dtypes."""

rsub: _rsub
"""`b - alpha * a`. Takes integer, floating and complex dtypes."""

class _scaled_modified_bessel_k0(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`exp(x) * modified_bessel_k0(x)`. Takes bool, integer and floating dtypes."""

scaled_modified_bessel_k0: _scaled_modified_bessel_k0
"""`exp(x) * modified_bessel_k0(x)`. Takes bool, integer and floating dtypes."""

class _scaled_modified_bessel_k1(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`exp(x) * modified_bessel_k1(x)`. Takes bool, integer and floating dtypes."""

scaled_modified_bessel_k1: _scaled_modified_bessel_k1
"""`exp(x) * modified_bessel_k1(x)`. Takes bool, integer and floating dtypes."""

class _selu(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`1.0507… * elu(x, 1.6732…)`. Takes bool, integer and floating dtypes."""

selu: _selu
"""`1.0507… * elu(x, 1.6732…)`. Takes bool, integer and floating dtypes."""

class _sgn(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`sign`, or for a complex number `x / abs(x)`, which is 0 at 0. Takes bool, integer,
        floating and complex dtypes."""

sgn: _sgn
"""`sign`, or for a complex number `x / abs(x)`, which is 0 at 0. Takes bool, integer,
floating and complex dtypes."""

class _shifted_chebyshev_polynomial_t(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """`chebyshev_polynomial_t(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
        0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

shifted_chebyshev_polynomial_t: _shifted_chebyshev_polynomial_t
"""`chebyshev_polynomial_t(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _shifted_chebyshev_polynomial_u(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """`chebyshev_polynomial_u(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
        0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

shifted_chebyshev_polynomial_u: _shifted_chebyshev_polynomial_u
"""`chebyshev_polynomial_u(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _shifted_chebyshev_polynomial_v(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """`chebyshev_polynomial_v(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
        0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

shifted_chebyshev_polynomial_v: _shifted_chebyshev_polynomial_v
"""`chebyshev_polynomial_v(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _shifted_chebyshev_polynomial_w(Kernel):
    def __call__(self, x: Any, /, n: Any, *, out: Any = None) -> Any:
        """`chebyshev_polynomial_w(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
        0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

shifted_chebyshev_polynomial_w: _shifted_chebyshev_polynomial_w
"""`chebyshev_polynomial_w(2 * x - 1, n)`. The degree `n` is truncated. Below 0 it gives
0, and above 2²⁰ NaN. Takes bool, integer and floating dtypes."""

class _sigmoid(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`1 / (1 + exp(-x))`. Takes bool, integer, floating and complex dtypes."""

sigmoid: _sigmoid
"""`1 / (1 + exp(-x))`. Takes bool, integer, floating and complex dtypes."""

class _sign(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """-1, 0 or 1; 0 for NaN. A bool is its own sign. Takes bool, integer and floating
        dtypes."""

sign: _sign
"""-1, 0 or 1; 0 for NaN. A bool is its own sign. Takes bool, integer and floating
dtypes."""

class _signbit(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """Whether the sign is negative, as it is for -0. Takes bool, integer and floating
        dtypes."""

signbit: _signbit
"""Whether the sign is negative, as it is for -0. Takes bool, integer and floating
dtypes."""

class _silu(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x * sigmoid(x)`. Takes bool, integer and floating dtypes."""

silu: _silu
"""`x * sigmoid(x)`. Takes bool, integer and floating dtypes."""

class _sin(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The sine. Takes bool, integer, floating and complex dtypes."""

sin: _sin
"""The sine. Takes bool, integer, floating and complex dtypes."""

class _sinc(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`sin(pi * x) / (pi * x)`, which is 1 at 0, and 0 at the other integers. Takes bool,
        integer and floating dtypes."""

sinc: _sinc
"""`sin(pi * x) / (pi * x)`, which is 1 at 0, and 0 at the other integers. Takes bool,
integer and floating dtypes."""

class _sinh(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The hyperbolic sine. Takes bool, integer, floating and complex dtypes."""

sinh: _sinh
"""The hyperbolic sine. Takes bool, integer, floating and complex dtypes."""

class _softplus(Kernel):
    def __call__(self, x: Any, /, beta: Any = 1.0, threshold: Any = None, *, out: Any = None) -> Any:
        """`log(1 + exp(beta * x)) / beta`, and `x` where `beta * x` is above a `threshold`. The
        bound is for the defaults. Takes bool, integer and floating dtypes."""

softplus: _softplus
"""`log(1 + exp(beta * x)) / beta`, and `x` where `beta * x` is above a `threshold`. The
bound is for the defaults. Takes bool, integer and floating dtypes."""

class _softshrink(Kernel):
    def __call__(self, x: Any, /, lambd: Any = 0.5, *, out: Any = None) -> Any:
        """`x` moved toward 0 by `lambd`, and no further than 0. Takes bool, integer and
        floating dtypes."""

softshrink: _softshrink
"""`x` moved toward 0 by `lambd`, and no further than 0. Takes bool, integer and
floating dtypes."""

class _softsign(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x / (1 + abs(x))`. Takes bool, integer and floating dtypes."""

softsign: _softsign
"""`x / (1 + abs(x))`. Takes bool, integer and floating dtypes."""

class _spherical_bessel_j0(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`sin(x) / x`, and 1 at 0. Takes bool, integer and floating dtypes."""

spherical_bessel_j0: _spherical_bessel_j0
"""`sin(x) / x`, and 1 at 0. Takes bool, integer and floating dtypes."""

class _sqrt(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The square root. Takes bool, integer, floating and complex dtypes."""

sqrt: _sqrt
"""The square root. Takes bool, integer, floating and complex dtypes."""

class _square(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x * x`. Takes bool, integer, floating and complex dtypes."""

square: _square
"""`x * x`. Takes bool, integer, floating and complex dtypes."""

class _stdtr(Kernel):
    def __call__(self, df: Any, t: Any, /, *, out: Any = None) -> Any:
        """The distribution function of Student's t, with `df` degrees of freedom. Takes bool,
        integer and floating dtypes."""

stdtr: _stdtr
"""The distribution function of Student's t, with `df` degrees of freedom. Takes bool,
integer and floating dtypes."""

class _sub(Kernel):
    def __call__(self, a: Any, b: Any, /, *, alpha: Any = 1, out: Any = None) -> Any:
        """`a - alpha * b`. Takes integer, floating and complex dtypes."""

sub: _sub
"""`a - alpha * b`. Takes integer, floating and complex dtypes."""

class _tan(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The tangent. Takes bool, integer, floating and complex dtypes."""

tan: _tan
"""The tangent. Takes bool, integer, floating and complex dtypes."""

class _tanh(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The hyperbolic tangent. Takes bool, integer, floating and complex dtypes."""

tanh: _tanh
"""The hyperbolic tangent. Takes bool, integer, floating and complex dtypes."""

class _tanhshrink(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """`x - tanh(x)`, accurate near 0. Takes bool, integer and floating dtypes."""

tanhshrink: _tanhshrink
"""`x - tanh(x)`, accurate near 0. Takes bool, integer and floating dtypes."""

class _threshold(Kernel):
    def __call__(self, x: Any, /, threshold: Any, value: Any, *, out: Any = None) -> Any:
        """`x` above `threshold`, and `value` elsewhere. Takes integer and floating dtypes."""

threshold: _threshold
"""`x` above `threshold`, and `value` elsewhere. Takes integer and floating dtypes."""

class _trigamma(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The derivative of `digamma`. Takes bool, integer and floating dtypes."""

trigamma: _trigamma
"""The derivative of `digamma`. Takes bool, integer and floating dtypes."""

class _trunc(Kernel):
    def __call__(self, x: Any, /, *, out: Any = None) -> Any:
        """The next whole number toward zero. Integers pass through. Takes bool, integer and
        floating dtypes."""

trunc: _trunc
"""The next whole number toward zero. Integers pass through. Takes bool, integer and
floating dtypes."""

class _where(Kernel):
    def __call__(self, condition: Any, a: Any, b: Any, /, *, out: Any = None) -> Any:
        """`a` where the condition is true, and `b` elsewhere. Takes bool, integer, floating and
        complex dtypes."""

where: _where
"""`a` where the condition is true, and `b` elsewhere. Takes bool, integer, floating and
complex dtypes."""

class _xlog1py(Kernel):
    def __call__(self, x: Any, y: Any, /, *, out: Any = None) -> Any:
        """`x * log1p(y)`, which is 0 where `x` is 0 unless `y` is NaN. Takes bool, integer and
        floating dtypes."""

xlog1py: _xlog1py
"""`x * log1p(y)`, which is 0 where `x` is 0 unless `y` is NaN. Takes bool, integer and
floating dtypes."""

class _xlogy(Kernel):
    def __call__(self, x: Any, y: Any, /, *, out: Any = None) -> Any:
        """`x * log(y)`, which is 0 where `x` is 0 unless `y` is NaN. Takes bool, integer and
        floating dtypes."""

xlogy: _xlogy
"""`x * log(y)`, which is 0 where `x` is 0 unless `y` is NaN. Takes bool, integer and
floating dtypes."""

class _zeta(Kernel):
    def __call__(self, s: Any, q: Any, /, *, out: Any = None) -> Any:
        """Hurwitz's function, the sum of `(q + k) ** -s` over `k >= 0`, for `s > 1`. A negative
        `q` needs a whole `s`. Takes bool, integer and floating dtypes."""

zeta: _zeta
"""Hurwitz's function, the sum of `(q + k) ** -s` over `k >= 0`, for `s > 1`. A negative
`q` needs a whole `s`. Takes bool, integer and floating dtypes."""
