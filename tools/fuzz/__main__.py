"""Runs trials for some minutes, and prints each one that fails."""

import argparse
import itertools
import os
import sys
import tempfile
import time
import traceback


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0, help="the first trial's seed")
    options = parser.parse_args()
    deadline, failed = time.monotonic() + 60 * options.minutes, []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LANEWISE_CACHE_DIR"] = folder
        from tools.fuzz.trial import run_trial

        for seed in itertools.count(options.seed):
            try:
                run_trial(seed)
            except Exception:
                traceback.print_exc()
                failed.append(seed)
            if time.monotonic() > deadline:
                break
    print(f"{seed + 1 - options.seed} trials; the seeds that failed: {failed or 'none'}")
    return bool(failed)


sys.exit(main())
