"""Products in every layout, and whole formulas."""

from benchmarks import formulas as f
from benchmarks.cases import Case, Random, jobs_for
from benchmarks.peers import ON_CPU, ON_GPU

BF16, F32 = "bfloat16", "float32"


def _halves(x):
    half = x.shape[1] // 2
    return x[:, :half], x[:, half:]


def _transposed(a, b):
    return a, b.T


def _channels_last(a, b):
    return a, b.swapaxes(1, 3).swapaxes(2, 3)


def _products(rows, columns, image):
    size, (n, c, h, w) = rows * columns, image

    def case(name, *bases, **more):
        return Case(name, f.product, tuple(Random(*base) for base in bases), **more)

    flat, matrix = (size,), (rows, columns)
    return [
        *(case(f"`a*b`, {d}", (flat, d), (flat, d)) for d in (F32, BF16, "int8")),
        case("row broadcast, bfloat16", (matrix, BF16), ((columns,), BF16)),
        case("column broadcast, bfloat16", (matrix, BF16), ((rows, 1), BF16)),
        case(f"{image} × ({c}, 1, 1), float32", (image, F32), ((c, 1, 1), F32)),
        *(
            case(f"`a * b.T`, {d}", (matrix, d), ((columns, rows), d), view=_transposed)
            for d in (F32, BF16)
        ),
        case(
            f"{image} channels first × last, bfloat16",
            *((image, BF16), ((n, h, w, c), BF16)),
            view=_channels_last,
        ),
        case("two halves of a tensor, bfloat16", ((rows, 2 * columns), BF16), view=_halves),
        case(
            "one operand offset by an element, bfloat16",
            *((flat, BF16), ((size + 1,), BF16)),
            view=lambda a, b: (a, b[1:]),
        ),
        case("bfloat16 × float32", (flat, BF16), (flat, F32)),
    ]


def _awkward(size):
    stepped = Case(
        "`a[::2] * b`, float32",
        f.product,
        (Random((2 * size,), F32), Random((size,), F32)),
        lambda a, b: (a[::2], b),
    )
    return [stepped] + [
        Case(
            f"rows of {n} × a row, float32",
            f.product,
            (Random((size // n, n), F32), Random((n,), F32)),
        )
        for n in (3, 7, 1001)
    ]


def _others(rows, columns):
    flat, vectors = (rows * columns,), Random((rows * columns // 3, 3), F32)
    return [
        Case("int64 `// 7`", f.by_seven, (Random(flat, "int64", -1e9, 1e9),)),
        Case("`a // b`, float32", f.floor_quotient, (Random(flat, F32),) * 2),
        Case("`cross`, float32", f.Builtin("cross"), (vectors, vectors)),
        Case("tanh-GELU, bfloat16", f.gelu, (Random(flat, BF16),)),
        Case(
            "SwiGLU on halves, bfloat16",
            f.gated_sigmoid,
            (Random((rows, 2 * columns), BF16),),
            _halves,
        ),
    ]


def even(device):
    positive = Random((2**26,), F32, 0.01, 20)
    cases = [
        *_products(8192, 8192, (64, 256, 56, 56)),
        *_others(8192, 8192),
        Case("`lgamma`, bfloat16", f.Builtin("lgamma"), (positive._replace(dtype=BF16),)),
        Case("`digamma`, float32", f.Builtin("digamma"), (positive,)),
        Case("Beta KL, float32", f.beta_kl, (positive, positive)),
    ]
    return jobs_for(cases, ON_GPU, device)


def odd(device):
    cases = _products(8191, 8193, (50, 96, 57, 57)) + _others(8191, 8193) + _awkward(8191 * 8193)
    return jobs_for(cases, ON_GPU, device)


def on_cpu(device):
    return jobs_for(_products(4096, 4096, (21, 256, 56, 56)) + _awkward(2**24), ON_CPU, device)


def formulas(device):
    def values(*bounds):
        return Random((2**18,), F32, *bounds)

    latitude, longitude, positive = values(-80, 80), values(-80, 80), values(0.01, 20)
    cases = [
        Case("tanh-GELU", f.gelu, (values(),)),
        Case("SwiGLU", f.swiglu, (values(), values())),
        Case("AdamW", f.adamw, (values(), values(), values(), positive)),
        Case("Black–Scholes", f.black_scholes, (values(5, 30), values(1, 100), values(0.25, 10))),
        Case("haversine", f.haversine, (latitude, longitude) * 2),
        Case("Beta KL", f.beta_kl, (positive, positive)),
    ]
    return jobs_for([case._replace(group="formulas") for case in cases], ON_CPU, device)
