"""The accuracy command's own parts: a measure that missed errors would make every bound empty."""

import json
import math
import os
import time
from fractions import Fraction

import numpy as np
import pytest

from tools.accuracy import command, measure, oracle, results, samples, workers
from tools.accuracy.formats import input_text, parse_input, rounded_to, widened
from tools.accuracy.subjects import FOR_LIKELIHOODS, Subject, all_subjects
from tools.accuracy.ulp import Exact, ulp_errors

SUBJECTS = {subject.key: subject for subject in all_subjects()}
SOME_ORDERS = [s for s in SUBJECTS.values() if s.order in (None, 1, 2, 7, 20)]
LARGEST = float(np.finfo(np.float32).max)


def key(subject):
    return subject.key


@pytest.mark.parametrize(
    ("result", "exact", "dtype", "error"),
    [
        (1.0, 1 + Fraction(1, 2**54), "float64", 0.25),
        (1.0, 1 - Fraction(1, 2**54), "float64", 0.5),  # The ULP is that of the exact value.
        (3.0, 3 + Fraction(3, 2**22), "float32", 3.0),
        (3.0, Fraction(3.25), "bfloat16", 16.0),
        (0.0, Fraction(3, 2**1076), "float64", 0.75),
        (2.0**-24, 0, "float16", 1.0),
        (math.inf, Fraction(2**200), "float32", 0.0),
        (math.inf, Fraction(LARGEST), "float32", 1.0),
        (LARGEST, math.inf, "float32", math.inf),
        (-math.inf, math.inf, "float32", math.inf),
        (math.nan, 1, "float32", math.inf),
        (1.0, math.nan, "float32", math.inf),
        (math.nan, math.nan, "float32", 0.0),
    ],
)
def test_errors_in_ulp(result, exact, dtype, error):
    if isinstance(exact, Fraction):
        split = oracle._split_integer(exact.numerator, 1 - exact.denominator.bit_length())
    else:
        split = oracle._split_float(exact)
    assert ulp_errors(np.array([result]), Exact(*(np.array([x]) for x in split)), dtype) == error


