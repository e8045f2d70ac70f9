"""Trials of the derivatives of random formulas, with branches, loops, mixed dtypes and extremes.

Autograd, forward mode and `lw.grad` must agree with multiple precision wherever no step leaves the
range of its dtype. Beyond that, the fused gradient must be as good as PyTorch's own and as that of
the steps taken one by one: finite where they and the true one are, and right where they are.
"""

import inspect
import random
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

import lanewise as lw
from tests.support.exact_functions import FORMULAS
from tests.support.libraries import has_gpu
from tools.fuzz.chain_rule import Step, Truth, true_gradients
from tools.fuzz.operands import FLOAT_DTYPES, SPECIAL
from tools.fuzz.programs import Writer, define, indent

SIZE = 24
LITERALS = ("0.0", "1.0", "-1.0", "2.0", "0.01", "30.0", "1e-20", "1e20")
# Each is also the formula of its oracle. The common ones are listed several times.
OPERATORS = (
    *["{0} + {1}", "{0} - {1}", "{0} * {1}", "{0} / {1}"] * 6,
    *(f"{{0}} ** {n}" for n in (2, 3, -2, -6)),
    *("abs({0})", "max({0}, {1})", "min({0}, {1})"),
    *["{0} if {2} > {1} else {1}"] * 3,
)
# PyTorch has these under other names, if at all.
_NOT_IN_PYTORCH = ("fma", "silu", "softplus", "ndtr", "trigamma")


def gradient(seed: int) -> None:
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    dtypes = choices.choices(FLOAT_DTYPES, k=2)
    inputs = [_values(rng, choices.choice(dtypes)) for _ in range(choices.randint(1, 3))]
    source, steps, known = _write(choices, inputs, dtypes)
    kernel = lw.kernel(define(source, f"<gradient {seed}>", {"lw": lw}))
    result = known[steps[-1].name]
    weight = choices.choice([torch.ones_like(result), _values(rng, _name(result.dtype))])
    try:
        _check(kernel, steps, known, inputs, weight, has_loops="for" in source)
    except Exception as error:
        error.add_note(f"{[x.dtype for x in inputs]}\n{source}")
        raise


def modes(seed: int) -> None:
    """Reverse against forward mode, on a kernel with nested loops, branches and early exits."""
    rng = np.random.default_rng(seed)
    # Beside so large a number, sums in another order would differ.
    source = Writer(random.Random(seed)).kernel().replace("1e30", "30.0")
    # A cast to float32 rounds a tangent, and the other mode's cotangent at another place.
    source = source.replace("'float32'", "F")
    scope = {"lw": lw, "F": "float64", "I": "int32"}
    whole = define(source, f"<modes {seed}>", scope)
    kernel = lw.kernel(lambda *x: (lambda y: y[0] + y[3])(whole(*x)))
    x, y, weight = torch.from_numpy(rng.normal(0.5, 1, (3, SIZE)))
    others = (*torch.from_numpy(rng.integers(-9, 30, (2, SIZE), np.int32)), 1.25, 3)
    try:
        found = _pulled_back(lambda x, y: kernel(x, y, *others), [x, y], weight)
        is_finite = kernel(x, y, *others).isfinite()
        for i, gradient in enumerate(found):
            expected = _pushed_forward(kernel, (x, y, *others), i, weight)
            known = is_finite & expected.isfinite()
            torch.testing.assert_close(gradient[known], expected[known], rtol=1e-6, atol=1e-6)
        _compare_devices(kernel, [x, y], others, weight, found)
    except Exception as error:
        error.add_note(source)
        raise


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _values(rng: np.random.Generator, name: str) -> torch.Tensor:
    """Ordinary numbers, numbers of any size, and special ones."""
    dtype = getattr(torch, name)
    limit = np.log(torch.finfo(dtype).max) * rng.choice([0.1, 0.5, 1])
    wide = np.exp(rng.uniform(-limit, limit, SIZE)) * rng.choice([-1, 1, 1], SIZE)
    kinds = [rng.normal(0.5, 1, SIZE), wide, rng.choice(SPECIAL, SIZE)]
    return torch.from_numpy(np.choose(rng.choice(3, SIZE, p=[0.6, 0.3, 0.1]), kinds)).to(dtype)


