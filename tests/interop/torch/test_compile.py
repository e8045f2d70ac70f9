"""Kernels inside torch.compile, with no graph break."""

import functools
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import lanewise as lw
from tests.support.training import assert_agree, eager_snake, polar, sample, snake


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, backend=backend, fullgraph=True, **options)


def everything(x, alpha):
    hidden = snake(x, alpha=alpha)
    first, second, flags = polar(hidden, alpha, scale=2)
    totals = snake.sum(first, alpha, axis=(0, -1), keepdims=True), snake.mean(second, 1.5)
    lists = polar.foreach([first, alpha], [second, 0.5], scale=alpha)
    losses = lw.huber_loss(first, second, delta=0.25), lw.mse_loss_backward(alpha, first, second)
    return flags, totals, lists, losses, lw.cross(first, second, dim=1), lw.tanh(x.mT)


@pytest.mark.parametrize(("backend", "dynamic"), [("eager", False), ("inductor", True)])
def test_forward_and_backward(device, backend, dynamic):
    counter = CompileCounterWithBackend(backend)
    function = compiled(everything, counter, dynamic=dynamic)
    for shape in [(2, 3, 4), (5, 3, 7)] if dynamic else [(2, 3, 4)]:
        assert_agree(function, everything, sample(device, *shape), sample(device, 3, 1))
    assert counter.frame_count == 1


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_changing_numbers_are_neither_stale_nor_compiled_in(device, backend):
    @lw.kernel
    def step(x, rate, count):
        return x * rate + count

    def run(x, rate, count):
        return step(x, rate, count), step.foreach([x, x], 2 * rate, count + 1)

    counter, x = CompileCounterWithBackend(backend), sample(device, 3)
    function = compiled(run, counter)
    for count, rate in enumerate([0.1, 0.2, 1 / 3, 1e-300, 7.5, -2.0], 2):
        assert_agree(function, run, x, rate, count, rtol=0, atol=0)
    assert counter.frame_count == 2


def test_a_changing_option_of_a_loss_and_a_failed_check(device):
    @lw.kernel
    def bounded(x, limit):
        assert limit < 1, f"{limit} is too much"
        return min(x, limit)

    def run(x, delta):
        return lw.huber_loss(bounded(x, delta), x, delta=delta)

    counter, x = CompileCounterWithBackend("aot_eager"), sample(device, 3)
    function = compiled(run, counter)
    for delta in (0.1, 0.2, 0.3, 0.4):
        assert_agree(function, run, x, delta, rtol=0, atol=0)
    with pytest.raises(AssertionError, match=r"1\.5 is too much"):
        function(x, 1.5)
    assert counter.frame_count == 2


def test_constants_and_static_values(device):
    @lw.kernel(static=("n", "activation"))
    def power(x, n, activation, mode, shift):
        return activation(x) ** n + (shift if mode == "shift" else 0)

    def run(x, n, activation):
        return (
            power(x, n, activation, "shift", np.float32(0.5)),
            power(x, 2.5, activation, None, 1j),
            lw.copysign(x, 0.0) - lw.copysign(x, -0.0),
            lw.cast(x, torch.float32),
            lw.mul(x, np.sqrt(2 / np.pi)),
            snake.foreach([], 2.0),
        )

    function, x = compiled(run), sample(device, 3)
    for arguments in [(2, lw.sin), (3, lw.sin), (4, lw.sin), (4, lw.cos), (4, lambda x: x + 1)]:
        assert_agree(function, run, x, *arguments, rtol=0, atol=0)


class Scaling:
    def __init__(self, factor):
        self.factor = factor

    def apply(self, x):
        return self.factor * x


def test_each_static_function_is_told_from_the_others():
    def closure(factor):
        return lambda x: factor * x

    apply = lw.kernel(lambda x, f: f(x), static="f")
    function, x = compiled(lambda x, f: apply(x, f), "eager"), torch.tensor([-1.0])
    given = closure(2), closure(3), Scaling(4).apply, torch.abs
    assert [function(x, f).item() for f in given] == [-2, -3, -4, 1]
    function = compiled(lambda x, f: apply(x, functools.partial(f)), "eager")
    assert [function(x, f).item() for f in given[:2]] == [-2, -3]


