"""Exported programs: they hold their kernels, and can be rid of them."""

import io
import math

import numpy as np
import pytest
import torch
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import lanewise as lw
import lanewise.torch
from tests.support.saved import packed, run_decomposed, run_saved
from tests.support.training import assert_agree, polar, sample, snake

EXACT = {"rtol": 0, "atol": 0, "equal_nan": True}
BATCH = ({0: Dim("batch")}, None)


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y):
        return self.function(x, y)


def through_a_file(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    return torch.export.load(io.BytesIO(file.getvalue()))


def reloaded(module, inputs, **options):
    return through_a_file(torch.export.export(module, inputs, **options))


def decomposed(program):
    program = program.run_decompositions(lanewise.torch.decompositions())
    assert not [x for x in program.graph.nodes if "lanewise" in str(x.target)]
    return program


def inputs(device, batch=4):
    return sample(device, batch, 5, 3, dtype=torch.float32).mT, sample(device, 3, 1).float()


@lw.kernel(static="activation")
def mixed(x, count, activation, mode=None, tiny=-0.0, huge=2**70):
    return activation(x) * count + (1 if mode else lw.copysign(2, tiny)) + huge / 2**69


@lw.kernel(tables="curve", like="x")
def graded_dropout(x, curve, seed, p=0.3):
    if lw.Random(seed).random() < p:
        return 0
    return x * curve[int(x * 3)] + lw.index(-1)


def varied(x, alpha):
    return (
        polar(x, alpha, scale=2),
        snake(x.mT, alpha.sum().double()).view(-1),
        snake.mean(x, alpha, axis=1),
        polar.sum(x, alpha, axis=0, keepdims=True),
        snake.foreach([x[0], alpha.bfloat16()], 2),
        lw.cross(x, alpha, dim=1),
        lw.smooth_l1_loss(x, alpha),
        mixed(x, x.shape[0], lw.tanh),
        mixed(x, 0.5 / x.shape[0], abs, "one"),
        graded_dropout(x, alpha.detach().expand(3, 2).reshape(-1), 7),
        lw.mul(x, 1 + 2j).imag,
    )


@pytest.mark.parametrize("strict", [False, True])
def test_a_saved_program_gives_the_same_bits_and_gradients(device, strict):
    module = reloaded(Calling(varied), inputs(device), dynamic_shapes=BATCH, strict=strict).module()
    assert_agree(module, varied, *inputs(device, 7), **EXACT)


def test_a_decomposed_program(device):
    program = decomposed(reloaded(Calling(varied), inputs(device), dynamic_shapes=BATCH))
    given = inputs(device, 7)
    torch.testing.assert_close(program.module()(*given), varied(*given), rtol=2e-5, atol=2e-6)


def test_a_program_keeps_the_function_that_was_exported():
    factor, x = 2, torch.ones(2)
    kernel = lw.kernel(lambda x, b: factor * x + b)
    first = reloaded(Calling(kernel), (x, x))
    factor = 100
    second = reloaded(Calling(kernel), (x, x))
    assert [each.module()(x, x)[0] for each in (first, second)] == [3, 101]


class Snake(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.alpha = torch.nn.Parameter(torch.rand(3, 1) + 0.5)

    def forward(self, x):
        return x + torch.sin(self.alpha * x) ** 2 / self.alpha / x.shape[-1]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.snake = torch.nn.Linear(5, 5), Snake()
        self.fused = lw.kernel(self.snake)

    def forward(self, x, y):
        return self.fused(self.linear(x)) + y


@pytest.mark.parametrize("strict", [False, True])
def test_a_modules_parameters_stay_parameters(strict):
    model, given = Model(), inputs("cpu")
    if strict and torch.__version__ < "2.10":
        with pytest.raises(RuntimeError, match=r"`Snake` captures tensors.*strict=False"):
            reloaded(model, given, strict=True)
        return
    module = reloaded(model, given, strict=strict).module()
    for each in (model, module):
        each.get_parameter("snake.alpha").data.mul_(2)
    results = [each(*given) for each in (model, module)]
    gradients = [
        torch.autograd.grad(y.sum(), each.get_parameter("snake.alpha"))
        for y, each in zip(results, (model, module), strict=True)
    ]
    torch.testing.assert_close(*zip(results, gradients, strict=True), **EXACT)


def test_the_outermost_forward_may_be_a_kernel():
    norm, x = torch.nn.LayerNorm(4), torch.randn(3, 4)
    expected = norm(x)
    norm.forward = lw.kernel(norm.forward)
    program = torch.export.export(norm, (x,))
    assert "lanewise" in str(program.graph)
    torch.testing.assert_close(program.module()(x), expected)


def test_inside_a_checkpoint():
    def run(x, alpha):
        return checkpoint(lambda y: snake(y, alpha).cos(), x * alpha, use_reentrant=False)

    assert_agree(reloaded(Calling(run), inputs("cpu")).module(), run, *inputs("cpu"))


def test_out():
    def update(x, y):
        lw.add(x[1:], x[:-1], out=x[1:])
        return polar.foreach([x, y], [y, x], out=([x, y], None, None))[1]

    def given():
        return torch.linspace(0, 1, 5), torch.linspace(1, 2, 5).half()

    program, expected = reloaded(Calling(update), given()), given()
    wanted = update(*expected), expected
    for each, tolerances in ((program, EXACT), (decomposed(program), {})):
        torch.testing.assert_close(
            (each.module()(*(found := given())), found), wanted, **tolerances
        )


def test_a_saved_program_compiles_and_is_exported_again():
    """An older compiler makes cotangents contiguous, and a gradient's sum follows their layout."""
    given = tuple(x.detach().contiguous().requires_grad_() for x in inputs("cpu"))
    module = reloaded(Calling(snake), given).module()
    torch.compiler.reset()
    assert_agree(torch.compile(module, backend="aot_eager", fullgraph=True), snake, *given, **EXACT)
    assert_agree(reloaded(module, given).module(), snake, *given, **EXACT)


def test_other_dtypes_are_refused():
    module = reloaded(Calling(snake), inputs("cpu")).module()
    with pytest.raises(TypeError, match="`snake` was saved for an array of float32, but is given"):
        module(*[x.double() for x in inputs("cpu")])


def test_a_transform_is_refused():
    with pytest.raises(lw.KernelError, match="cannot trace `snake` inside vmap"):
        reloaded(Calling(torch.vmap(lambda x, y: snake(x, y))), (torch.ones(2), torch.ones(2)))


class Negative(ValueError):
    pass


@lw.kernel
def checked(x, limit):
    assert limit < 6, "too long"
    if x < 0:
        raise Negative("x must not be negative")
    return x + limit


def test_errors_are_saved():
    def run(x, y):
        return checked(x, x.shape[0])

    program = reloaded(Calling(run), (torch.ones(2), None), dynamic_shapes=BATCH)
    assert program.module()(torch.ones(3), None).tolist() == [4, 4, 4]
    with pytest.raises(AssertionError, match="too long"):
        program.module()(torch.ones(6), None)
    with pytest.raises(ValueError, match="must not be negative") as caught:
        program.module()(torch.tensor([1.0, -1.0]), None)
    assert "at (1,)" in caught.value.__notes__[-1]
    with pytest.raises(lw.KernelError, match=r'`checked` cannot be turned.*errors="nan"'):
        decomposed(program)


def test_a_check_on_a_length_outlives_decomposition():
    lenient = lw.kernel(checked.__wrapped__, errors="nan")
    module = Calling(lambda x, y: lenient(x, x.shape[0]))
    program = decomposed(reloaded(module, (torch.ones(2), None), dynamic_shapes=BATCH))
    module = through_a_file(program).module()
    assert str(module(torch.tensor([1.0, -1.0]), None).tolist()) == "[3.0, nan]"
    with pytest.raises(RuntimeError, match="too long"):
        module(torch.ones(6), None)


@lw.kernel
def root(a):
    x = a
    while abs(x * x - a) > 1e-12 * a:
        x = (x + a / x) / 2
    return x


root.partials(lambda x, a: (0.5 / x,))


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 1)
    backward = staticmethod(lambda ctx, gradient: -3 * gradient)


def derivatives(function, x, order):
    found = [function(x)]
    for _ in range(order):
        found += torch.autograd.grad(found[-1].sum(), x, create_graph=True)
    return found


def test_rules_for_derivatives_are_saved():
    kernel = lw.kernel(lambda x: root(x + 1) * Reversed.apply(x) + lw.detach(x) * x)
    x = sample("cpu", 4)
    module = reloaded(Calling(lambda x, y: kernel(x)), (x, None)).module()
    torch.testing.assert_close(
        derivatives(lambda x: module(x, None), x, 3), derivatives(kernel, x, 3)
    )


def test_a_derivative_that_was_not_saved_is_refused():
    pair = lw.kernel(lambda x: (lw.sin(x), lw.cos(x)))
    pair.partials(lambda y, x: ((y[1],), (-y[0],)))
    x = sample("cpu", 4)
    module = reloaded(Calling(lambda x, y: pair(x)[0]), (x, None)).module()
    torch.testing.assert_close(derivatives(lambda x: module(x, None), x, 1)[1], x.cos())
    with pytest.raises(lw.KernelError, match="lacks this derivative"):
        derivatives(lambda x: module(x, None), x, 2)


def test_options_are_saved():
    x = torch.linspace(-3, 3, 1001)
    for options in ({"max_ulp": 256}, {"compute": "float64"}):
        kernel = lw.kernel(lambda x: lw.tanh(x) / 3 * lw.exp(x), **options)
        assert not torch.equal(kernel(x), lw.kernel(kernel.__wrapped__)(x))
        torch.testing.assert_close(run_saved(kernel, x), (kernel(x),), **EXACT)


def test_a_loop_is_written_out_unless_it_depends_on_data():
    @lw.kernel(tables="knots")
    def series(x, count, knots):
        total = 0.0
        for n in range(count):
            for k in range(n // 2):
                total += x**2 / (k + n)
        return total, torch.searchsorted(knots, x)

    given = sample("cpu", 9, requires_grad=False), 7, torch.linspace(0, 2, 11).double()
    torch.testing.assert_close(run_decomposed(series, *given), series(*given))
    with pytest.raises(lw.KernelError, match=r"`series` cannot .* more than 20,000"):
        run_decomposed(series, given[0], 10**9, given[2])
    with pytest.raises(lw.KernelError, match=r"`root` cannot .* depends on its data"):
        run_decomposed(root, given[0])
    with pytest.raises(lw.KernelError, match="or in `gcd`"):
        run_decomposed(lw.kernel(lambda n: math.gcd(n, 6)), torch.arange(3))


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint8", "uint32", "uint64"])
def test_decomposed_integers_keep_their_edges(dtype):
    @lw.kernel
    def edges(a, b, x):
        quotients = a // b, a % b, lw.div(a, b, rounding_mode="trunc")
        return *quotients, a << b, a >> b, a * b - 1, a < b, max(a, b), a**3, lw.cast(x, dtype)

    limits = np.iinfo(dtype)
    a = np.array([limits.min, limits.max, limits.max // 2 + 1, 0, 1, 7, 64], dtype)
    a = torch.from_numpy(np.concatenate([a, -a]))
    x = torch.tensor([math.nan, math.inf, -math.inf, -1.5, 2.0**63, 1e19, 300.7] * 2)
    found, expected = run_decomposed(edges, a, a[:, None], x), edges(a, a[:, None], x)
    assert [x.tolist() for x in found] == [x.tolist() for x in expected]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_function_that_pytorch_lacks_is_written_out(dtype):
    kernel = lw.kernel(
        lambda x: (
            math.cbrt(x),
            math.gamma(x),
            lw.silu(x),
            lw.hypot(x, 1e-30),
            lw.copysign(2, 0 / x),
        )
    )
    x = torch.tensor([0.3, 2.5, 11, -math.inf, 1e-30, -4.5], dtype=dtype)
    tolerances = EXACT | {"rtol": 4 * torch.finfo(dtype).eps}
    torch.testing.assert_close(run_decomposed(kernel, x), kernel(x), **tolerances)


def test_onnx(tmp_path):
    pytest.importorskip("onnxscript")
    runtime = pytest.importorskip("onnxruntime")

    def run(x, alpha):
        activated = lw.gelu(snake(x, alpha))
        return graded_dropout(x, alpha[:, 0].repeat(2), 7), snake.mean(activated, 2.0, axis=1)

    given = [tuple(x.detach().contiguous() for x in inputs("cpu", batch)) for batch in (4, 7)]
    program = decomposed(torch.export.export(Calling(run), given[0], dynamic_shapes=BATCH))
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    found = session.run(None, {"x": given[1][0].numpy(), "y": given[1][1].numpy()})
    torch.testing.assert_close(list(map(torch.from_numpy, found)), tree_leaves(run(*given[1])))


@lw.kernel
def add_norm_quantise(x, residual, weight, eps=1e-6):
    h = x + residual
    y = h * lw.rsqrt(lw.mean(h * h, axis=-1, keepdims=True, dtype="float32") + eps) * weight
    scale = lw.amax(abs(y), axis=-1, keepdims=True) / 448
    return h, y / scale, scale


@lw.kernel
def statistics(x):
    spread = x.var((0, 2)) + x.prod((0, 2)) + x.amin((0, 2))
    return spread, (x > 1).sum((0, 2)), (x > 1.4).any((0, 2))


def rows(x, alpha):
    labels = (x[..., 0] * 3).long()
    return (
        add_norm_quantise(x, alpha, x[0, 0]),
        statistics(x),
        lw.softmax(x, 1),
        lw.argmax(x, -1),
        lw.cross_entropy(x, labels),
        lw.sum(lw.mul(x, 1j), 0).imag,
    )


def test_reductions(device):
    program = reloaded(Calling(rows), inputs(device), dynamic_shapes=BATCH)
    modules = program.module(), decomposed(program).module()
    for given in (inputs(device, 7), inputs(device, 1)):
        torch.testing.assert_close(modules[0](*given), rows(*given), **EXACT)
        assert_agree(modules[0], rows, *given, rtol=2e-5, atol=2e-5, equal_nan=True)
        torch.testing.assert_close(modules[1](*given), rows(*given), equal_nan=True)


def test_a_reduction_is_refused_arrays_that_broadcast_in_another_way():
    kernel = lw.kernel(lambda x, y: x * y.sum(0))
    name, *_ = packed(kernel, torch.ones(2, 3), torch.ones(2, 3))
    for shapes in ([(2, 3), (1, 3)], [(4, 2, 3)] * 2, [(3,)] * 2):
        with pytest.raises(ValueError, match="broadcast in another way"):
            torch.ops.lanewise.saved(name, list(map(torch.ones, shapes)), [])