def _write(
    choices: random.Random, inputs: list[torch.Tensor], dtypes: list[str]
) -> tuple[str, list[Step], dict[str, Any]]:
    """A kernel's source, its steps, and the value of each. A loop repeats one step."""
    known: dict[str, Any] = {f"v{i}": x for i, x in enumerate(inputs)}
    names, steps, lines = list(known), [], []
    head = f"def kernel({', '.join(names)}, twice):"
    for _ in range(choices.randint(1, 7)):
        text, count = _operation(choices)
        operands = [names[-1], *choices.choices(names[-4:], k=count - 1)]
        if count > 1 and choices.random() < 0.25:
            operands[-1] = choices.choice(LITERALS)
        choices.shuffle(operands)
        name, dtype = f"v{len(names)}", choices.choice(dtypes)
        step = Step(name, text, tuple(operands), dtype)
        if operands[0] in known and choices.random() < 0.1:
            # The value that a loop carries keeps one dtype.
            first = step._replace(name=f"{name}_0", dtype=_name(known[operands[0]].dtype))
            added = [first, first._replace(name=name, operands=(first.name, *operands[1:]))]
            body = first._replace(operands=(name, *operands[1:])).source
            lines += [f"{name} = {operands[0]}", "for _ in range(twice):", f"    {name} = {body}"]
        else:
            added = [step]
            lines.append(f"{name} = {step.source}")
        for each in added:
            known[each.name] = _alone(each, known)
        steps += added
        names.append(name)
    return "\n".join([head, *indent([*lines, f"return {names[-1]}"]), ""]), steps, known


def _operation(choices: random.Random) -> tuple[str, int]:
    if choices.random() < 0.5:
        text = choices.choice(OPERATORS)
        return text, len({field for field in "012" if f"{{{field}}}" in text})
    name = choices.choice(list(FORMULAS))
    count = len([x for x in _parameters(name) if x.default is x.empty])
    return f"lw.{name}({', '.join(f'{{{i}}}' for i in range(count))})", count


def _parameters(name: str) -> list[inspect.Parameter]:
    return list(inspect.signature(getattr(lw, name)).parameters.values())


def _alone(step: Step, known: dict[str, Any]) -> torch.Tensor:
    """One step as a kernel of its own."""
    names = [name for name in dict.fromkeys(step.operands) if name in known]
    source = f"def kernel({', '.join(names)}):\n    return {step.source}\n"
    if source not in _KERNELS:
        _KERNELS[source] = lw.kernel(define(source, f"<step {len(_KERNELS)}>", {"lw": lw}))
    return _KERNELS[source](*(known[name] for name in names))


_KERNELS: dict[str, lw.Kernel] = {}


def _in_pytorch(step: Step, known: dict[str, Any]) -> torch.Tensor:
    """One step in PyTorch's own operators."""
    tensors = [known[name] for name in step.operands if name in known]
    dtype = torch.float64 if torch.float64 in [x.dtype for x in tensors] else torch.float32
    operands = [
        known[name].to(dtype) if name in known else torch.full((SIZE,), float(name), dtype=dtype)
        for name in step.operands
    ]
    text = "lw.where({2} > {1}, {0}, {1})" if " if " in step.text else step.text
    names = {"lw": torch, "max": torch.maximum, "min": torch.minimum, "x": operands}
    found = eval(text.format(*(f"x[{i}]" for i in range(3))), names)
    return found.to(getattr(torch, step.dtype))


def _pulled_back(function: Callable, inputs: list[torch.Tensor], weight: torch.Tensor) -> list:
    leaves = [x.clone().requires_grad_() for x in inputs]
    result = function(*leaves)
    return list(torch.autograd.grad(result, leaves, weight, materialize_grads=True))