def test_each_kernel_is_told_from_the_others(device):
    function, x = compiled(lambda kernel, x: kernel(x)), sample(device, 3)
    for factor in (2, 3):
        torch.testing.assert_close(function(lw.kernel(lambda x, k=factor: k * x), x), factor * x)
    torch.testing.assert_close(compiled(lw.sin)(x), x.sin())


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_out(device, backend):
    def update(xs, total):
        assert snake(xs[0], 2.0, out=xs[0]) is xs[0]
        lw.add(xs[1][1:], xs[1][:-1], out=xs[1][1:])
        extra = polar.foreach(xs, xs[::-1], out=(xs, None, None))[1]
        lw.cross(xs[0], xs[1], out=xs[1])
        lw.mse_loss(xs[0], xs[1], out=total)
        return extra

    ours = [sample(device, 3, dtype=torch.float32, requires_grad=False) for _ in range(2)]
    theirs, totals = [x.clone() for x in ours], [ours[0].sum(), ours[0].sum()]
    saved = (sample(device, 3) * ours[0]).sum()
    results = compiled(update, backend)(ours, totals[0]), update(theirs, totals[1])
    torch.testing.assert_close((results[0], ours, totals[0]), (results[1], theirs, totals[1]))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.backward()


def test_out_takes_results_that_lack_an_axis(device):
    with_sums = lw.kernel(lambda x: (2 * x, lw.sum(x, -1)))

    def update(x, doubled, sums):
        return with_sums(x, out=(doubled, None))[1], with_sums(x, out=(None, sums))[0]

    x = torch.arange(6.0, device=device).reshape(2, 3)
    outs = torch.empty_like(x), x.new_empty(2)
    made = compiled(update, dynamic=True)(x, *outs)
    for doubled, sums in (outs, made[::-1]):
        assert (doubled.tolist(), sums.tolist()) == ([[0, 2, 4], [6, 8, 10]], [3, 12])


def test_out_is_refused_where_a_gradient_is_needed(device):
    x = sample(device, 3)
    with pytest.raises(RuntimeError, match="out= cannot be differentiated"):
        compiled(lambda x: snake(x, 2.0, out=torch.empty_like(x)))(x)


def test_transforms_inside(device):
    def derivatives(function):
        def run(x, alpha):
            per_sample = torch.func.vmap(torch.func.grad(lambda x: function(x, alpha).sum()))
            with forward_ad.dual_level():
                dual = forward_ad.unpack_dual(function(forward_ad.make_dual(x, x), alpha))
            return per_sample(x), torch.func.jvp(function, (x, alpha), (x, alpha)), dual.tangent

        return run

    inputs = [sample(device, *shape, requires_grad=False) for shape in [(2, 3), (3,)]]
    torch.testing.assert_close(
        compiled(derivatives(snake))(*inputs), derivatives(eager_snake)(*inputs)
    )


def test_a_length_that_depends_on_data(device):
    def run(x):
        chosen = x[x > 1]
        return snake.mean(chosen, chosen), snake(chosen, 2.0).sum()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_agree(compiled(run), run, sample(device, 20))


def test_numpy_arrays_are_left_to_run_outside_the_graph():
    function = torch.compile(lambda x: snake(x, 2.0), backend="eager")
    x = np.linspace(0, 1, 5)
    np.testing.assert_array_equal(function(x), snake(x, 2.0))


def test_dynamo_stays_out_of_the_engine_when_it_leaves_a_frame_to_python(device):
    cube, x = lw.kernel(lambda x: x**3), sample(device, 3)
    loss, graphs = cube.sum(x), []

    @torch.compiler.disable(recursive=False)
    def uncompiled():
        loss.backward()
        return cube(x.detach()[1:])

    result = torch.compile(lambda: uncompiled(), backend=lambda g, _: graphs.append(g) or g)()
    torch.testing.assert_close((result, x.grad), (x[1:] ** 3, 3 * x**2))
    assert not graphs


