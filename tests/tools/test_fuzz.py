"""Random kernels with branches and loops give what plain Python gives, on every device."""

import pytest

from tools.fuzz.trial import run_trial

# Seeds whose kernels NVIDIA's assembler once got wrong, or on which LLVM aborted.
FOUND = (30077, 60117, 70014, 20012, 60125)


@pytest.mark.parametrize("seed", [*range(60), *FOUND])
def test_a_random_kernel_matches_plain_python(seed):
    run_trial(seed)
