"""The stored format: what was once written is read, and nothing else is."""

import copy
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import lanewise as lw
import lanewise.torch
from lanewise.interop.torch.saving import SAVED
from lanewise.ops.catalogue import EVERY_OP
from lanewise.variants.stored.format import seal, unseal
from tests.support.saved import packed
from tests.support.training import snake


@lw.kernel(tables="curve")
def sampled(x, curve, count):
    assert count > 0
    rng, total = lw.Random(count), 0.0
    while total < x and x < 9:
        total += abs(lw.sin(curve[int(total)])) + rng.random()
    return (0.5, 1.5, 4.0)[int(total)] * total, abs(x * 1j), lw.bitcast(x, "int32") >> 3


@pytest.fixture(scope="module")
def call():
    return packed(sampled, torch.linspace(-1, 10, 23), torch.linspace(0, 1, 5), 3)


def run(name, call):
    return torch.ops.lanewise.saved(name, *call[1:])


def test_any_change_to_the_text_is_an_error(call):
    name, choices = call[0], random.Random(0)
    places = [*range(50), *choices.sample(range(len(name)), 100)]
    texts = [name[:i] + ("0" if name[i] != "0" else "1") + name[i + 1 :] for i in places]
    for text in (*texts, name[:-1], name[:40], ""):
        with pytest.raises(RuntimeError, match="is damaged"):
            run(text, call)


def test_a_newer_version_is_refused(call):
    with pytest.raises(RuntimeError, match=r"saved in version 2 .* upgrade"):
        run(call[0].replace("lanewise 1", "lanewise 2"), call)


def with_nodes(call, *nodes):
    """Leaves 0 to 4 are an element, a table's address, length and stride, and a number."""
    document = unseal(call[0])
    results = [[4 + len(nodes), "float32"]] * 3
    document["kernel"] |= {"nodes": nodes, "results": results, "failures": []}
    return seal(document)


TRUE, LEAF = ["const", "bool", [], True], ["carried", "bool", [], False]


@pytest.mark.parametrize(
    "nodes",
    [
        [["teleport", "float32", [0]]],
        [["add", "float32", [0, 4]]],
        [["add", "float32", [0]]],
        [["add", "float32", [0, 5]]],
        [["add", "float32", [0, -1]]],
        [["sin", "float32", [0, 0]]],
        [["sin", "int64", [4]]],
        [["polygamma", "float32", [0], "two"]],
        [["const", "float32", [], 0.1]],
        [["const", "float32", [], "0; call @abort()"]],
        [["bitcast", "float32", [4]]],
        [["lookup", "float32", [4], []]],
        [["input", "float32", [], [7, 0]]],
        [["number", "float64", [], 99]],
        [["gather", "float32", [1, 1]]],
        [["cast", "uint64", [4]], ["read", "float32", [5, 4]]],
        [["read", "float64", [1, 4]]],
        [["cast", "float32", [1]]],
        [LEAF],
        [TRUE, LEAF, ["loop", "bool", [6, 6, 5]], ["result", "bool", [7], 0]],
        [TRUE, LEAF, ["loop", "bool", [6, 5, 0]], ["result", "bool", [7], 0]],
        [TRUE, LEAF, ["loop", "bool", [6, 5, 5]], ["result", "bool", [7], 1]],
        [TRUE, LEAF, ["loop", "bool", [6, 5, 5]]],
    ],
    ids=lambda nodes: "-".join(x[0] for x in nodes),
)
def test_an_ill_formed_graph_is_an_error_whatever_its_checksum(call, nodes):
    with pytest.raises(RuntimeError, match="is damaged"):
        run(with_nodes(call, *nodes), call)


@pytest.mark.parametrize(("offset", "entry"), [(2**40, 1), (-(2**40), 0), (9, 0.5)])
def test_a_read_stays_within_its_table(call, offset, entry):
    name = with_nodes(call, ["const", "int64", [], offset], ["read", "float32", [1, 5]])
    assert run(name, call)[0].tolist() == [entry] * 23


def mutated(document, choices):
    """With one entry, at any depth, replaced by another of the document's or by an odd value."""
    document, places = copy.deepcopy(document), []
    pending = [document]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])
    holder, key = choices.choice(places)
    alike = [x[i] for x, i in places if type(x[i]) is type(holder[key])]
    holder[key] = copy.deepcopy(choices.choice(choices.choice([alike, alike, ODD])))
    return document


ODD = [None, -1, 2**70, 0.5, "", [], {}, True, "float16", "complex64"]


def test_a_graph_that_passes_verification_becomes_a_program(call):
    document, choices, accepted = unseal(call[0]), random.Random(0), 0
    for _ in range(150):
        try:
            site = SAVED[seal(mutated(document, choices))]
        except RuntimeError as error:
            assert "is damaged" in str(error)
            continue
        (values,) = site.rows(*call[1:])
        try:
            launch = site.job.launch(site.job.describe(values))
        except (TypeError, ValueError, AssertionError) as error:
            assert "was saved for" in str(error) or "axis" in str(error) or error.__notes__
            continue
        accepted += launch.program.size > 0
    assert accepted > 10


def test_the_manual_shows_what_is_written():
    page = (Path(__file__).parents[3] / "docs/export.md").read_text()
    shown = json.loads(page.partition("```json")[2].partition("```")[0])
    assert shown == unseal(packed(snake, torch.ones(2, 3), 2.0)[0])


# Each file in `stored` was written once, by the release of its format, and must never be replaced.
STORED = Path(__file__).parent / "stored"


def test_no_operation_that_a_file_may_name_is_gone():
    for name, operands in json.loads((STORED / "version1-operations.json").read_text()).items():
        assert len(EVERY_OP[name].operands.split()) == operands


@lw.kernel(tables="curve", max_ulp=4)
def stored_graded(x, curve, seed):
    assert seed >= 0, "the seed is negative"
    steps = 0
    while x > 1:
        x, steps = x / 3, steps + 1
    return 0 if lw.Random(seed).random() < 0.3 else curve[steps] * lw.exp(x) + lw.index(-1)


class StoredModel(torch.nn.Module):
    """What `version1-torch2.13.pt2` was exported from, with a dynamic batch."""

    def forward(self, x):
        affine = lw.kernel(lambda x, b: 2 * x + b)
        graded = stored_graded(x, x[0], x.shape[0])
        return affine(x, x), graded, lw.softmax(x.bfloat16(), -1), snake.mean(x, 0.5, axis=0)


LOADING = """
import sys, torch, lanewise as lw, lanewise.torch

class Other(torch.nn.Module):
    def forward(self, x):
        return lw.kernel(lambda x, b: 100 * x + b)(x, x)

x = torch.linspace(-3, 30, 20).reshape(5, 4)
torch.export.export(Other(), (x,))
torch.save(torch.export.load(sys.argv[1]).module()(x), sys.argv[2])
"""


@pytest.mark.skipif(torch.__version__ < "2.13", reason="PyTorch 2.13 wrote the file")
def test_a_file_of_version_1_runs_in_a_process_with_other_kernels(tmp_path):
    script, results = tmp_path / "load.py", tmp_path / "results.pt"
    script.write_text(LOADING)
    subprocess.run([sys.executable, script, STORED / "version1-torch2.13.pt2", results], check=True)
    x, found = torch.linspace(-3, 30, 20).reshape(5, 4), torch.load(results)
    torch.testing.assert_close(found[0], 3 * x)
    torch.testing.assert_close(found, StoredModel()(x), rtol=0, atol=0, equal_nan=True)
