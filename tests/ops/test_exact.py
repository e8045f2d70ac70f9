"""Each op that needs no approximation, on each dtype.

Integers are checked against Python's own, floats against NumPy's IEEE operations or fractions, and
complex numbers against Python's on values for which every step is exact.
"""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest

import lanewise as lw
from lanewise.ops.catalogue import OPS, load
from tests.support.libraries import DTYPE_NAMES, assert_same_bits, numpy_dtype
from tools.fuzz.reference import round_to_bfloat16

INTEGERS = [name for name in DTYPE_NAMES if "int" in name]
FLOATS = [name for name in DTYPE_NAMES if "float" in name]
COMPLEXES = [name for name in DTYPE_NAMES if "complex" in name]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def samples(name):
    dtype = numpy_dtype(name)
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
        values = [0, 1, 2, 3, 7, 23, bits - 1, bits, high, high - 1, high // 3, low, low + 1]
        return np.array(values + ([-1, -2, -7, -23] if low else [high // 2 + 1]), dtype)
    if name in COMPLEXES:
        return np.array([0, 1, -2j, 4 + 4j, -0.5 + 0.5j, 2 - 2j], dtype)
    sizes = [0, 0.3, 0.5, 1, 1.5, 2.5, 3, 608, 6e4, 1e-7, 1e-40, 3e38, 1e-310, 1e305, 2**23 + 1]
    return np.array([*sizes, *(-float(x) for x in sizes), np.inf, -np.inf, np.nan]).astype(dtype)


def grid(name, count):
    values = samples(name)
    values = values[:: 2 if count == 3 and len(values) > 8 else 1]
    return [
        np.array(column) for column in zip(*itertools.product(values, repeat=count), strict=True)
    ]


def run(library, name, operands, **options):
    if not all(library.supports(x.dtype.name) for x in operands):
        pytest.skip(f"{library} lacks the dtype")
    return library.numpy(getattr(lw, name)(*map(library.array, operands), **options))


def wrap(values, dtype):
    if all(isinstance(x, bool) for x in values):
        return np.array(values)
    return np.array([int(x) % 2**64 for x in values], np.uint64).astype(dtype)


def truncated(a, b):
    return math.trunc(Fraction(a, b)) if b else 0


def integer_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


LOGIC = {
    "eq": operator.eq,
    "ne": operator.ne,
    "logical_and": lambda a, b: bool(a and b),
    "logical_or": lambda a, b: bool(a or b),
    "logical_xor": lambda a, b: bool(a) != bool(b),
    "logical_not": lambda x: not x,
    "where": lambda c, a, b: a if c else b,
    "real": lambda x: x if isinstance(x, bool) else x.real,
    "conj": lambda x: x if isinstance(x, bool) else x.conjugate(),
}
ORDER = {
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
    **{f"bitwise_{name}": getattr(operator, f"__{name}__") for name in ("and", "or", "xor")},
    **dict.fromkeys(("ceil", "floor", "trunc", "round"), lambda x: x),
    "maximum": lambda a, b: max(a, b),
    "minimum": lambda a, b: min(a, b),
    "clamp": lambda x, low, high: min(max(x, low), high),
    "clamp_min": lambda x, low: max(x, low),
    "clamp_max": lambda x, high: min(x, high),
    "signbit": lambda x: x < 0,
}
FINITE = {"isnan": lambda x: False, "isinf": lambda x: False, "isfinite": lambda x: True}
RING = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    "square": lambda x: x * x,
    "fma": lambda a, b, c: a * b + c,
    "addcmul": lambda a, b, c: a + b * c,
    "imag": lambda x: x.imag,
}
ON_INTEGERS = {
    **LOGIC,
    **ORDER,
    **FINITE,
    **RING,
    "floor_divide": lambda a, b: a // b if b else 0,
    "remainder": lambda a, b: a % b if b else 0,
    "fmod": lambda a, b: a - truncated(a, b) * b if b else 0,
    "pow": integer_power,
    "abs": lambda x: abs(x),
    "sign": lambda x: (x > 0) - (x < 0),
    "bitwise_not": lambda x: ~x,
    "bitwise_left_shift": lambda a, b: a << b if 0 <= b < 64 else 0,
    "bitwise_right_shift": lambda a, b: a >> b if 0 <= b < 64 else -(a < 0),
}
ON_BOOLS = {
    **LOGIC,
    **ORDER,
    **FINITE,
    "add": lambda a, b: a or b,
    "mul": lambda a, b: a and b,
    "addcmul": lambda a, b, c: a or (b and c),
    "abs": lambda x: x,
    "sign": lambda x: x,
    "bitwise_not": lambda x: not x,
}


def count_of(name):
    parameters = getattr(lw, name).__signature__.parameters.values()
    return sum(x.kind is not x.KEYWORD_ONLY for x in parameters)


def rows(operands):
    return zip(*(x.tolist() for x in operands), strict=True)


@pytest.mark.parametrize("name", ON_INTEGERS)
def test_integers(library, name):
    for dtype in INTEGERS:
        operands = grid(dtype, count_of(name))
        expected = wrap([ON_INTEGERS[name](*row) for row in rows(operands)], dtype)
        assert_same_bits(run(library, name, operands), expected)


@pytest.mark.parametrize("name", ON_BOOLS)
def test_bools(library, name):
    operands = grid("bool", count_of(name))
    expected = np.array([ON_BOOLS[name](*row) for row in rows(operands)])
    assert_same_bits(run(library, name, operands), expected)


@pytest.mark.parametrize("name", [*LOGIC, *FINITE, *RING])
def test_complex_numbers(library, name):
    for dtype in COMPLEXES:
        operands = grid(dtype, count_of(name))
        expected = [(LOGIC | FINITE | RING)[name](*row) for row in rows(operands)]
        assert run(library, name, operands).tolist() == expected


def ordered(a, b, larger):
    first = (a > b) | ((a == b) & np.signbit(b)) if larger else (a < b) | ((a == b) & np.signbit(a))
    return np.where(np.isnan(b), b, np.where(first | np.isnan(a), a, b))


def fused(*operands):
    def one(a, b, c):
        if not all(map(math.isfinite, (a, b, c))) or not a or not b:
            return c if math.isfinite(a) and math.isfinite(b) and math.isinf(c) else a * b + c
        exact = Fraction(a) * Fraction(b) + Fraction(c)
        if abs(exact) >= 2**1024:
            return math.inf if exact > 0 else -math.inf
        nearest = float(exact)
        if operands[0].dtype == np.float32 and nearest != exact:
            # Moved off any float32 tie, toward the exact value.
            odd = math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
            return odd if np.float64(odd).view(np.uint64) & 1 else nearest
        return nearest

    return np.array([one(*row) for row in rows(operands)]).astype(operands[0].dtype)


SAME_AS_NUMPY = (
    "add floor_divide fmod remainder abs sqrt reciprocal square copysign ceil floor trunc round "
    "isnan isinf isfinite signbit real imag conj logical_and logical_or logical_xor logical_not"
)
ON_FLOATS = {
    **{name: getattr(np, name) for name in SAME_AS_NUMPY.split()},
    **{name: getattr(operator, name) for name in "sub mul neg eq ne lt le gt ge".split()},
    "div": operator.truediv,
    "fma": fused,
    "addcmul": lambda a, b, c: a + b * c,
    "addcdiv": lambda a, b, c: a + b / c,
    "maximum": lambda a, b: ordered(a, b, True),
    "minimum": lambda a, b: ordered(a, b, False),
    "clamp": lambda x, low, high: ordered(ordered(x, low, True), high, False),
    "clamp_min": lambda x, low: ordered(x, low, True),
    "clamp_max": lambda x, high: ordered(x, high, False),
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0),
    "where": lambda c, a, b: np.where(c != 0, a, b),
}


def expected_floats(function, operands):
    dtype = operands[0].dtype
    expected = function(*(x.astype(np.float32) if x.itemsize == 2 else x for x in operands))
    return expected if expected.dtype == bool else expected.astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ON_FLOATS)
def test_floats(library, name, dtype):
    operands = grid(dtype, count_of(name))
    assert_same_bits(run(library, name, operands), expected_floats(ON_FLOATS[name], operands))


def test_no_exact_op_is_left_out():
    checked = {*ON_INTEGERS, *ON_FLOATS, "complex", "cast", "detach"}
    # Each of these families has a file of tests to itself.
    for family in ("rectifiers", "representation", "general", "counting", "bits"):
        checked |= {op.name for op in load(family).RECORDS}
    assert {name for name, op in OPS.items() if op.bound is None} <= checked


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
def test_remainders_of_any_bit_patterns_and_of_near_multiples(library, name, dtype):
    rng = np.random.default_rng(0)
    a, b = (np.frombuffer(rng.bytes(40_000), dtype) for _ in range(2))
    multiples = b * np.round(2 ** rng.uniform(0, 60, len(b))).astype(dtype)
    for operands in ([a, b], [multiples, b], [np.nextafter(multiples, 0), -b]):
        assert_same_bits(run(library, name, operands), ON_FLOATS[name](*operands))


@pytest.mark.parametrize("bound", [0.0, -0.0, 1.0, math.inf, math.nan])
def test_an_extreme_against_a_literal_orders_zeros_and_passes_nan(library, bound):
    x = samples("float32")
    kernel = lw.kernel(lambda x: (max(x, bound), max(bound, x), min(x, bound), min(bound, x)))
    for result, larger in zip(kernel(library.array(x)), (True, True, False, False), strict=True):
        assert_same_bits(library.numpy(result), ordered(x, np.full_like(x, bound), larger))


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
def test_the_rounding_modes_of_div(library, dtype):
    operands = grid(dtype, 2)
    if dtype in INTEGERS:
        toward_zero = wrap([truncated(*row) for row in rows(operands)], dtype)
    else:
        toward_zero = expected_floats(lambda a, b: np.trunc(a / b), operands)
    assert_same_bits(run(library, "div", operands, rounding_mode="trunc"), toward_zero)
    floored = run(library, "floor_divide", operands)
    assert_same_bits(run(library, "div", operands, rounding_mode="floor"), floored)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", ["floor_divide", "fmod"])
def test_integer_division_by_a_python_number(library, name, dtype):
    noise = np.frombuffer(np.random.default_rng(1).bytes(512), dtype)
    a = np.concatenate([samples(dtype), noise])
    for b in [*samples(dtype).tolist(), *noise[:12].tolist(), *(noise[:12] >> 5).tolist()]:
        expected = wrap([ON_INTEGERS[name](x, b) for x in a.tolist()], dtype)
        assert_same_bits(library.numpy(getattr(lw, name)(library.array(a), b)), expected)


def converted(x, name):
    if name == "bool":
        return bool(x)
    if name in COMPLEXES:
        return x
    x = x.real
    if name in INTEGERS and isinstance(x, float):
        limits = np.iinfo(name)
        return 0 if x != x else int(min(max(x, limits.min), limits.max))
    return round_to_bfloat16(float(x)) if name == "bfloat16" else x


@pytest.mark.parametrize("source", DTYPE_NAMES)
def test_cast_between_all_dtypes(library, source):
    if not library.supports(source):
        pytest.skip(f"{library} lacks the dtype")
    targets = tuple(filter(library.supports, DTYPE_NAMES))
    x = samples(source)
    if source == "float64":
        # Just past a tie of each half type: rounding to float32 first would make it the tie.
        x = np.concatenate([x, [1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, 2.0**63, 2.0**64, 255.9]])
    kernel = lw.kernel(lambda x: [lw.cast(x, target) for target in targets])
    for target, result in zip(targets, kernel(library.array(x)), strict=True):
        values = [
            converted(value, target)
            for value in x.astype(float if source in FLOATS else x.dtype).tolist()
        ]
        expected = wrap(values, target) if target in INTEGERS else np.array(values)
        assert_same_bits(library.numpy(result), expected.astype(numpy_dtype(target)))


def test_complex_keeps_each_part_as_it_is(library):
    a, b = grid("float32", 2)
    made = run(library, "complex", [a, b])
    assert_same_bits(made.real, a)
    assert_same_bits(made.imag, b)
