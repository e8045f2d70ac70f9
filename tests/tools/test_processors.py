"""AVX2, AVX-512 and AArch64 code give the same bits.

Each built-in is tried in one of its dtypes here; `python -m tools.processors` tries them all.
"""

import random

import numpy as np
import pytest

import lanewise as lw
from lanewise.kernel.job import job_for
from lanewise.ops.catalogue import OPS
from lanewise.runtime import llvm
from tools.processors.cases import Case, builtin_cases, random_case, values
from tools.processors.running import linked, obstacle, runner

OTHERS = [name for name, machine in llvm.MACHINES.items() if machine != llvm.host()]


@pytest.fixture(scope="module")
def cases():
    choices = random.Random(0)
    builtins = [choices.choice(list(builtin_cases(name))) for name in OPS]
    return [*builtins, *map(random_case, range(8))]


@pytest.mark.parametrize("machine", OTHERS)
def test_another_processors_code_gives_the_same_bits(machine, cases):
    if reason := obstacle(machine):
        pytest.skip(reason)
    with runner(machine) as running:
        for case in cases:
            running.compare(case)


@pytest.mark.parametrize("machine", [name for name in OTHERS if obstacle(name)])
def test_code_that_cannot_run_here_compiles_and_links(machine, cases):
    for case in cases:
        assert "loop" in linked(case.describe(), machine)[1]


def test_a_difference_in_one_last_bit_is_noticed():
    class Mismatched(Case):
        def describe(self):
            return job_for(lw.mul, 2).describe((*self.args, 1 + 2**-23))

    machine = llvm.host().cpu.replace("generic", "aarch64")
    if reason := obstacle(machine):
        pytest.skip(reason)
    x = np.ones_like(values("float32", 0))
    with runner(machine) as running:
        running.compare(Case("abs", lw.abs, (x,), {}))
        with pytest.raises(AssertionError):
            running.compare(Mismatched("abs", lw.abs, (x,), {}))
