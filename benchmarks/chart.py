"""The README's chart: some rows of each device's results, as bars."""

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.patches import Patch

COLOURS = {
    "lanewise": "#0b63c5",
    "torch.compile": "#e69f00",
    "jax.jit": "#56a777",
    "PyTorch": "#9a9a9a",
    "CuPy": "#b0579b",
    "Numba": "#7a4f1d",
}
# For each suite, how the cases that are shown begin.
FORMULAS = {
    "gpu-layouts": ("`a*b`, float32", "`a * b.T`, bf", "tanh-GELU", "Beta KL"),
    "gpu-bfloat16": ("Mish with a bias", "focal loss"),
}
ROWS = (
    *("RMSNorm, 4,096", "RMSNorm, both passes, 4,096", "LayerNorm, both passes, 4,096"),
    *("softmax, 4,096", "softmax, 32,768", "cross-entropy, both passes, 50,257", "residual"),
)
LOOPS = ("Collatz", "escape time", "Euclid", "Kepler", "bisection")


def _chosen(results, starts):
    suites = results["suites"]
    return [row for name in starts for row in suites[name] if row["case"].startswith(starts[name])]


def _bars(axes, title, rows, length):
    height = 0.8 / max(len(COLOURS.keys() & row["seconds"]) for row in rows)
    for i, row in enumerate(rows):
        peers = [peer for peer in COLOURS if peer in row["seconds"]]
        for position, peer in enumerate(peers):
            place = i + (position + 0.5 - len(peers) / 2) * height
            axes.barh(place, length(row, row["seconds"][peer]), height, color=COLOURS[peer])
    axes.set_yticks(range(len(rows)), [row["case"].replace("`", "") for row in rows])
    axes.invert_yaxis()
    axes.set_title(title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)


def draw(saved, path):
    gpu, cpu = saved["gpu"], saved["cpu"]
    card, figure = gpu["machine"]["gpu"].split()[1], Figure((11, 7.5), layout="constrained")
    formulas, loops, rows, one_core = figure.subplots(2, 2).flat

    def share(row, seconds):
        return 100 * row["bytes"] / seconds / gpu["machine"]["copy"]

    def lead(row, seconds):
        return (
            row["seconds"].get("PyTorch") or row["seconds"].get("CuPy") or row["seconds"]["Numba"]
        ) / seconds

    _bars(formulas, f"{card}: % of copy (the last four in bfloat16)", _chosen(gpu, FORMULAS), share)
    _bars(rows, f"{card}, rows in bfloat16: % of copy", _chosen(gpu, {"gpu-rows": ROWS}), share)
    _bars(
        loops, f"{card}, loops: times as fast as CUDA C", _chosen(gpu, {"gpu-loops": LOOPS}), lead
    )
    shown = _chosen(cpu, {"cpu-formulas": "", "cpu-loops": LOOPS[:2]})
    _bars(one_core, "One CPU core: times PyTorch, or Numba", shown, lead)
    patches = [Patch(color=colour, label=peer) for peer, colour in COLOURS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches))
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lanewise"}):
        figure.savefig(path, metadata={"Date": None})
