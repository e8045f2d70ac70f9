"""`python -m tools.corpus [SET ...]` tries each set's functions, and fails if any is wrong.

The sets are in `sample.json`. To draw another: `--draw SET PACKAGE=COUNT ...`.
"""

import argparse
import collections
import importlib
import json
import multiprocessing
import random
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tools.corpus.case import attempt

SAMPLE = Path(__file__).with_name("sample.json")


def finder(package):
    """A package's functions by name, and what makes a case of one.

    "torch:NAME" has functions of tensors that keep their shape. Those of "rows:NAME", and of JAX's
    arrays in "jax:NAME", may also reduce.
    """
    library, _, name = package.rpartition(":")
    if library in ("rows", "jax"):
        rows = importlib.import_module("tools.corpus.rows")
        return rows.candidates(name), partial(rows.make_case, library=library)
    module = importlib.import_module(f"tools.corpus.{'networks' if library else 'scientific'}")
    return module.candidates(name), module.make_case


def draw(package, count):
    """The first eligible functions, in a seeded random order."""
    (functions, make_case), drawn = finder(package), []
    for key in random.Random(0).sample(sorted(functions), len(functions)):
        if len(drawn) < count and make_case(functions[key]):
            drawn.append(key)
    return sorted(drawn)


def try_package(package, names, verbose):
    (functions, make_case), counts = finder(package), collections.Counter()
    for key in names:
        verdict, reason = attempt(make_case(functions[key]))
        counts[verdict] += 1
        if reason:
            print(verdict, key, reason if verbose else reason.partition("\n")[0], flush=True)
    print(f"{package.rpartition(':')[2]}: {counts['runs']} of {len(names)} run", flush=True)
    return counts


def try_set(packages, parts, verbose):
    counts = collections.Counter()
    for package, names in packages.items():
        if chosen := [x for x in names if any(part in x for part in parts)]:
            counts += try_package(package, chosen, verbose)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--draw", nargs="+", metavar=("SET", "PACKAGE=COUNT"))
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names to try")
    parser.add_argument("--verbose", action="store_true", help="show each refusal in full")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sample = json.loads(SAMPLE.read_text())
    if options.draw:
        quotas = [word.split("=") for word in options.draw[1:]]
        sample[options.draw[0]] = {package: draw(package, int(n)) for package, n in quotas}
        SAMPLE.write_text(json.dumps(sample, indent=1) + "\n")
        return
    wrong = 0
    for title in options.sets or sample:
        # Each set has its own process, since some packages put stand-ins in `sys.modules`.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            counts = pool.submit(try_set, sample[title], options.only, options.verbose).result()
        print(
            f"{title}: {counts['runs']} of {counts.total()} run, {counts['wrong']} wrong\n",
            flush=True,
        )
        wrong += counts["wrong"]
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
