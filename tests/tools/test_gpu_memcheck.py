"""The launches that compute-sanitizer watches stay in bounds on the simulated GPU too."""

import pytest

from tests.support.simulated_gpu import simulated_gpu
from tools.gpu_memcheck import CHECKS, ExactGpu


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("gpu", [simulated_gpu, pytest.param(ExactGpu, marks=pytest.mark.gpu)])
def test_each_check_passes(gpu, check):
    check(gpu())
