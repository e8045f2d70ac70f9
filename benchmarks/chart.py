"""The README's chart: some rows of each device's results, as bars."""

import matplotlib as mpl
from matplotlib.figure import Figure

COLOURS = {
    "lanewise": "#0b63c5",
    "torch.compile": "#e69f00",
    "jax.jit": "#56a777",
    "PyTorch": "#9a9a9a",
}
GPU_ROWS = ("`a*b`, float32", "row", "`a * b.T`, bf", "tanh-GELU", "SwiGLU", "`lgamma`", "Beta KL")


def _bars(axes, title, rows, length):
    height = 0.8 / len(COLOURS)
    for position, (peer, colour) in enumerate(COLOURS.items()):
        shown = [(i, row) for i, row in enumerate(rows) if peer in row["seconds"]]
        places = [i - 0.4 + (position + 0.5) * height for i, _ in shown]
        lengths = [length(row, row["seconds"][peer]) for _, row in shown]
        axes.barh(places, lengths, height, color=colour, label=peer)
    axes.set_yticks(range(len(rows)), [row["case"].replace("`", "") for row in rows])
    axes.invert_yaxis()
    axes.set_title(title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)


def draw(saved, path):
    gpu, cpu = saved["gpu"], saved["cpu"]
    figure = Figure((10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    _bars(
        left,
        f"{gpu['machine']['gpu']}: % of copy bandwidth",
        [row for row in gpu["suites"]["gpu-layouts"] if row["case"].startswith(GPU_ROWS)],
        lambda row, seconds: 100 * row["bytes"] / seconds / gpu["machine"]["copy"],
    )
    _bars(
        right,
        "One CPU core, float32: times as fast as PyTorch",
        cpu["suites"]["cpu-formulas"],
        lambda row, seconds: row["seconds"]["PyTorch"] / seconds,
    )
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lanewise"}):
        figure.savefig(path, metadata={"Date": None})
