"""Measure the built-ins' errors against multiple precision, and compare CPU and GPU bits.

    python -m tools.accuracy sin "complex log" --dtype float64 complex128
    python -m tools.accuracy sin --steps sweep      all 2^32 float32 inputs; minutes on a CPU
    python -m tools.accuracy --save                 everything; rewrites docs/accuracy.md
    python -m tools.accuracy --steps compare sweep --time-limit 170 --save gpu.json
    python -m tools.accuracy --merge gpu.json       adds another machine's results to the docs

The exit status is 1 if a bound is broken, the devices differ or a step does not finish.
"""

from __future__ import annotations

import argparse
import functools
import os
import sys
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

import lanewise as lw
from lanewise.ops.levels import LEVELS
from tools.accuracy import measure, report, results, workers
from tools.accuracy.formats import COMPLEXES, HALVES, REALS
from tools.accuracy.levels import cheap_subjects
from tools.accuracy.results import PROJECT_RESULTS, Finding
from tools.accuracy.stated import phrase, rounded_up
from tools.accuracy.subjects import Subject, all_subjects

STEPS = ("sample", "compare", "sweep")
# Each job of a sweep holds about 3 GB of GPU memory.
MOST_JOBS = 12
# polygamma has 38 subjects in each dtype and a slow oracle, so each gets this share of the samples.
POLYGAMMA_SHARE = 8


class Task(NamedTuple):
    step: str
    subject: Subject


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m tools.accuracy",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("functions", nargs="*", help='such as sin, "complex sin" or "polygamma 5"; default: all')
    add("--dtype", nargs="+", choices=(*REALS, *COMPLEXES), default=(*REALS, *COMPLEXES))
    add("--steps", nargs="+", choices=STEPS, help="default: sample, and with a GPU all three")
    add("--max-ulp", nargs="+", type=int, choices=(0, *LEVELS), help="0 is the usual; default: all")
    add("--samples", type=_positive, default=100_000, help="for each function and dtype")
    add("--seed", type=int, default=0)
    add("--device", help="PyTorch's name for where to sweep and compare; default: cuda if present")
    add("--peer", action="store_true", help="measure PyTorch too; implied by --save")
    add("--jobs", type=_positive, help="processes; default: three for every four cores")
    add("--time-limit", type=_positive, metavar="SECONDS", help="stop then, keeping what is done")
    add("--save", nargs="?", type=Path, const=PROJECT_RESULTS, metavar="FILE", help="add to a file")
    add("--merge", nargs="*", type=Path, metavar="FILE", help="add files to the project's results")
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def _default_device() -> str:
    if not Path("/dev/nvidiactl").exists():  # Spares the seconds that importing PyTorch takes.
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _tasks(options: argparse.Namespace, parser: argparse.ArgumentParser) -> list[Task]:
    subjects = all_subjects() + cheap_subjects()
    for name in options.functions:
        if not any(name in subject.names for subject in subjects):
            known = ", ".join(dict.fromkeys(subject.names[-1] for subject in subjects))
            parser.error(f"no inexact function is called {name!r}; there are {known}")
    tasks = [
        Task(step, subject)
        for step in STEPS
        for subject in subjects
        if step in options.steps and subject.dtype in options.dtype
        if not options.max_ulp or subject.level in options.max_ulp
        if not options.functions or set(options.functions) & set(subject.names)
        if step != "sweep" or (subject.dtype == "float32" and subject.arity == 1)
    ]
    if not tasks:
        parser.error("those functions, dtypes and steps leave nothing to measure")
    # The many orders of polygamma go last, so that a time limit cuts them first.
    return sorted(tasks, key=lambda task: task.subject.name == "polygamma")


def perform(options: argparse.Namespace, task: Task) -> Finding:
    if task.step == "sample":
        with_peer = (options.peer or options.save is not None) and not task.subject.level
        shared = task.subject.name == "polygamma" and task.subject.dtype not in HALVES
        count = -(-options.samples // POLYGAMMA_SHARE) if shared else options.samples
        return measure.sample(task.subject, count, options.seed, with_peer)
    if task.step == "compare":
        return measure.compare(task.subject, options.samples, options.seed, options.device)
    from tools.accuracy import sweep  # It imports PyTorch.

    against_host = options.device != "cpu" and task.subject.name != "polygamma"
    patterns = sweep.all_bit_patterns(task.subject)
    return sweep.sweep(task.subject, options.device, patterns, against_host)


def _summary(task: Task, finding: Finding) -> str:
    if finding.error is None:
        text = f"{task.subject.dtype} {finding.different} differ"
        text += f", as at {finding.input}" if finding.input else ""
    else:
        text = phrase(task.subject, finding.error, finding.input or "")
    peer = "" if finding.peer_error is None else f", PyTorch {rounded_up(finding.peer_error)}"
    text += f" with max_ulp={task.subject.level}" if task.subject.level else ""
    return f"{text}  ({task.step} of {finding.inputs:,}{peer})"


def _run(tasks: list[Task], options: argparse.Namespace) -> list[str]:
    """Perform the tasks, printing and saving each outcome. Returns what went wrong."""
    cores = lw.get_num_threads()
    jobs = min(options.jobs or max(1, min(3 * cores // 4, MOST_JOBS)), len(tasks))
    function = functools.partial(perform, options)
    if jobs == 1 and options.time_limit is None:
        outcomes = workers.run_here(function, tasks)
    else:
        share = str(max(1, cores // jobs))
        os.environ.update(LANEWISE_NUM_THREADS=share, OMP_NUM_THREADS=share)
        outcomes = workers.run_apart(function, tasks, jobs, options.time_limit)
    problems = []
    for task, outcome in tqdm(outcomes, total=len(tasks), disable=None, leave=False):
        if isinstance(outcome, workers.Failure):
            faults = [outcome.reason]
            tqdm.write(f"{task.subject.key}: {outcome.reason}")
        else:
            faults = results.faults(task.subject, outcome)
            tqdm.write(f"{task.subject.label}: {_summary(task, outcome)}")
            if options.save:
                results.merge_into(options.save, {task.subject.key: {task.step: outcome}})
        problems += [f"{task.subject.key}, {task.step}: {fault}" for fault in faults]
    return problems


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.merge is not None:
        for path in options.merge:
            if not path.is_file():
                parser.error(f"{path} is not a file")
        for found in [results.load(path) for path in options.merge]:
            results.merge_into(PROJECT_RESULTS, found)
        report.write()
        return 0
    if options.save and not options.save.parent.is_dir():
        parser.error(f"{options.save.parent} is not a folder")
    options.device = options.device or _default_device()
    options.steps = options.steps or (["sample"] if options.device == "cpu" else STEPS)
    problems = _run(_tasks(options, parser), options)
    if options.save == PROJECT_RESULTS:
        report.write()
    for problem in problems:
        print(f"FAILED {problem}", file=sys.stderr)
    return 1 if problems else 0
