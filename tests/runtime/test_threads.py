"""The thread limit, and where its default comes from."""

import os
import subprocess
import sys

import numpy as np
import pytest

from lanewise.runtime.threads import (
    cgroup_limits,
    get_num_threads,
    requested_threads,
    set_num_threads,
)


def test_the_setting_is_read_back():
    set_num_threads(np.int64(7))
    assert get_num_threads() == 7


@pytest.mark.parametrize(
    ("bad", "error"),
    [(0, ValueError), (-1, ValueError), (10**30, ValueError), (2.0, TypeError), ("2", TypeError)],
)
def test_a_bad_setting_is_refused_and_changes_nothing(bad, error):
    with pytest.raises(error, match="number of threads"):
        set_num_threads(bad)
    assert get_num_threads() == 3


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, None),
        ({"LANEWISE_NUM_THREADS": "5", "OMP_NUM_THREADS": "2"}, 5),
        ({"LANEWISE_NUM_THREADS": "", "OMP_NUM_THREADS": " 4,2"}, 4),
        ({"OMP_NUM_THREADS": "many"}, None),
        ({"OMP_NUM_THREADS": "0"}, None),
    ],
)
def test_the_environment(environment, expected):
    assert requested_threads(environment) == expected


@pytest.mark.parametrize("text", ["0", "-2", "two", "1.5"])
def test_our_own_variable_must_be_a_count(text):
    with pytest.raises(ValueError, match="LANEWISE_NUM_THREADS"):
        requested_threads({"LANEWISE_NUM_THREADS": text})


def test_the_default_follows_affinity():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from lanewise.runtime.threads import get_num_threads; print(get_num_threads())"
    )
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"1\n"


def limits(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return list(cgroup_limits(str(root)))


def test_version_2_quotas_of_the_group_and_its_parents(tmp_path):
    files = {
        "cgroup": "0::/jobs/seven/step\n",
        "mountinfo": f"30 24 0:26 / {tmp_path}/v2 rw shared:4 - cgroup2 cgroup2 rw\n",
        "v2/jobs/cpu.max": "250000 100000\n",
        "v2/jobs/seven/cpu.max": "max 100000\n",
        "v2/jobs/seven/step/cpu.max": "800000 100000\n",
        "v2/jobs/other/cpu.max": "100000 100000\n",
    }
    assert limits(tmp_path, files) == [3, 8]


@pytest.mark.parametrize(("quota", "expected"), [("50000", [1]), ("400000", [4]), ("-1", [])])
def test_a_version_1_container_sees_its_group_as_the_root(tmp_path, quota, expected):
    files = {
        "cgroup": "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n",
        "mountinfo": f"31 24 0:27 /docker/abc {tmp_path}/v1 ro - cgroup cgroup rw,cpu,cpuacct\n",
        "v1/cpu.cfs_quota_us": f"{quota}\n",
        "v1/cpu.cfs_period_us": "100000\n",
    }
    assert limits(tmp_path, files) == expected


def test_no_cgroups(tmp_path):
    assert limits(tmp_path, {}) == []
