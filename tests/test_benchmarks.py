"""The benchmark's own checks work, and its page says what its saved results do."""

import json

import pytest

pytest.importorskip("torch")

from benchmarks import formulas, report
from benchmarks.cases import Case, Random, compare, measure


def test_a_case_is_run_for_each_peer_and_its_bytes_are_counted():
    case = Case("row", formulas.product, (Random((4, 8), "float32"), Random((8,), "bfloat16")))
    row = measure(case, ("lanewise", "PyTorch", "NumPy"), "cpu")
    assert list(row["seconds"]) == ["lanewise", "PyTorch", "NumPy"]
    assert (row["bytes"], row["elements"], row["differing"]) == (128 + 16 + 128, 32, [])


def test_an_option_is_a_column_of_its_own_and_no_peer():
    rows = [{"case": "row", "elements": 1, "seconds": {"lanewise": 6e-9, "max_ulp=4": 3e-9}}]
    results = {"machine": {}, "suites": {"cpu-models": rows}}
    assert "| row | 6.00 | 3.00 | 2.00 |" in report.table("cpu-models", results)
    rows[0]["seconds"]["jax.jit"] = 4.5e-9
    assert "| row | 6.00 | 3.00 | 4.50 | **0.75** | 1.50 |" in report.table("cpu-models", results)


def test_a_wrong_result_is_noticed():
    x = Random((100,), "float32").make("cpu")
    right, wrong = (lambda: lambda: x), (lambda: lambda: x * 1.01)
    with pytest.raises(AssertionError, match="disagree"):
        compare("case", {"lanewise": wrong, "first": right}, "cpu")
    row = compare("case", {"lanewise": right, "first": right, "second": wrong}, "cpu")
    assert row["differing"] == ["second"]


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_page_is_current(device):
    results = json.loads((report.RESULTS / f"{device}.json").read_text())
    page = (report.DOCS / "performance.md").read_text()
    for name in results["suites"]:
        assert report.table(name, results) in page, "run `python -m benchmarks report`"