def _pushed_forward(kernel: lw.Kernel, values: tuple, i: int, tangent: torch.Tensor) -> Any:
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(values[i], tangent)
        return forward_ad.unpack_dual(kernel(*values[:i], dual, *values[i + 1 :])).tangent


def _compare_devices(
    kernel: lw.Kernel, inputs: list, others: tuple, weight: torch.Tensor, expected: list
) -> None:
    if has_gpu():
        rest = [x.cuda() if isinstance(x, torch.Tensor) else x for x in others]
        found = _pulled_back(
            lambda *x: kernel(*x, *rest), [x.cuda() for x in inputs], weight.cuda()
        )
        on_host = [x.cpu() for x in found]
        torch.testing.assert_close(on_host, expected, rtol=0, atol=0, equal_nan=True)


def _check(
    kernel: lw.Kernel,
    steps: list[Step],
    known: dict[str, Any],
    inputs: list[torch.Tensor],
    weight: torch.Tensor,
    has_loops: bool,
) -> None:
    twice, positions = torch.full((SIZE,), 2), tuple(range(len(inputs)))

    def one_by_one(run: Callable) -> Callable:
        def function(*leaves: torch.Tensor) -> torch.Tensor:
            values = {f"v{i}": x for i, x in enumerate(leaves)}
            for step in steps:
                values[step.name] = run(step, values)
            return values[steps[-1].name]

        return function

    result = known[steps[-1].name]
    exact = {name: x.double().tolist() for name, x in known.items()}
    is_double = all(x.dtype is torch.float64 for x in known.values())
    # Separate steps would round a cotangent to 0 in a narrower dtype, which hides what follows.
    one_range = is_double or all(x.dtype in (torch.float32, torch.bfloat16) for x in known.values())
    # So would they where two cotangents of a bfloat16 value nearly cancel.
    uses = Counter(name for step in steps for name in step.operands)
    one_range &= all(uses[name] < 2 or x.dtype is not torch.bfloat16 for name, x in known.items())
    truths = [
        true_gradients(steps, {k: x[i] for k, x in exact.items()}, is_double) for i in range(SIZE)
    ]
    fused = _pulled_back(lambda *x: kernel(*x, twice), inputs, weight)
    peers = {"the steps": _pulled_back(one_by_one(_alone), inputs, weight)}
    if not any(f"lw.{name}(" in step.text for step in steps for name in _NOT_IN_PYTORCH):
        peers["PyTorch"] = _pulled_back(one_by_one(_in_pytorch), inputs, weight)
    partials = lw.grad(kernel, positions)(*inputs, twice)
    tangent = _pushed_forward(kernel, (*inputs, twice), 0, torch.ones_like(inputs[0]))

    for i, element in np.ndindex(len(inputs), SIZE):
        truth: Truth = truths[element][f"v{i}"]
        scale, found = weight[element].item(), fused[i][element]
        place = f"by v{i} at {[x[element].item() for x in inputs]} with weight {scale}: {truth}"
        if truth.is_moderate(1):
            assert truth.matches(partials[i][element], 1), f"lw.grad {partials[i][element]} {place}"
            assert i or truth.matches(tangent[element], 1), f"tangent {tangent[element]} {place}"
        if truth.is_moderate(scale):
            assert truth.matches(found, scale), f"autograd {found} {place}"
        for peer, gradients in () if has_loops else peers.items():
            theirs = gradients[i][element]
            told = f"autograd {found}, {peer} {theirs} {place}"
            is_trusted = peer == "the steps" and one_range and not result[element].isnan()
            if theirs.isfinite() and truth.is_finite(found.dtype, scale, unknown=is_trusted):
                assert found.isfinite(), told
                assert truth.matches(found, scale) or not truth.matches(theirs, scale), told
    _compare_devices(kernel, inputs, (twice,), weight, fused)
