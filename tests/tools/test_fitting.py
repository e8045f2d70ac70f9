"""The fitting script is right, and the committed coefficients are the ones that it makes."""

import numpy as np
import pytest
from mpmath import mp

from tools.fitting import DOUBLE, SINGLE, minimax
from tools.fitting._families import MODULES, WORKING_BITS, families, generate
from tools.fitting._writer import module_text


@pytest.fixture(autouse=True)
def working_precision():
    with mp.workprec(WORKING_BITS):
        yield


@pytest.mark.parametrize("family", families())
def test_committed_coefficients_are_what_the_script_writes(family):
    assert (MODULES / f"{family}.py").read_text(encoding="utf-8") == generate(family)


def test_every_coefficient_module_has_a_script():
    assert families(MODULES) == families()


def test_the_best_fit_to_a_power_is_chebyshevs():
    fit = minimax(lambda x: x**4, 0, 1, terms=4, format=DOUBLE, weight=lambda x: 1)
    assert fit.coefficients == pytest.approx((-1 / 128, 1 / 4, -5 / 4, 2), rel=0.01)
    assert fit.error == pytest.approx(1 / 128, rel=0.01)


@pytest.mark.parametrize(("fixed", "doubled"), [((), 0), ((1, 1), 0), ((), 2)])
def test_the_reported_error_is_that_of_the_rounded_coefficients(fixed, doubled):
    fit = minimax(mp.exp, -0.3, 0.4, terms=7, format=SINGLE, fixed=fixed, doubled=doubled)
    assert all(float(np.float32(c)) == c for c in fit.coefficients + fit.lows)
    lows = fit.lows + (0,) * (7 - doubled)
    powers = [*fixed, *(mp.mpf(c) + low for c, low in zip(fit.coefficients, lows, strict=True))]
    worst = max(
        abs(sum(c * x**k for k, c in enumerate(powers)) / mp.exp(x) - 1)
        for x in mp.linspace(-0.3, 0.4, 701)
    )
    assert float(worst) == pytest.approx(fit.error, rel=0.02)


@pytest.mark.parametrize("value", [0.1, -1 / 3, 1 + 2.0**-24, 1e-40, 2.0**-150, 3.4e38, 0.0])
def test_rounding_agrees_with_the_hardware(value):
    assert SINGLE.round(value) == float(np.float32(value))


def test_split_parts_are_short_and_add_up():
    parts = SINGLE.split(mp.pi, 3, bits=11)
    assert [float(np.float16(part * 1024)) / 1024 for part in parts[:2]] == list(parts[:2])
    assert abs(mp.fsum(parts) - mp.pi) < 2.0**-45


def test_a_float32_table_refuses_an_unrounded_number():
    with pytest.raises(ValueError, match="not a float32"):
        module_text("example", {"TENTH": {SINGLE: 0.1}})
