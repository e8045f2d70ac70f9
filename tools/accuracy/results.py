"""What has been measured, as JSON that later runs, on any machine, add to."""

from __future__ import annotations

import functools
import json
import math
from pathlib import Path
from typing import NamedTuple

from tools.accuracy.subjects import Subject

PROJECT_RESULTS = Path(__file__).with_name("results.json")


class Finding(NamedTuple):
    """The outcome of one step (sample, sweep or compare) for one subject."""

    inputs: int
    error: float | None = None
    input: str | None = None  # The worst; for a comparison, one whose results differ.
    exhaustive: bool = False
    peer_error: float | None = None
    peer: str | None = None  # Its version and device.
    different: int | None = None  # How many results differ between the CPU and the GPU.


# By `Subject.key`, then by step.
Results = dict[str, dict[str, Finding]]


def load(path: Path) -> Results:
    """The results in a file; none if it does not exist yet."""
    results: Results = {}
    for row in json.loads(path.read_text()) if path.exists() else []:
        key, step = row.pop("subject"), row.pop("step")
        errors = {name: float(row[name]) for name in ("error", "peer_error") if name in row}
        results.setdefault(key, {})[step] = Finding(**row | errors)
    return results


def _row(key: str, step: str, finding: Finding) -> str:
    fields = {name: value for name, value in finding._asdict().items() if value is not None}
    for name in {"error", "peer_error"} & fields.keys():
        fields[name] = round(fields[name], 4) if math.isfinite(fields[name]) else "inf"
    return json.dumps({"subject": key, "step": step, **fields})


def merge_into(path: Path, new: Results) -> None:
    """Add results to a file, replacing earlier ones of the same subject and step."""
    merged = load(path)
    for key, steps in new.items():
        merged.setdefault(key, {}).update(steps)
    rows = [_row(key, *step) for key in sorted(merged) for step in sorted(merged[key].items())]
    draft = path.with_name(path.name + ".part")
    draft.write_text("[\n" + ",\n".join(rows) + "\n]\n")
    draft.replace(path)


def worst_finding(steps: dict[str, Finding]) -> Finding | None:
    measured = [finding for finding in steps.values() if finding.error is not None]
    return max(measured, key=lambda finding: finding.error or 0.0, default=None)


@functools.cache
def project_results() -> Results:
    return load(PROJECT_RESULTS)


def recorded_inputs(subject: Subject) -> list[str]:
    steps = project_results().get(subject.key, {})
    return [finding.input for finding in steps.values() if finding.input]


def faults(subject: Subject, finding: Finding) -> list[str]:
    """The promises that a finding shows to be broken."""
    found = []
    if finding.error is not None and subject.bound is not None and finding.error > subject.bound:
        found.append(f"above the bound of {subject.bound:g} ULP")
    if finding.different:
        found.append(f"{finding.different} results differ between the devices")
    return found
