"""Fits the named families, or all of them, and writes their coefficient modules."""

import argparse

from tools.fitting._families import MODULES, families, generate


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fitting", description=__doc__)
    parser.add_argument("family", nargs="*", help=f"any of: {', '.join(families())}")
    chosen = parser.parse_args().family or families()
    if unknown := sorted(set(chosen) - set(families())):
        parser.error(f"no family named {', '.join(unknown)}; there are {', '.join(families())}")
    for family in chosen:
        path = MODULES / f"{family}.py"
        path.write_text(generate(family), encoding="utf-8")
        print(f"wrote {path}")


if __name__ == "__main__":
    main()
