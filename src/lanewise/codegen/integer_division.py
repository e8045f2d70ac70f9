"""The primitives `quotient` and `modulo`, by the fastest exact method for each case."""

from __future__ import annotations

from lanewise.codegen import float_division
from lanewise.codegen.builder import F32, I32, Function, Val, constant, integer
from lanewise.codegen.casts import register_type
from lanewise.codegen.masks import Masks
from lanewise.ir.dtypes import FLOAT32, FLOAT64, INT32, UINT32, DType
from lanewise.ir.evaluate import to_bits
from lanewise.ir.node import Node
from lanewise.tuples import NamedTuple

# A float that is added to one of these is rounded to a whole number, which the sum's low bits hold.
_ROUNDER32, _ROUNDER64 = 1.5 * 2.0**23, 1.5 * 2.0**52
# Integers of up to this many bits, and their quotients, can be converted by that addition.
_SMALL_BITS = {FLOAT32: 21, FLOAT64: 50}


class Division(NamedTuple):
    """The one that is not used costs nothing."""

    quotient: Val
    modulo: Val


def divide(f: Function, node: Node, a: Val, b: Val) -> Val:
    """The value of a `quotient` or `modulo` node."""
    signed, divisor, which = node.dtype.kind == "i", node.args[1], Division._fields.index(node.op)
    if divisor.op == "const" and divisor.attr > 0:
        return _by_constant(f, a, divisor.attr, signed)[which]
    b, bits = f.overloaded("umax", b, constant(b.type, 1)), a.type.bits
    if f.target.is_gpu and (bits < 32 or node.dtype is INT32):
        wide = by_estimate(f, *(f.resize(x, 32, signed=signed) for x in (a, b)))
        return f.resize(wide[which], bits)
    if f.target.is_gpu or a.type.lanes == 1:
        return _by_instruction(f, a, b, signed)[which]
    if bits < 32 or node.dtype is UINT32:
        return _in_floats(f, a, b, signed, FLOAT32 if bits < 32 else FLOAT64)[which]
    # Most integers are small enough for a float of their own size.
    dtype = FLOAT32 if bits == 32 else FLOAT64
    shifted = [f.binary("add", x, 1 << _SMALL_BITS[dtype] if signed else 0) for x in (a, b)]
    excess = f.binary("lshr", f.binary("or", *shifted), _SMALL_BITS[dtype] + 1)
    masks, small, large, after = Masks(f), f.label(), f.label(), f.label()
    f.branch(masks.any(masks.hold(f.compare("ne", excess, 0), bits)), large, small)
    f.begin(small)
    quick = _in_floats(f, a, b, signed, dtype)[which]
    f.jump(after)
    f.begin(large)
    general = (by_estimate(f, a, b) if bits == 32 else _by_instruction(f, a, b, signed))[which]
    f.jump(after)
    f.begin(after)
    return f.phi(a.type, (quick, small), (general, large)).value


def multiply_high(f: Function, a: Val, b: Val) -> Val:
    """The upper half of an unsigned product."""
    bits = a.type.bits
    if bits < 64 or a.type.lanes == 1 or f.target.is_gpu:
        product = f.binary("mul", f.resize(a, 2 * bits), f.resize(b, 2 * bits))
        return f.resize(f.binary("lshr", product, bits), bits)

    # Vector units multiply only 32-bit halves.
    def halves(x: Val) -> tuple[Val, Val]:
        return f.binary("lshr", x, 32), f.binary("and", x, 0xFFFF_FFFF)

    (a1, a0), (b1, b0) = halves(a), halves(b)
    carry, _ = halves(f.binary("mul", a0, b0))
    high, low = halves(f.binary("add", f.binary("mul", a1, b0), carry))
    carry, _ = halves(f.binary("add", f.binary("mul", a0, b1), low))
    return f.binary("add", f.binary("add", f.binary("mul", a1, b1), high), carry)


