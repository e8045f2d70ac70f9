"""More elements on the CPU than 32 bits count, and more than memory or a launcher can hold."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from tests.support.paths import warm

ROWS, COLUMNS = 65_539, 65_541


def free_gibibytes():
    line = next(x for x in Path("/proc/meminfo").read_text().splitlines() if "MemAvailable" in x)
    free = int(line.split()[1]) << 10
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else "max"
    return min(free, free if text == "max" else int(text)) / 2**30


def test_an_output_of_more_than_2_to_the_32_elements():
    if free_gibibytes() < 7:
        pytest.skip("needs 7 GiB of free memory")
    rng = np.random.default_rng(0)
    column, row = rng.integers(0, 256, (ROWS, 1), np.uint8), rng.integers(0, 256, COLUMNS, np.uint8)
    table = lw.add(column, row)
    flat = table.reshape(-1)
    lw.bitwise_not(flat, out=flat)
    for start in range(0, ROWS, 8):
        assert np.array_equal(table[start : start + 8], ~(column[start : start + 8] + row))


def test_inputs_whose_positions_pass_31_and_32_bits():
    """Pages of zeros that are never written take no memory."""
    flat = np.zeros(ROWS * COLUMNS, np.int8)
    places = np.array([5, 2**31 - 1, 2**31, 2**32 - 1, 2**32, flat.size - 1])
    flat[places] = marks = 1 << np.arange(6)
    assert lw.neg.sum(flat) == -63
    expected = np.zeros(ROWS, np.int64)
    np.add.at(expected, places // COLUMNS, -marks)
    assert np.array_equal(lw.neg.sum(flat.reshape(ROWS, COLUMNS)[::-1], axis=1), expected[::-1])
    far_apart = [flat[:: 2**31], flat[2**32 - 1 :: -(2**31)]]
    assert [x.tolist() for x in warm(lw.neg.foreach, far_apart)] == [[0, -4, -16], [-8, -2]]


@pytest.mark.parametrize("length", [2**31, 2**40])
def test_a_shape_that_no_launcher_could_count_is_refused(library, length):
    column = library.view(library.array([1], "int8"), (length, 1), (0, 0))
    for call in (lw.add, lw.add.sum):
        with pytest.raises(ValueError, match=r"broadcast to the shape .* 2\*\*52 elements"):
            call(column, column.T)


OUT_OF_MEMORY = """
import resource, numpy as np, lanewise as lw

x = np.ones((4000, 4000), np.float32)
calls = [lambda: lw.add(x, 1), lambda: lw.add.foreach([x, x], 1), lambda: lw.add(x, x.T, out=x)]
for call in calls * 2:
    call()
limits = resource.getrlimit(resource.RLIMIT_AS)
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + x.nbytes // 2, limits[1]))
for call in calls:
    try:
        call()
    except MemoryError:
        print("refused", x.max())
resource.setrlimit(resource.RLIMIT_AS, limits)
print([float(np.max(call())) for call in calls])
"""


def test_calls_that_once_worked_run_out_of_memory_and_then_work_again():
    printed = subprocess.check_output([sys.executable, "-c", OUT_OF_MEMORY], text=True)
    assert printed.splitlines() == ["refused 4.0"] * 3 + ["[5.0, 5.0, 8.0]"]
