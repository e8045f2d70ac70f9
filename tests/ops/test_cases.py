"""Inputs on which elementwise kernels are known to go wrong, alone and tiled past any vector."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import lanewise as lw
from tests.support.libraries import assert_same_bits, numpy_dtype

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def parse(array, copies):
    name = array["dtype"]
    number = complex if "complex" in name else float if "float" in name else int
    return np.tile(
        np.array([number(text) for text in array["values"]], numpy_dtype(name)), (copies, 1)
    )


def assert_within(actual, expected, ulp):
    if expected.dtype.kind == "c":
        assert_within(actual.real, expected.real, ulp)
        assert_within(actual.imag, expected.imag, ulp)
        return
    exact = (expected == 0) | ~np.isfinite(expected) | (ulp == 0)
    assert_same_bits(actual[exact], expected[exact])
    if ulp:
        got, wanted = (x[~exact].astype(np.float64) for x in (actual, expected))
        unit = np.ldexp(float(ml_dtypes.finfo(expected.dtype).eps), np.frexp(wanted)[1] - 1)
        assert np.all(abs(got - wanted) <= ulp * unit), (got, wanted)


@pytest.mark.parametrize("copies", [1, 131])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(library, case, copies):
    if not library.supports(case["expect"]["dtype"]):
        pytest.skip(f"{library} lacks the dtype")
    args = [
        library.array(parse(arg, copies))
        if "dtype" in arg
        else {"int": int, "float": float}[arg["type"]](arg["scalar"])
        for arg in case["args"]
    ]
    actual = library.numpy(getattr(lw, case["op"])(*args, **case["kwargs"]))
    expected = parse(case["expect"], copies)
    assert actual.dtype == expected.dtype
    assert_within(actual, expected, case["ulp"])
