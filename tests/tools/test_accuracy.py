"""The quick form of the accuracy command: every bound, on seeded samples and known worst inputs."""

import pytest

from tests.support.libraries import LIBRARIES
from tools.accuracy import measure, report, results, samples, special_functions, stated
from tools.accuracy.formats import HALVES, parse_input
from tools.accuracy.subjects import FOR_LIKELIHOODS, all_subjects

QUICK_SAMPLES = 600
# Half types only round the float32 result, so a few orders of polygamma and a few of the other
# special functions stand for the rest.
ONLY_IN_FULL_PRECISION = special_functions.FORMULAS.keys() - {"i0e", "hermite_polynomial_h"}
ONLY_IN_FULL_PRECISION |= FOR_LIKELIHOODS - {"gamma", "gammainc"}
# Their exact values take about a millisecond each.
WITH_SLOW_ORACLES = ("betainc", "stdtr", "gammaincinv", "betaincinv")
SUBJECTS = [s for s in all_subjects() if s.dtype not in HALVES or s.order in (None, 1, 2, 20)]
SUBJECTS = [s for s in SUBJECTS if s.dtype not in HALVES or s.name not in ONLY_IN_FULL_PRECISION]
DOCUMENTED = [s for s in all_subjects() if s.dtype not in HALVES and stated.docstring_of(s)]


def key(subject):
    return subject.key


@pytest.mark.parametrize("subject", SUBJECTS, ids=key)
def test_errors_are_within_the_bound(subject):
    """Where nothing is promised, errors are held to twice the worst that was ever measured."""
    count = QUICK_SAMPLES // 4 if subject.name in WITH_SLOW_ORACLES else QUICK_SAMPLES
    finding = measure.sample(subject, count, seed=1)
    recorded = results.worst_finding(results.project_results()[subject.key])
    assert finding.error <= (subject.bound or 2 * recorded.error), finding


@pytest.mark.parametrize("subject", DOCUMENTED, ids=key)
def test_docstrings_state_the_worst_known_error(subject):
    claims = stated.claims_for(subject)
    assert claims, "the docstring states no error for this dtype"
    for claim in stated.stated_errors(subject):
        (error,) = measure.errors(
            subject, samples.as_arguments([parse_input(claim.input)], subject)
        )
        assert float(stated.rounded_up(error)) == claim.error, claim
    worst = measure.errors(subject, measure.known_inputs(subject)).max()
    assert float(stated.rounded_up(worst)) <= max(claim.error for claim in claims)


def test_the_page_is_what_the_saved_results_give():
    assert report.PAGE.read_text() == report.page(results.project_results())


def test_the_saved_results_keep_every_promise():
    saved = results.project_results()
    for subject in all_subjects():
        for finding in saved[subject.key].values():
            assert not results.faults(subject, finding), subject.key


@pytest.mark.gpu
@pytest.mark.parametrize("subject", [s for s in DOCUMENTED if s.order in (None, 1, 2)], ids=key)
def test_the_gpu_gives_the_bits_of_the_cpu(subject):
    if not LIBRARIES["torch-cuda"].is_available():
        pytest.skip("needs PyTorch with CUDA")
    assert measure.compare(subject, 20_000, 1, "cuda").different == 0