@pytest.mark.parametrize(
    "subject",
    [
        s
        for s in SOME_ORDERS
        if s.dtype in ("float32", "complex64") and s.name not in FOR_LIKELIHOODS
    ],
    ids=key,
)
def test_mpmath_agrees_with_mpfr_and_arb(subject):
    arguments = [argument[:: len(argument) // 12] for argument in samples.draw(subject, 100, 2)]
    found = [oracle.exact_values(subject, arguments, each) for each in (None, oracle.Mpmath())]
    for first, second in zip(*found, strict=True):
        values = [np.clip(exact.as_floats(), -1e50, 1e50) for exact in (first, second)]
        np.testing.assert_allclose(*values, rtol=1e-15, atol=1e-60)


@pytest.mark.parametrize(
    "subject", [s for s in SOME_ORDERS if s.dtype == "float32" and s.arity == 1], ids=key
)
def test_the_screen_of_a_sweep_agrees_with_multiple_precision(subject):
    from tools.accuracy import peer, sweep

    special = np.float32([0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, -3, -2.5, -1e30, 1e-45])
    x = np.concatenate([special[subject.covers(special)], *samples.draw(subject, 400, 3)])
    screen = sweep.Screen(subject, peer.to_tensor(x))
    screened = screen.errors(peer.to_tensor(subject(x))).numpy()
    judged = slice(None) if screen.doubtful is None else ~screen.doubtful.numpy()
    np.testing.assert_allclose(screened[judged], measure.errors(subject, [x])[judged], atol=0.02)


def test_a_sweep_finds_one_wrong_result_and_one_difference(monkeypatch):
    from tools.accuracy import sweep

    call = Subject.__call__

    def flawed(subject, x, **options):
        result = call(subject, x, **options)
        if not isinstance(x, np.ndarray):
            result[x == 1.015625] += 7 * 2.0**-24
        return result

    monkeypatch.setattr(Subject, "__call__", flawed)
    one = int(np.float32(1).view(np.int32))
    finding = sweep.sweep(SUBJECTS["sin float32"], "cpu", range(one, one + 2**18), True)
    assert (finding.input, finding.different, finding.exhaustive) == ("1.015625", 1, False)
    assert 6 < finding.error < 8
    assert finding.peer_error < 2


def test_a_sweep_confirms_the_inputs_that_its_screen_cannot_judge(monkeypatch):
    from tools.accuracy import sweep

    call, beside_root = Subject.__call__, np.float32(1.461633)
    monkeypatch.setattr(Subject, "__call__", lambda s, x: call(s, x) * (1 + (x == beside_root)))
    start = int(beside_root.view(np.int32)) - 1000
    subject = SUBJECTS["digamma, x > 0 float32"]
    assert sweep.sweep(subject, "cpu", range(start, start + 2**16), False).input == "1.461633"


def test_sweeps_of_a_function_cover_every_bit_pattern():
    from tools.accuracy.sweep import all_bit_patterns

    for name in ("sin", "lgamma"):
        regions = [s for s in SUBJECTS.values() if (s.name, s.dtype) == (name, "float32")]
        assert sum(len(all_bit_patterns(subject)) for subject in regions) == 2**32


@pytest.mark.parametrize("name", ["sin bfloat16", "atan2 float32", "complex div complex128"])
def test_samples_are_seeded_and_survive_printing(name):
    subject = SUBJECTS[name]
    arguments = samples.draw(subject, 300, 4)
    assert len(arguments[0]) >= 300
    assert [a.tobytes() for a in arguments] == [a.tobytes() for a in samples.draw(subject, 300, 4)]
    texts = [input_text(row, subject.dtype) for row in zip(*map(widened, arguments), strict=True)]
    columns = zip(*map(parse_input, texts), strict=True)
    for column, argument in zip(columns, arguments, strict=True):
        assert rounded_to(column, subject.dtype).tobytes() == argument.tobytes()


def test_runs_add_to_one_file(tmp_path, capsys):
    path = tmp_path / "results.json"
    common = ["--jobs", "1", "--device", "cpu", "--save", str(path)]
    assert command.main(["exp", "--dtype", "float16", *common]) == 0
    assert command.main(["exp", "--dtype", "float16", "--steps", "compare", *common]) == 0
    steps = results.load(path)["exp float16"]
    assert (steps["sample"].inputs, steps["sample"].exhaustive) == (2**16, True)
    assert 0.49 < steps["sample"].error < 0.51
    assert steps["sample"].peer_error is not None
    assert steps["compare"].different == 0
    assert "exp: float16 0.5" in capsys.readouterr().out


def test_an_infinite_error_is_saved_as_plain_json(tmp_path):
    path, found = tmp_path / "results.json", {"f": {"sample": results.Finding(3, math.inf, "1.0")}}
    results.merge_into(path, found)
    assert json.loads(path.read_text())[0]["error"] == "inf"
    assert results.load(path) == found


def test_a_broken_bound_fails_the_command(monkeypatch, capsys):
    monkeypatch.setattr(Subject, "__call__", lambda _, x: np.exp(x.clip(-9, 9)))
    assert command.main(["exp", "--dtype", "float64", "--samples", "50", "--steps", "sample"]) == 1
    assert "exp float64, sample: above the bound of 1 ULP" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sine"], "no inexact function is called 'sine'"),
        (["erf", "--dtype", "complex64"], "nothing to measure"),
        (["--samples", "0"], "0 is not positive"),
        (["--merge", "absent.json"], "absent.json is not a file"),
        (["--save", "absent/results.json"], "absent is not a folder"),
    ],
)
def test_bad_options_are_explained(arguments, message, capsys):
    with pytest.raises(SystemExit):
        command.main(arguments)
    assert message in capsys.readouterr().err


def test_workers_outlive_failures_crashes_and_the_time_limit():
    outcomes = dict(workers.run_apart(math.sqrt, [4.0, -1.0, 9.0], 1, None))
    assert (outcomes[4.0], outcomes[9.0]) == (2.0, 3.0)
    assert outcomes[-1.0].reason.startswith("ValueError")
    crashes = dict(workers.run_apart(os._exit, [3, 4], 1, None))
    assert crashes[4] == workers.Failure("the process ended with status 4")
    late = dict(workers.run_apart(time.sleep, [500, 501], 1, 0.1))
    assert late == {500: workers.OUT_OF_TIME, 501: workers.OUT_OF_TIME}
