"""torch.func on kernels, against the same transform of PyTorch's operators."""

import pytest
import torch
from torch import func
from torch.autograd import functional

import lanewise as lw
from tests.support.training import eager_polar, eager_snake, polar, sample, snake

PAIRS = {
    "call": (snake, eager_snake),
    "mean": (lambda x, a: snake.mean(x, a, axis=-1), lambda x, a: eager_snake(x, a).mean(-1)),
    "outputs": (lambda x, a: polar(x, angle=a)[1], lambda x, a: eager_polar(x, a)[1]),
    "foreach": (
        lambda x, a: sum(snake.foreach([x, a], a)),
        lambda x, a: eager_snake(x, a) + eager_snake(a, a),
    ),
    "cross": (lw.cross, lambda x, a: torch.linalg.cross(x, a[None])),
    "loss": (lw.mse_loss, lambda x, a: ((x - a) ** 2).mean()),
}
BOTH = (0, 1)


def total(function):
    return lambda *inputs: function(*inputs).square().sum()


def nested_jvp(function):
    def once(x, a):
        return func.jvp(function, (x, a), (x.cos(), a.sin()))[1]

    return lambda x, a: func.jvp(once, (x, a), (a + x, a))


def vjp_afterwards(function):
    def run(x, a):
        result, pull_back = func.vjp(function, x, a)
        return pull_back(result)

    return run


TRANSFORMS = {
    "grad": lambda f: func.grad(total(f), BOTH),
    "vjp": vjp_afterwards,
    "jvp of jvp": nested_jvp,
    "hessian": lambda f: func.hessian(total(f), BOTH),
    "jacfwd of jacfwd": lambda f: func.jacfwd(func.jacfwd(f, BOTH), BOTH),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(f, BOTH), BOTH),
    "per-sample grad": lambda f: (
        lambda x, a: func.vmap(func.grad(total(f), 1), (1, None))(torch.stack([x, 2 * x], 1), a)
    ),
    "vectorised jacobian": lambda f: lambda *x: functional.jacobian(f, x, vectorize=True),
    "vectorised hessian": lambda f: lambda *x: functional.hessian(total(f), x, vectorize=True),
}


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(device, transform, pair):
    inputs = [sample(device, *shape, requires_grad=False) for shape in [(2, 3), (3,)]]
    ours, theirs = (TRANSFORMS[transform](function)(*inputs) for function in PAIRS[pair])
    torch.testing.assert_close(ours, theirs)


def test_a_third_derivative_in_forward_mode(device):
    x = sample(device, requires_grad=False)
    third = func.jacfwd(func.jacfwd(func.jacfwd(lambda x: lw.sin(x))))
    torch.testing.assert_close(third(x), -x.cos())


@pytest.mark.parametrize(
    ("shapes", "axes"),
    [
        ([(5, 2, 3), (3, 5)], (0, 1)),
        ([(2, 3), (5,)], (None, 0)),
        ([(5,), (5,)], (0, 0)),
        ([(3, 5), (4, 2, 1)], (-1, None)),
    ],
)
def test_vmap_lines_up_each_sample(device, shapes, axes):
    inputs = [sample(device, *shape) for shape in shapes]
    for ours, theirs in [(snake, eager_snake), (snake.sum, lambda *x: eager_snake(*x).sum())]:
        results = [func.vmap(lambda x, a, f=f: f(x, a), axes)(*inputs) for f in (ours, theirs)]
        torch.testing.assert_close(*results)
        torch.testing.assert_close(*[torch.autograd.grad(x.sum(), inputs) for x in results])


def test_a_batch_of_scalars_promotes_as_each_of_them_does(device):
    x, scales = sample(device, 4, dtype=torch.float32), sample(device, 3)
    batched = func.vmap(lambda scale: snake(x, scale))(scales)
    looped = torch.stack([snake(x, scale) for scale in scales])
    torch.testing.assert_close(batched, looped, rtol=0, atol=0)
    torch.testing.assert_close(*[torch.autograd.grad(y.sum(), x) for y in (batched, looped)])


def test_out_under_vmap(device):
    x = sample(device, 4, 3, requires_grad=False)
    outs, expected = [torch.zeros_like(x), torch.zeros_like(x)], eager_snake(x, 2.0)
    func.vmap(lambda x, out: snake(x, 2.0, out=out))(x, outs[0])
    func.vmap(lambda x, out: snake.foreach([x], 2.0, out=[out]))(x, outs[1])
    torch.testing.assert_close(outs, [expected] * 2)


def test_out_is_refused_under_a_derivative(device):
    def writes(x):
        return snake(x, 2.0, out=torch.empty_like(x)).sum()

    x = sample(device, 2, 3, requires_grad=False)
    for transform in (func.grad, func.jacfwd):
        with pytest.raises(RuntimeError, match="cannot be differentiated"):
            transform(writes)(x)
        # vmap hides the derivative from the check, and the write is then differentiated.
        torch.testing.assert_close(
            transform(lambda x: func.vmap(writes)(x).sum())(x),
            transform(lambda x: eager_snake(x, 2.0).sum())(x),
        )


def test_linearize(device):
    x = sample(device, 3, requires_grad=False)
    functions = [lambda x, f=f: f(x, f(x.detach(), 2.0)) for f in (snake, eager_snake)]
    torch.testing.assert_close(*[func.linearize(f, x)[1](x) for f in functions])


def test_functionalize_raises(device):
    with pytest.raises(RuntimeError, match="Functionalize"):
        func.functionalize(lambda x: snake(x, 2.0))(sample(device, 3, requires_grad=False))
