"""Formulas from real models and losses, with the default maths and with `max_ulp`."""

from functools import partial

import torch

import lanewise as lw
from benchmarks import models
from benchmarks.cases import Case, Random, compare
from benchmarks.formulas import Builtin
from benchmarks.peers import PEERS, Functions, compile_afresh, to_numpy
from benchmarks.suites.functions import DOMAINS

# The maths was tuned on the first group alone.
FORMULAS = {"tuned": models.TUNED, "held out": models.HELD_OUT}
UNARY = """exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh
atanh erf erfc ndtr erfinv sigmoid silu softplus sqrt rsqrt""".split()
BINARY = "div pow atan2 hypot logaddexp xlogy".split()
_POSITIVE = dict.fromkeys(("log2", "log10", "log1p", "sqrt", "pow", "xlogy"), (0.01, 6))


def _ours(formula, max_ulp):
    return lw.kernel(formula(lw), max_ulp=max_ulp)


def _checked(row):
    """A peer that fails or differs is only noted, but one of our own columns must not."""
    ours = [name for name in row["seconds"] if name.startswith("max_ulp")]
    assert ours and not set(ours) & set(row["differing"]), row
    return row


def _forward(prepare, tensors):
    return partial(prepare(), *tensors)


def _both_passes(gradient, prepare, tensors):
    function = prepare()

    def run():
        y = function(*tensors)
        return y, *torch.autograd.grad(y, tensors, gradient)

    return run


def _on_gpu(model, group, dtype, backward, device, size):
    torch.manual_seed(0)
    tensors = [Random((size,), dtype, *span).make(device) for span in model.spans]
    tensors = [x.requires_grad_(backward) for x in tensors]
    gradient = Random((size,), dtype).make(device)
    way = partial(_both_passes, gradient) if backward else _forward
    theirs = model.formula(Functions("torch", "torch.nn.functional"))
    makers = {
        "lanewise": partial(way, partial(_ours, model.formula, None), tensors),
        "torch.compile": partial(way, partial(compile_afresh, theirs), tensors),
        "max_ulp=256": partial(way, partial(_ours, model.formula, 256), tensors),
    }
    passes = "both passes" if backward else "forward"
    # The backward pass reads both operands and a gradient, and writes two gradients.
    facts = {"bytes": gradient.nbytes * (8 if backward else 3), "group": f"{group}, {passes}"}
    return _checked(compare(f"{model.name}, {passes}", makers, device, backward, **facts))


def _gpu_jobs(dtype, device, size=2**26):
    return [
        partial(_on_gpu, model, group, dtype, backward, device, size)
        for backward in (False, True)
        for group, members in FORMULAS.items()
        for model in members
    ]


in_bfloat16 = partial(_gpu_jobs, "bfloat16")
in_float32 = partial(_gpu_jobs, "float32")


def _on_cpu(case, peers):
    torch.manual_seed(0)
    bases = [base.make("cpu") for base in case.bases]
    arrays = [to_numpy(base) for base in bases]
    makers = {peer: partial(PEERS[peer], case, bases) for peer in peers}
    for level in (4, 256):
        makers[f"max_ulp={level}"] = partial(_forward, partial(_ours, case.formula, level), arrays)
    return _checked(compare(case.name, makers, "cpu", elements=arrays[0].size, group=case.group))


def _float32(spans):
    return tuple(Random((2**18,), "float32", *span) for span in spans)


def on_cpu(device):
    cases = [
        Case(model.name, model.formula, _float32(model.spans), group=group)
        for group, members in FORMULAS.items()
        for model in members
    ]
    return [partial(_on_cpu, case, ["lanewise"]) for case in cases]


def functions(device):
    spans = {name: [(DOMAINS | _POSITIVE).get(name, ())] for name in UNARY + BINARY}
    cases = [
        Case(f"`{name}`", Builtin(name), _float32(span * (1 + (name in BINARY))), group="functions")
        for name, span in spans.items()
    ]
    return [partial(_on_cpu, case, ["lanewise", "jax.jit"]) for case in cases]
