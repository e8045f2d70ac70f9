"""The GPU's float32 division and root are correctly rounded, whatever a lane's neighbours hold."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.codegen import float_division
from lanewise.codegen.builder import F32, constant
from lanewise.ir.dtypes import FLOAT32
from lanewise.ir.lowering import element
from lanewise.ir.node import node
from tests.support.emitted import run_emitted
from tests.support.libraries import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SPECIAL = np.float32([0, -0.0, 1, -3, np.inf, -np.inf, np.nan, 1e-45, 1e-38, 1e38, 3.4e38])
CONSTANTS = (30.0, -7.0, 0.1, 1.9999999, 3e-39, 1e-35, 3e38, 1.0)


def operands(run):
    """Every pair of exponents, in runs of one size, then special values among ordinary ones."""
    rng = np.random.default_rng(0)
    exponents = np.meshgrid(*[np.arange(255, dtype=np.uint32) << 23] * 2)
    for exponent, special in zip(exponents, np.meshgrid(SPECIAL, SPECIAL), strict=True):
        bits = np.repeat(exponent.ravel(), run)
        bits |= rng.integers(0, 2**32, bits.size, np.uint32) & 0x807F_FFFF
        scattered = np.full((special.size, 17), 1.5, np.float32)
        scattered[:, 0] = special.ravel()
        yield np.concatenate([bits.view(np.float32), scattered.ravel()])


@pytest.fixture
def modelled_estimate(monkeypatch):
    def flushed(f, x):
        is_tiny = f.compare("olt", f.overloaded("fabs", x), 2.0**-126)
        return f.select(is_tiny, f.overloaded("copysign", constant(x.type, 0), x), x)

    def estimate(f, name, x):
        x = flushed(f, x) if name == "rcp" else f.overloaded("sqrt", flushed(f, x))
        return flushed(f, f.binary("fdiv", constant(x.type, 1), x))

    monkeypatch.setattr(float_division, "estimate", estimate)


def test_the_range_test_catches_each_quotient_that_the_steps_lose(modelled_estimate):
    a, b = operands(2)
    division = node("div", FLOAT32, (element(0, FLOAT32), element(1, FLOAT32)))
    emit = lambda f, *values: [float_division.shared_division(f, division, *values)]  # noqa: E731
    assert_same_bits(run_emitted(emit, F32, a, b)[0], a / b)


def test_the_range_test_catches_each_root_that_the_steps_lose(modelled_estimate):
    a = next(operands(2))
    (found,) = run_emitted(lambda f, x: [float_division.shared_root(f, x)], F32, a)
    assert_same_bits(found, np.sqrt(a))


def test_whole_kernels(library):
    a, b = operands(16 if library.on_gpu else 1)
    x, y = library.array(a), library.array(b)
    assert_same_bits(library.numpy(lw.div(x, y)), a / b)
    assert_same_bits(library.numpy(lw.sqrt(library.array(abs(a)))), np.sqrt(abs(a)))
    assert_same_bits(library.numpy(lw.sqrt(x)), np.sqrt(a))
    for c in CONSTANTS:
        found = lw.kernel(lambda x, k, c=c: (x / c, c / x, x / k, k / x))(x, c)
        for result, wanted in zip(found, (a / np.float32(c), np.float32(c) / a) * 2, strict=True):
            assert_same_bits(library.numpy(result), wanted)