def _by_constant(f: Function, a: Val, divisor: int, signed: bool) -> Division:
    """A shift, or a multiplication (Granlund and Montgomery, 1994), for a positive divisor."""
    bits, length = a.type.bits, (divisor - 1).bit_length()
    if divisor == 1 << length:
        shifted = f.binary("ashr" if signed else "lshr", a, length)
        return Division(shifted, f.binary("and", a, divisor - 1))
    # A negative number's quotient is the complement of its complement's.
    sign = f.binary("ashr", a, bits - 1) if signed else constant(a.type, 0)
    size = f.binary("xor", a, sign)
    multiplier = (1 << bits + length - 1) // divisor + 1
    if multiplier * divisor - (1 << bits + length - 1) <= 1 << length - 1 + signed:
        high = multiply_high(f, size, constant(a.type, multiplier))
    else:
        # The multiplier needs one bit more than the dtype has, so the dividend is added apart.
        high = multiply_high(f, size, constant(a.type, (1 << bits + length) // divisor + 1))
        high = f.binary("add", high, f.binary("lshr", f.binary("sub", size, high), 1))
    quotient = f.binary("xor", f.binary("lshr", high, length - 1), sign)
    return Division(quotient, f.binary("sub", a, f.binary("mul", quotient, divisor)))


def _floored(f: Function, quotient: Val, rest: Val, b: Val) -> Division:
    """From a remainder that is smaller than b but may have either sign."""
    is_opposed = f.compare("slt", f.binary("xor", rest, b), 0)
    is_over = f.binary("and", is_opposed, f.compare("ne", rest, 0))
    return Division(
        f.select(is_over, f.binary("sub", quotient, 1), quotient),
        f.select(is_over, f.binary("add", rest, b), rest),
    )


def _by_instruction(f: Function, a: Val, b: Val, signed: bool) -> Division:
    if not signed:
        return Division(f.binary("udiv", a, b), f.binary("urem", a, b))
    # The least integer over -1 would trap.
    negates = f.compare("eq", b, -1)
    a = f.select(negates, f.negated(a), a)
    b = f.select(negates, constant(b.type, 1), b)
    return _floored(f, f.binary("sdiv", a, b), f.binary("srem", a, b), b)


def _in_floats(f: Function, a: Val, b: Val, signed: bool, dtype: DType) -> Division:
    """Vector units divide only floats. With spare digits, the quotient's floor is exact."""
    bits, lanes = a.type.bits, a.type.lanes
    type, rounder = register_type(dtype, lanes), _ROUNDER32 if dtype is FLOAT32 else _ROUNDER64
    offset = to_bits(rounder, dtype)

    def to_float(x: Val) -> Val:
        if bits < 64:
            return f.convert("sitofp" if signed else "uitofp", x, type)
        return f.binary("fsub", f.bitcast(f.binary("add", x, offset), type), rounder)

    def to_integer(x: Val) -> Val:
        low = f.bitcast(f.binary("fadd", x, rounder), integer(type.bits, lanes))
        return f.binary("sub", f.resize(low, bits), offset)

    top, bottom = to_float(a), to_float(b)
    whole = f.overloaded("floor", f.binary("fdiv", top, bottom))
    rest = f.overloaded("fma", f.negated(whole), bottom, top)
    return Division(to_integer(whole), to_integer(rest))


def by_estimate(f: Function, a: Val, b: Val) -> Division:
    """Divides int32 in two steps, with a reciprocal that needs only 21 good bits.

    The first takes off the nearest multiple of 1024·b. Its reciprocal is a little too small, so
    that what is left is no larger than a. The second takes off the nearest multiple of b, of which
    there are now fewer than 2^13.
    """
    floats, integers = F32.by(a.type.lanes), I32.by(a.type.lanes)
    reciprocal = f.negated(float_division.estimate(f, "rcp", f.convert("sitofp", b, floats)))

    def nearest(x: Val, factor: Val) -> Val:
        top, rounder = f.convert("sitofp", x, floats), constant(floats, _ROUNDER32)
        return f.bitcast(f.overloaded("fma", top, factor, rounder), integers)

    # Both parts of the quotient are negated. The shift also drops the rounder's own bits.
    coarse = f.binary("shl", nearest(a, f.binary("fmul", reciprocal, 2.0**-10 - 2.0**-30)), 10)
    rest = f.binary("add", f.binary("mul", coarse, b), a)
    fine = f.binary("sub", nearest(rest, reciprocal), to_bits(_ROUNDER32, FLOAT32))
    rest = f.binary("add", f.binary("mul", fine, b), rest)
    return _floored(f, f.negated(f.binary("add", coarse, fine)), rest, b)
