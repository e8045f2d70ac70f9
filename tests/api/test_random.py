"""`lw.Random` against the documented stream, and its draws against their distributions."""

import random
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

import lanewise as lw
from lanewise.codegen.gpu import kernels, resources
from lanewise.devices.cuda_code import CAPABILITIES, compile_ptx
from lanewise.kernel.job import job_for
from lanewise.layout.grid import plan_grid
from lanewise.layout.walk import place
from lanewise.maths import sampling
from tests.codegen.gpu.test_ptx import check
from tests.support.libraries import assert_same_bits
from tests.support.stream import Generator, philox, positions, unit, word

equal = np.testing.assert_array_equal
SIZE = 301


@lw.kernel(static="count")
def several(x, seed, count):
    rng = lw.Random(seed)
    return [rng.random() for _ in range(count)]


@lw.kernel
def dropout(x, seed, p=0.25):
    return 0 if lw.Random(seed).random() < p else x / (1 - p)


@lw.kernel
def normal(x, seed):
    return lw.Random(seed).normal()


def mask(seed, shape):
    return (unit(seed, positions(shape)) >= 0.25) / np.float32(0.75)


def test_the_known_answers_of_philox():
    """Those of its authors' library, Random123."""
    assert philox(0, 0, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert philox(*[2**64 - 1] * 3) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)
    found = philox(0x299F31D0A4093822, 0x85A308D3243F6A88, 0x0370734413198A2E)
    assert found == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_documented_stream(library, dtype):
    x = library.array(np.zeros(SIZE), dtype)
    for seed in (0, -1, 0x1234_5678_9ABC_DEF0):
        expected = [unit(seed, positions(SIZE), draw, dtype) for draw in range(9)]
        equal(list(map(library.numpy, several(x, seed, 9))), expected)


def test_seeds_from_arrays_and_lists(library):
    x, seeds = library.array(np.ones(SIZE), "float32"), np.arange(SIZE) % 3 - 1
    expected = np.choose(seeds + 1, [mask(seed, SIZE) for seed in (-1, 0, 1)])
    equal(library.numpy(dropout(x, library.array(seeds, "int32"))), expected)
    equal(library.numpy(dropout(x, library.array(5, "int64"))), mask(5, SIZE))
    equal(library.numpy(dropout(x, 2**64 - 1)), mask(-1, SIZE))
    equal(
        list(map(library.numpy, dropout.foreach([x, x], [1, 2]))), [mask(i, SIZE) for i in (1, 2)]
    )


def below(rng, limit):
    while (u := rng.random()) >= limit:
        pass
    return u


def wandering(rng, x, n):
    if x > 2:
        return rng.random()
    total = rng.random() if n > 3 else x
    while rng.random() < 0.6 and rng.random() < 0.5:
        total = total + 1
    for i in range(n):
        total = total + rng.random() * rng.random()
        if rng.random() < 0.2:
            continue
        for _ in range(i):
            total = total + below(rng, 0.5)
    return total + rng.random()


def steady(rng, x, n):
    for _ in range(n):
        x = x * rng.random() + rng.random() - rng.random()
    return x + rng.random()


def handled(rng, x, n):
    try:
        for _ in range(n):
            if rng.random() < 0.3:
                raise ValueError
            rng.random()
    except ValueError:
        return rng.random() + 1
    return rng.random()


def stopping_early(rng, x, n):
    any(rng.random() < 0.3 for _ in range(3))
    return rng.random()


@pytest.mark.parametrize("function", [wandering, steady, handled, stopping_early])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_call_advances_as_in_python(library, function, dtype):
    kernel = lw.kernel(lambda x, seed, n: function(lw.Random(seed), x, n))
    x = np.arange(SIZE, dtype=dtype) % 4
    for n in (0, 6):
        expected = [function(Generator(9, i, SIZE, dtype), x[i], n) for i in range(SIZE)]
        assert_same_bits(library.numpy(kernel(library.array(x), 9, n)), np.array(expected))