def test_inside_a_checkpoint(device):
    def run(x, alpha):
        return checkpoint(lambda *x: snake(snake(*x), 2.0), x, alpha, use_reentrant=False)

    assert_agree(compiled(run), run, sample(device, 2, 3), sample(device, 3))


def test_a_compiled_call_may_be_the_first(device):
    script = f"""
        import lanewise as lw
        import torch

        square = lw.kernel(lambda x: x * x)

        @torch.compile(fullgraph=True, backend="aot_eager")
        def run(x):
            return lw.mse_loss(square(lw.exp2(x)), 0.0)

        x = torch.ones(1, device="{device}", requires_grad=True)
        first = run(x)
        first.backward()
        import colorsys  # a new module must not invalidate the graph
        with torch.compiler.set_stance("fail_on_recompile"):
            print(first.item(), run(x).item(), round(x.grad.item(), 2))
    """
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
    assert output.split()[-3:] == ["16.0", "16.0", "44.36"]


def test_a_hessian_inside():
    x = torch.tensor([1.0, 2.0])
    cubes = lw.kernel(lambda x: x**3)
    hessian = torch.compile(
        torch.func.hessian(lambda x: cubes.sum(x)), fullgraph=True, backend="aot_eager"
    )
    assert hessian(x).tolist() == [[6, 0], [0, 12]]


GAIN = 1.0
by_gain = lw.kernel(lambda x: x * GAIN)


def assigning_a_global(x):
    global GAIN
    GAIN = 2.0
    return by_gain(x)


def assigning_a_closure_variable():
    gain = 1.0
    kernel = lw.kernel(lambda x: x * gain)

    def run(x):
        nonlocal gain
        gain *= 2
        return kernel(x)

    return run


class Annealed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.calls = 1.0, 0
        self.kernel = lw.kernel(lambda x: x * self.gain)

    def forward(self, x, anneal=True):
        self.calls += 1
        if anneal:
            self.gain *= 2
        return self.kernel(x)


@pytest.mark.parametrize(
    "function", [assigning_a_global, assigning_a_closure_variable(), Annealed()]
)
def test_a_kernel_never_reads_a_value_that_the_compiled_function_replaced(function):
    with pytest.raises(RuntimeError, match="that the compiled function assigns"):
        torch.compile(function, fullgraph=True, backend="eager")(torch.ones(1))


def test_other_assignments_are_no_obstacle():
    assert torch.compile(Annealed(), fullgraph=True, backend="eager")(torch.ones(1), False) == 1


@pytest.mark.parametrize("form", ["call", "sum", "foreach"])
def test_a_compiled_backward_pass_refuses_a_variable_that_has_changed(form):
    gain = 2.0
    kernel = lw.kernel(lambda x: x * x * gain)
    forms = {"call": kernel, "sum": kernel.sum, "foreach": lambda x: kernel.foreach([x, x])[0]}
    function = compiled(lambda x: forms[form](x).sum(), "aot_eager")
    x = torch.ones(3, requires_grad=True)
    loss = function(x)
    gain = 3.0
    with pytest.raises(RuntimeError, match="has changed since the forward pass"):
        loss.backward()
    assert torch.autograd.grad(function(x), x)[0].tolist() == [6, 6, 6]


def test_a_variable_may_change_between_whole_passes_of_any_kind():
    gain = 2.0
    kernel, x = lw.kernel(lambda x: x * x * gain), torch.ones(1, requires_grad=True)
    compiled(lambda x: kernel(x), "aot_eager")(x)
    gain = 3.0
    assert compiled(torch.func.grad(lambda x: kernel.sum(x)), "aot_eager")(x.detach()) == 6
    compiled(lambda x: kernel(x), "aot_eager")(x)
    gain = 4.0
    loss = kernel.sum(x)
    with FlopCounterMode(display=False):
        assert torch.autograd.grad(loss, x)[0] == 8


