"""The tables of the benchmark. A suite's function lists its jobs, and each job gives one row."""

from typing import NamedTuple


class Suite(NamedTuple):
    device: str
    function: str
    """As "module.function", in this package."""
    cores: int | None
    unit: str
    title: str
    method: str


_SHARE = "% of copy"
_EACH = "ns an element"
_SPECIAL = (
    "Arguments are uniform over ranges that cross each function's change of method, and each "
    "element of a polynomial has its own degree, from 0 to 20."
)
_MODELS = (
    "Two operands of 2^26 elements; device time alone. Both passes count eight arrays. The maths "
    "was tuned on the first six formulas, and the other six were held out. Where both "
    "gradients are equal, as for capped logits, `torch.compile` writes one tensor and we two: "
    "two leaves that adopt views of one tensor accumulate wrongly in PyTorch 2.13."
)

SUITES = {
    "gpu-layouts": Suite(
        "cuda",
        "layouts.even",
        None,
        _SHARE,
        "Layouts and formulas",
        "2^26 elements or 8192×8192, unless the row says otherwise.",
    ),
    "gpu-odd": Suite(
        "cuda", "layouts.odd", None, _SHARE, "Odd sizes", "8191×8193, or (50,96,57,57)."
    ),
    "gpu-functions": Suite("cuda", "functions.on_gpu", None, _SHARE, "Functions", "2^26 elements."),
    "gpu-special": Suite(
        "cuda", "special.jobs", None, _SHARE, "Special functions", f"2^25 elements. {_SPECIAL}"
    ),
    "gpu-loops": Suite(
        "cuda",
        "loops.jobs",
        None,
        _EACH,
        "Loops",
        "2^24 elements. CuPy runs the same steps in an `ElementwiseKernel`. By default it fuses "
        "products with sums, which changes results; the other column is with `--fmad=false`. The "
        "last six rows are cases that the engine was not tuned on, apart from bisection.",
    ),
    "gpu-tables": Suite(
        "cuda",
        "tables.on_gpu",
        None,
        _SHARE,
        "Tables",
        "Random indices into 256 entries. The table's own bytes are not counted. PyTorch takes "
        "no bytes as indices, so it widens them first.",
    ),
    "gpu-bfloat16": Suite(
        "cuda", "models.in_bfloat16", None, _SHARE, "Models' formulas in bfloat16", _MODELS
    ),
    "gpu-float32": Suite(
        "cuda", "models.in_float32", None, _SHARE, "Models' formulas in float32", _MODELS
    ),
    "gpu-training": Suite(
        "cuda",
        "training.jobs",
        None,
        "µs",
        "Training",
        "Forward and backward. Large is 2^26 elements and small 2^12. The large SwiGLU and Snake "
        "are device time alone; the other rows include the host's.",
    ),
    "gpu-compiled": Suite(
        "cuda",
        "training.compiled_models",
        None,
        "µs",
        "A compiled model",
        "Both passes through two SwiGLU blocks of 1,024 by 2,048 in bfloat16, with host time. "
        "The first column is the compiled model with a kernel as its activation. The host's time "
        "is noisy, so each figure is a median of 7 batches or more.",
    ),
    "gpu-random": Suite(
        "cuda",
        "sampling.on_gpu",
        None,
        _SHARE,
        "Random numbers and float8",
        "2^27 elements; device time alone. Dropout counts two arrays a pass, and AdamW seven.",
    ),
    "gpu-rows": Suite(
        "cuda",
        "rows.on_gpu",
        None,
        _SHARE,
        "Rows",
        "bfloat16, 2^27 elements in rows of the length shown; device time alone. Both passes of a "
        "norm count five arrays, and of cross-entropy three. The rows from float8 to the sums are "
        "PyTorch functions, given unchanged to `lw.kernel`.",
    ),
    "gpu-small-rows": Suite(
        "cuda", "rows.small_calls", None, "µs", "Small calls on rows", "4×1024, bfloat16."
    ),
    "gpu-calls": Suite("cuda", "calls.jobs", None, "µs", "Small calls", "1,024 elements."),
    "gpu-startup": Suite(
        "cuda",
        "startup.jobs",
        None,
        "ms",
        "First calls",
        "Each in a new process, with empty caches and `CUDA_CACHE_DISABLE=1`.",
    ),
    "gpu-growth": Suite("cuda", "growth.jobs", None, _EACH, "Growth", "`a*b`, float32."),
    "cpu-formulas": Suite(
        "cpu", "layouts.formulas", 1, _EACH, "Formulas, one core", "float32, 2^18 elements."
    ),
    "cpu-functions": Suite(
        "cpu",
        "functions.on_cpu",
        1,
        _EACH,
        "Functions, one core",
        "2^18 elements. The NumPy column is SciPy where NumPy has no such function.",
    ),
    "cpu-special": Suite(
        "cpu", "special.jobs", 1, _EACH, "Special functions, one core", f"2^18 elements. {_SPECIAL}"
    ),
    "cpu-models": Suite(
        "cpu",
        "models.on_cpu",
        1,
        _EACH,
        "Models' formulas with `max_ulp`, one core",
        "float32, 2^18 elements. The ratios are to our own default.",
    ),
    "cpu-cheap": Suite(
        "cpu",
        "models.functions",
        1,
        _EACH,
        "Functions with `max_ulp`, one core",
        "float32, 2^18 elements.",
    ),
    "cpu-loops": Suite(
        "cpu",
        "loops.jobs",
        1,
        _EACH,
        "Loops, one core",
        "2^16 elements. Numba runs the same Python function, without `fastmath`. The last six "
        "rows are cases that the engine was not tuned on, apart from the least factor.",
    ),
    "cpu-tables": Suite(
        "cpu", "tables.on_cpu", 1, _EACH, "Tables, one core", "2^18 elements; floats are float64."
    ),
    "cpu-random": Suite(
        "cpu",
        "sampling.on_cpu",
        1,
        _EACH,
        "Random numbers and float8, one core",
        "2^18 elements or draws. lanewise sums 128 normal draws in a loop; NumPy only makes them.",
    ),
    "cpu-layouts": Suite(
        "cpu", "layouts.on_cpu", 2, _EACH, "Layouts, two cores", "2^24 elements or 4096×4096."
    ),
    "cpu-rows": Suite(
        "cpu",
        "rows.on_cpu",
        2,
        _EACH,
        "Rows, two cores",
        "Forward, float32, 2^22 elements in rows of the length shown.",
    ),
    "cpu-training": Suite(
        "cpu",
        "training.jobs",
        2,
        "µs",
        "Training, two cores",
        "Forward and backward. Large is 2^22 elements and small 2^12.",
    ),
    "cpu-calls": Suite("cpu", "calls.jobs", 1, "µs", "Small calls", "8 elements."),
    "cpu-startup": Suite(
        "cpu",
        "startup.jobs",
        1,
        "ms",
        "First calls",
        "Each in a new process, with NumPy already imported; the best of seven.",
    ),
    "cpu-growth": Suite("cpu", "growth.jobs", 2, _EACH, "Growth", "float32, on two cores."),
}