def test_elements_draws_and_neighbouring_seeds_are_independent():
    size, x = 1 << 15, np.zeros(1 << 15, np.float32)
    rows = [u for seed in (0, 1, 2**32) for u in several(x, seed, 9)]
    rows += [np.roll(rows[draw], lag) for draw in (0, 4) for lag in (1, 2, 3, 4)]
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 4.5 / size**0.5
    assert stats.kstest(np.concatenate(rows[:27]), "uniform").pvalue > 1e-3
    cells = (np.reshape(rows[:4], (-1, 4)) * 4).astype(int) @ [1, 4, 16, 64]
    assert stats.chisquare(np.bincount(cells)).pvalue > 1e-3


@pytest.mark.parametrize(("dtype", "error"), [("float32", 3e-6), ("float64", 1e-14)])
def test_a_normal_is_the_quantile_of_the_draw(library, dtype, error):
    size = 1 << 17
    bits = word(4, positions(size), 0) << 32 | word(4, positions(size), 0, 1)
    expected = special.ndtri((np.minimum(bits, ~bits) + 0.5) / 2**64) * np.where(bits >> 63, -1, 1)
    found = library.numpy(normal(library.array(np.zeros(size), dtype), 4))
    np.testing.assert_allclose(found, expected, 0, error)
    assert_same_bits(found, normal(np.zeros(size, dtype), 4))
    assert stats.kstest(found, "norm").pvalue > 1e-3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_tails_of_a_normal_reach_nine_deviations(dtype):
    kernel = lw.kernel(lambda x, a, b: sampling.normal(x.dtype, a, b))
    bits = np.uint64([0, 1, 12345, 2**32, 2**40 + 2**31, 2**47])
    expected = special.ndtri((bits + 0.5) / 2**64)
    for words, sign in ((bits, 1), (~bits, -1)):
        found = kernel(np.zeros(1, dtype), np.uint32(words >> 32), words.astype(np.uint32))
        np.testing.assert_allclose(found, sign * expected, 1e-6)
    assert expected[0] < -9.1


@pytest.mark.parametrize(("low", "high"), [(0, 10), (-7, 2**40), (-(2**63), 2**62 + 1), (3, 4)])
def test_integers(library, low, high):
    kernel = lw.kernel(lambda x, low, high: lw.Random(2).integers(low, high))
    parts = zip(*[word(2, positions(SIZE), 0, part).tolist() for part in range(4)], strict=True)
    units = [sum(Fraction(x, 2 ** (32 * i)) for i, x in enumerate(each, 1)) for each in parts]
    found = library.numpy(kernel(library.array(np.zeros(SIZE)), low, high))
    assert found.tolist() == [low + int(u * (high - low)) for u in units]


def test_an_unsigned_bound_must_fit_in_int64():
    kernel, high = lw.kernel(lambda high: lw.Random(2).integers(high)), np.uint64([9, 2**63 - 1])
    assert kernel(high).tolist() == kernel(np.int64(high)).tolist()
    with pytest.raises(OverflowError, match="must fit in int64"):
        kernel(high + 1)


def test_parameters_and_their_gradients():
    @lw.kernel
    def drawn(a, b):
        rng = lw.Random(4)
        return rng.normal(a, b) + rng.uniform(a, b) + rng.integers(1)

    a, u = np.full(SIZE, 2.0), unit(4, positions(SIZE), 1, "float64")
    np.testing.assert_allclose(drawn(a, 5.0), 4 + 5 * normal(a, 4) + 3 * u)
    np.testing.assert_allclose(lw.grad(drawn, wrt="b")(a, 5.0), normal(a, 4) + u)