class Scaled(torch.nn.Module):
    def __init__(self, device):
        super().__init__()
        self.alpha = torch.nn.Parameter(sample(device, 3))
        self.register_buffer("shift", sample(device, 1, requires_grad=False))

    def forward(self, x):
        return torch.sin(x * self.alpha.view(1, -1)) + self.shift


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_modules_parameters_are_inputs_of_the_graph(device, backend):
    module, x = Scaled(device), sample(device, 2, 3)
    kernel, counter = lw.kernel(module), CompileCounterWithBackend(backend)
    function = compiled(lambda x, _: kernel(x) * module.alpha + kernel.sum(x), counter)

    def expected(x, _):
        return module(x) * module.alpha + module(x).sum()

    assert_agree(function, expected, x, module.alpha)
    module.shift += 1
    assert_agree(function, expected, x, module.alpha)
    module.alpha = torch.nn.Parameter(sample(device, 3))
    assert_agree(function, expected, x, module.alpha)
    assert counter.frame_count == 1


OFFSET = torch.tensor(0.5)


def test_captured_globals_closures_and_tables(device, monkeypatch):
    curve, weight = np.array([1.0, 4.0, 9.0]), sample(device, 3)
    kernel = lw.kernel(lambda x: curve[int(2 * x)] * weight + OFFSET)
    function = compiled(lambda x, _: (kernel(x), kernel.foreach([x, x[0]])))
    x = sample(device, 2, 3, high=1.4, requires_grad=False)

    def expected(x, _):
        y = torch.from_numpy(curve).to(device)[(2 * x).long()] * weight + OFFSET
        return y, [y, y[0]]

    assert_agree(function, expected, x, weight)
    curve[1], weight = 7, sample(device, 2, 3)[0].detach().requires_grad_()
    monkeypatch.setitem(globals(), "OFFSET", torch.tensor(2.0))
    assert_agree(function, expected, x, weight)
    sliced = lw.kernel(lambda x: curve[1:][int(x)])
    with pytest.raises(RuntimeError, match="view of a captured NumPy array"):
        compiled(lambda x: sliced(x))(x)


CACHED = """
import sys, torch, lanewise as lw
from torch._dynamo.utils import counters

dtype, power = sys.argv[1], int(sys.argv[2])
kernel, other = lw.kernel(lambda x, y: lw.cast(x**power * y, dtype)), lw.kernel(lambda x: -x)
# Its backward step reads a captured array, and a total that the forward one saved.
row = torch.ones(10_000, requires_grad=True)
centred = lw.kernel(lambda y: (row - row.mean()) * y)
if sys.argv[3:]:
    torch.compile(lambda x: other(x), backend="eager")(torch.ones(1))
x, y = torch.full((2, 3), 2.0, requires_grad=True), torch.ones(3, requires_grad=True)
total = torch.compile(lambda x, y: kernel.mean(x, y) + centred(y[0])[0], fullgraph=True)(x, y)
total.backward()
found = counters["aot_autograd"]
print(total.dtype, total.item(), y.grad[0].item() * 3, found["autograd_cache_hit"])
"""


def test_the_disk_cache_keeps_a_graph_and_never_runs_another_kernel(tmp_path):
    def run(*arguments):
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", CACHED, *arguments]
        dtype, *numbers = subprocess.check_output(command, text=True, env=environment).split()
        return dtype, *[round(float(each), 4) for each in numbers]

    assert run("float32", "2") == ("torch.float32", 4, 4, 0)
    assert run("float32", "3") == ("torch.float32", 8, 8, 0)
    assert run("float32", "2", "after another") == ("torch.float32", 4, 4, 1)


@pytest.mark.skipif(torch.__version__ < "2.11", reason="Inductor takes emitters from PyTorch 2.11")
def test_inductors_code_skips_the_dispatcher(device):
    function, x = compiled(lambda x: snake(x, 2.0), "inductor"), sample(device, 3)
    for _ in range(2):
        function(x).backward(x)
    with torch.profiler.profile() as profile:
        function(x).backward(x)
    names = [event.name for event in profile.events()]
    assert "CompiledFunctionBackward" in names and not [x for x in names if "lanewise::" in x]
