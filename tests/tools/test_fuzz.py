"""Random kernels with branches and loops give what plain Python gives, on every device."""

import pytest

from tools.fuzz.trial import run_trial


@pytest.mark.parametrize("seed", range(60))
def test_a_random_kernel_matches_plain_python(seed):
    run_trial(seed)