def test_a_backward_pass_recomputes_the_mask(torch_library):
    torch = torch_library.module
    from torch.utils.checkpoint import checkpoint

    x = torch_library.array(np.ones((7, 43)), "float32").requires_grad_()
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda y: saved.append(y) or y, lambda y: y):
        dropout(x, 1)
    assert all(each.data_ptr() == x.data_ptr() for each in saved)
    compiled = torch.compile(lambda x, seed: dropout(x, seed), backend="aot_eager", fullgraph=True)
    recomputed = lambda x, seed: checkpoint(dropout, x, seed, use_reentrant=False)  # noqa: E731
    for function in (dropout, recomputed, compiled):
        for seed in (1, 2, 3):
            y = function(x, seed)
            (gradient,) = torch.autograd.grad(y, x, torch.ones_like(x.T.contiguous()).T)
            equal(
                [torch_library.numpy(y), torch_library.numpy(gradient)], [mask(seed, x.shape)] * 2
            )


@pytest.mark.gpu
def test_a_cuda_graph_follows_its_seed_tensor():
    torch = pytest.importorskip("torch")
    x, seed = torch.ones(SIZE, device="cuda"), torch.tensor(0, device="cuda")
    dropout(x, seed)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = dropout(x, seed.add_(1))
    for expected in (1, 2):
        graph.replay()
        equal(y.cpu().numpy(), mask(expected, SIZE))


def test_draws_past_two_to_the_thirty_second(gpu_library):
    x = gpu_library.view(gpu_library.array([0], "float32"), (2**32 + SIZE,), (0,))
    kernel = lw.kernel(lambda x: lw.Random(3).random() < 0.5)
    equal(gpu_library.numpy(kernel(x)[2**32 :]), unit(3, 2**32 + positions(SIZE)) < 0.5)


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_ptx_assembles(capability, tmp_path):
    kernel = lw.kernel(lambda x, n: dropout(x, n) + steady(lw.Random(n + 1), x, n))
    job = job_for(kernel, 2)
    launch = job.launch(job.describe((np.zeros(1000, np.float16), 3)))
    placement = place(launch.layout, [0, 0], launch.program.used)
    grid = plan_grid(placement, resources.most_lanes(launch.program))
    ptx = compile_ptx(kernels.elementwise_kernel(launch.program, grid, False), capability)
    check(ptx, capability, tmp_path)


def made_in_a_loop(x, n):
    for i in range(n):
        if x > i:
            return lw.Random(i)
    return lw.Random(0)


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (lambda x, n: x + np.random.rand(), lw.KernelError, "lw.Random"),
        (lambda x, n: x + np.random.default_rng(n).normal(), lw.KernelError, "lw.Random"),
        (lambda x, n: x + GENERATOR.normal(), lw.KernelError, "lw.Random"),
        (lambda x, n: x + random.random(), lw.KernelError, "lw.Random"),
        (lambda x, n: x + random.gauss(0, 1), lw.KernelError, "lw.Random"),
        (lambda x, n: lw.Random(x).random(), TypeError, "must be an integer"),
        (lambda x, n: lw.Random(None).random(), TypeError, "must be an integer"),
        (lambda x, n: lw.Random(2**70).random(), OverflowError, "64 bits"),
        (lambda x, n: lw.Random(0).integers(n, 3), ValueError, "low < high"),
        (lambda x, n: made_in_a_loop(x, n).random(), lw.KernelError, "Random"),
    ],
)
def test_refusals(function, error, text):
    with pytest.raises(error, match=text):
        lw.kernel(function)(np.zeros(3), 3)


def test_pytorchs_generator_is_refused():
    torch = pytest.importorskip("torch")
    x, functional = torch.ones(3), torch.nn.functional
    for function in (lambda x: torch.rand_like(x), lambda x: functional.dropout(x, 0.1)):
        with pytest.raises(lw.KernelError, match=r"lw\.Random"):
            lw.kernel(function)(x)
    module = torch.nn.Dropout().eval()
    kernel = lw.kernel(lambda x: module(x))
    assert kernel(x).tolist() == [1, 1, 1]
    module.train()
    with pytest.raises(lw.KernelError, match=r"lw\.Random"):
        kernel(x)
