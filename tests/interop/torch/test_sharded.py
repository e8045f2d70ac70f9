"""DTensor, in two gloo processes on the loopback interface."""

import os
import subprocess
import sys

from tests.support.sharded_checks import CHECKS


def test_two_ranks(tmp_path, pytestconfig):
    logs = [tmp_path / f"rank{rank}.log" for rank in range(2)]
    ranks = []
    try:
        for rank, log in enumerate(logs):
            command = [sys.executable, "-m", "tests.support.sharded_checks", str(rank), tmp_path]
            environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
            with log.open("w") as file:
                options = {"cwd": pytestconfig.rootpath, "stdout": file, "stderr": file}
                ranks.append(subprocess.Popen(command, env=environment, **options))
        statuses = [rank.wait(timeout=400) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    output = "".join(log.read_text() for log in logs)
    assert statuses == [0, 0], output
    assert [output.count(f"passed {name}\n") for name in CHECKS] == [2] * len(CHECKS)
