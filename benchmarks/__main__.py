"""Times lanewise beside each installed peer, checks the results, and writes the report."""

import argparse
import json
import subprocess
import sys
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from benchmarks.report import RESULTS, table, write_report
from benchmarks.suites import SUITES


def _start(names, share=0, shares=1, **streams):
    command = [sys.executable, "-m", "benchmarks.worker", str(share), str(shares), *names]
    return subprocess.Popen(command, text=True, **streams)


def _warm(names, processes):
    """Fills the compilers' disk caches from several processes. Nothing that they time is kept."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    names = [name for name in names if name.split("-")[1] not in ("startup", "growth", "calls")]
    for worker in [_start(names, share, processes, **quiet) for share in range(processes) if names]:
        worker.wait()


def _run(names, path):
    """Replaces these suites in a file of results, saving after each row. Returns the failures."""
    results = json.loads(path.read_text()) if path.exists() else {"suites": {}}
    results["suites"] |= {name: [] for name in names}
    worker, failures = _start(names, stdout=subprocess.PIPE), 0
    messages = (json.loads(line) for line in worker.stdout if line.startswith("{"))
    opening = next(messages, None)
    if opening:
        results["machine"] = opening["machine"]
        for message in tqdm(messages, ", ".join(names), opening["jobs"], mininterval=2):
            if "failure" in message:
                tqdm.write(message["failure"], sys.stderr)
                failures += 1
            else:
                results["suites"][message["suite"]].append(message["row"])
                path.write_text(json.dumps(results, indent=1) + "\n")
        for name in names:
            print(table(name, results))
    return failures + bool(worker.wait())


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        help=f"cpu, gpu, report, or some of: {' '.join(SUITES)} (default: all that can run here)",
    )
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder for the JSON")
    parser.add_argument("--warm", type=int, default=0, metavar="N", help=_warm.__doc__)
    options = parser.parse_args()
    wanted = options.suites or ["cpu", *["gpu"] * Path("/dev/nvidiactl").exists()]
    if unknown := set(wanted) - {"cpu", "gpu", "report", *SUITES}:
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    names = [name for name in SUITES if name in wanted or name[:3] in wanted]
    options.results.mkdir(parents=True, exist_ok=True)
    failures = 0
    for (device, _), group in groupby(names, lambda name: (name[:3], SUITES[name].cores)):
        together = list(group)
        _warm(together, options.warm)
        failures += _run(together, options.results / f"{device}.json")
    if options.results == RESULTS:
        write_report()
    return f"{failures} jobs failed" if failures else 0


sys.exit(main())
