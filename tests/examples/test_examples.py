"""Runs each example, and checks what it shows."""

import copy

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from examples import (
    activations,
    adamw,
    adamw_bfloat16,
    asian_option,
    censored_fits,
    colour_table,
    implied_volatility,
)


@pytest.fixture(autouse=True)
def one_thread():
    """On models this small, PyTorch's threads only wait for each other."""
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(count)


def test_activations(torch_library):
    first, last = activations.main(torch_library.device)
    assert last < first / 20


def test_adamw(torch_library):
    assert adamw.main(torch_library.device) < 1e-5


def test_adamw_with_a_parameter_that_misses_steps(torch_library):
    results = []
    for kind in (adamw.AdamW, torch.optim.AdamW):
        params = [torch_library.array([1.0, -2.0]).requires_grad_() for _ in range(2)]
        optimiser = kind(params, lr=0.1)
        for step in range(4):
            optimiser.zero_grad()
            sum((p**3).sum() for p in params[: 1 + step % 2]).backward()
            optimiser.step()
        results.append(params)
    torch.testing.assert_close(*results)


def test_adamw_takes_parameters_that_are_unfrozen_together_in_one_call():
    params = [torch.ones(2) for _ in range(3)]
    optimiser = adamw.AdamW(params, lr=0.25, weight_decay=0)
    sum(p.requires_grad_().sum() for p in params).backward()
    optimiser.step()
    assert len({optimiser.state[p]["step"] for p in params}) == 1
    torch.testing.assert_close(params, [torch.full((2,), 0.75)] * 3)


def test_adamw_compiles_once(torch_library):
    torch.compiler.reset()
    counter, results = CompileCounterWithBackend("aot_eager"), []
    for kind in (adamw.AdamW, torch.optim.AdamW):
        params = [torch_library.array(x).requires_grad_() for x in ([1.0, -2.0], [3.0])]
        optimiser = kind(params, lr=0.1)
        step = optimiser.step
        if kind is adamw.AdamW:
            step = torch.compile(step, backend=counter)
        for _ in range(5):
            optimiser.zero_grad()
            sum((p**3).sum() for p in params).backward()
            step()
        results.append(params)
    torch.testing.assert_close(*results)
    assert counter.frame_count == 1


def test_adamw_resumes_from_its_state(torch_library):
    results = []
    for resumes in (False, True):
        params = [torch_library.array([1.0, -2.0]).requires_grad_() for _ in range(2)]
        optimiser = adamw.AdamW(params, lr=0.1)
        for step in range(4):
            optimiser.zero_grad()
            sum((p**3).sum() for p in params[: 1 + step % 2]).backward()
            optimiser.step()
            if resumes:
                state, optimiser = copy.deepcopy(optimiser.state_dict()), adamw.AdamW(params)
                optimiser.load_state_dict(state)
        results.append(params)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_adamw_in_bfloat16(torch_library):
    exact, stochastic, nearest = adamw_bfloat16.main(torch_library.device)
    assert stochastic == pytest.approx(exact, rel=0.05)
    assert nearest > 3 * exact


def test_asian_option(torch_library):
    """On a geometric average the same kernel has a closed form to agree with."""
    estimated, exact = asian_option.main(torch_library.device)
    assert estimated == pytest.approx(exact, rel=0.02)


def test_implied_volatility(torch_library):
    assert max(implied_volatility.main(torch_library.device)) < 1e-8
    inputs = [torch_library.array([x]).requires_grad_() for x in (7.0, 100.0, 105.0, 0.5, 0.03)]
    assert torch.autograd.gradcheck(implied_volatility.implied_volatility, inputs)
    assert implied_volatility.implied_volatility(inputs[1] + 1, *inputs[1:]).isnan()


def test_censored_fits():
    assert max(censored_fits.main()) < 1e-5


def test_colour_table(torch_library):
    error, compiled = colour_table.main(torch_library.device)
    assert error < 1e-5 and compiled == 0


def test_llama(torch_library):
    pytest.importorskip("transformers")
    from examples import llama

    expected, losses = llama.main(torch_library.device)
    assert losses == pytest.approx(expected, rel=2e-3)
    assert losses[-1] < losses[0] / 2
