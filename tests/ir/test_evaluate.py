"""Folding a constant gives the bits that the machine would."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir.dtypes import BY_NAME
from lanewise.ir.evaluate import convert
from tests.support.libraries import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", ["float16", "float32"])
def test_rounding_agrees_with_numpy(name):
    rng = np.random.default_rng(0)
    lower = np.frombuffer(rng.bytes(4000), name)
    ties = (lower.astype(float) + np.nextafter(lower, np.inf).astype(float)) / 2
    values = np.concatenate([ties, np.nextafter(ties, 0), ties * rng.random(len(ties)), [1e300]])
    ours = np.array([convert(x, BY_NAME[name]) for x in values.tolist()])
    assert_same_bits(ours, values.astype(name).astype(float))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin", "erf", "rsqrt", "lgamma"])
def test_a_function_of_constants_has_its_run_time_bits(name, dtype):
    function, values = getattr(lw, name), (0.3, -2.5, 0.0, -0.0, 77.0, 1e-40, np.inf, np.nan)
    folded = lw.kernel(lambda x: [function(lw.cast(c, x.dtype)) for c in values])(
        np.ones((), dtype)
    )
    assert_same_bits(np.array(folded), function(np.array(values, dtype)))
