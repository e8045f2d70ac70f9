"""Writes docs/performance.md and the README's chart from the saved results."""

import json
import statistics
from pathlib import Path

from benchmarks.suites import SUITES

RESULTS = Path(__file__).with_name("results")
DOCS = Path(__file__).parents[1] / "docs"

SUMMARY = """\
# Performance

Our speed over that of the fastest peer in each case, with the default error bounds. Each line is
one of the tables below.

| | cases | geometric mean | lowest | the lowest case |
|---|--:|--:|--:|---|"""

METHOD = """\
## Method

`python -m benchmarks` (after `pip install '.[bench]'`, with PyTorch) measures everything here and
writes this page. It runs each installed peer on the same random inputs, in turns, and compares
their results with ours. Name suites to run fewer, as in `python -m benchmarks gpu-odd`.

- Every call allocates its outputs. `torch.compile` has static shapes, CuPy uses `cupy.fuse`, and
  Numba `vectorize` with `fastmath`. On the CPU, large new outputs of ours get huge pages
  ([cpu.md](cpu.md)), as NumPy's do and PyTorch's do not.
- "% of copy" is the bytes of all inputs and outputs, over the device time, over the rate of a 1 GiB
  copy. GPU times are the median of 7 batches, and CPU times the best of up to 21.
- The CPU is a virtual machine on a shared host: between runs, ratios move by about 10%, and more
  where page faults take most of a peer's time. On two cores, a short call's ratio can halve.
- GPU rows that include the host's time depend on how busy that host is: between runs, all their
  columns have moved together by up to a factor of two.
- "× best" is the fastest peer's time over ours. **Bold** marks the rows that we lose by over 3%.
- A dash is a peer that lacks the function or dtype, and † one whose result is not close to ours
  (eager Snake rounds each bfloat16 step before it sums the gradient of `alpha`).
"""


def _figure(unit, row, seconds, machine):
    if unit == "% of copy":
        return f"{100 * row['bytes'] / seconds / machine['copy']:.0f}"
    value = seconds * (1e9 / row["elements"] if unit.startswith("ns") else 1e6)
    value /= 1e3 if unit == "ms" else 1
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _is_ours(column):
    return column == "lanewise" or column.startswith("max_ulp")


def lead(row, ours="lanewise"):
    """The fastest peer's time over ours. With no peer, an option is compared with our default."""
    seconds = row["seconds"]
    others = [time for peer, time in seconds.items() if not _is_ours(peer)]
    others = others or [seconds["lanewise"]] * (ours != "lanewise")
    return min(others) / seconds[ours] if others else None


def _ratio(ratio):
    return "–" if ratio is None else f"**{ratio:.2f}**" if ratio < 0.97 else f"{ratio:.2f}"


def _means(heading, ours, rows):
    groups = {}
    for row in rows:
        if row.get("group") and (ratio := lead(row, ours)):
            groups.setdefault(row["group"], []).append(ratio)
    means = [f"{group} {statistics.geometric_mean(x):.2f}" for group, x in groups.items()]
    return [f"- Geometric mean of {heading}: {'; '.join(means)}."] * bool(means)


def table(name, results):
    suite, rows, machine = SUITES[name], results["suites"][name], results["machine"]
    peers = list(dict.fromkeys(peer for row in rows for peer in row["seconds"]))
    lines = [f"### {suite.title}", "", suite.method, ""]
    options = [peer for peer in peers if _is_ours(peer) and peer != "lanewise"]
    has_peer = not all(map(_is_ours, peers))
    ratios = {"× best": "lanewise"} if has_peer or not options else {}
    ratios |= {f"× {'best' if has_peer else 'default'}, {option}": option for option in options}
    lines += [
        f"| {suite.unit} | {' | '.join([*peers, *ratios])} |",
        "|---|" + "--:|" * (len(peers) + len(ratios)),
    ]
    notes = []
    for row in rows:
        cells = [
            _figure(suite.unit, row, row["seconds"][peer], machine)
            + "†" * (peer in row.get("differing", ()))
            if peer in row["seconds"]
            else "–"
            for peer in peers
        ]
        cells += [_ratio(lead(row, ours)) for ours in ratios.values()]
        lines.append(f"| {row['case']} | {' | '.join(cells)} |")
        if "note" in row:
            notes.append(f"- {row['case']}: {row['note']}.")
        if suite.unit == "µs" and "bytes" in row and "copy" in machine:
            share = _figure("% of copy", row, row["seconds"]["lanewise"], machine)
            notes.append(f"- {row['case']}: {share}% of copy.")
    notes += [line for heading, ours in ratios.items() for line in _means(heading, ours, rows)]
    return "\n".join([*lines, *[""] * bool(notes), *notes, ""])


def _summary(name, results):
    ratios = sorted(
        (lead(row), row["case"])
        for row in results["suites"][name]
        if "lanewise" in row["seconds"] and lead(row)
    )
    if not ratios or name.endswith("growth"):
        return None
    mean, (lowest, case) = statistics.geometric_mean(x for x, _ in ratios), ratios[0]
    title = f"{name[:3].upper()}: {SUITES[name].title[0].lower()}{SUITES[name].title[1:]}"
    return f"| {title} | {len(ratios)} | {_ratio(mean)} | {_ratio(lowest)} | {case} |"


def _heading(device, machine):
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    if device == "cpu":
        return f"## CPU\n\n{machine['cpu']}. {versions}.\n"
    copy = f"which copies {machine['copy'] / 1e12:.2f} TB/s"
    return f"## GPU\n\n{machine['gpu']}, {copy}, beside {machine['cpu']}. {versions}.\n"


def write_report():
    paths = {device: RESULTS / f"{device}.json" for device in ("gpu", "cpu")}
    saved = {
        device: json.loads(path.read_text()) for device, path in paths.items() if path.exists()
    }
    lines = [
        _summary(name, each) for each in saved.values() for name in SUITES if name in each["suites"]
    ]
    parts = ["\n".join([SUMMARY, *filter(None, lines), ""]), METHOD]
    for device, results in saved.items():
        parts.append(_heading(device, results["machine"]))
        parts += [table(name, results) for name in SUITES if name in results["suites"]]
    (DOCS / "performance.md").write_text("\n".join(parts))
    if len(saved) == len(paths):
        from benchmarks.chart import draw

        draw(saved, DOCS / "performance.svg")
