"""Functions under a library's compiler or context, and code that finds its library by the array."""

import numpy as np
import pytest

import lanewise as lw

torch = pytest.importorskip("torch")

X = np.array([-2.5, -0.5, 0.25, 1.5], np.float32)


def scaled(x, factor: float = 2.0):
    return x * factor + (1 if torch.jit.is_scripting() else 0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_script_is_inlined_as_torchscript_reads_it():
    script, x = torch.jit.script(scaled), torch.arange(4)
    torch.testing.assert_close(lw.kernel(script)(x, 3), script(x, 3))
    torch.testing.assert_close(lw.kernel(lambda x: script(x) - scaled(x))(x), torch.ones(4))


@pytest.mark.parametrize("wrap", [torch.autocast("cpu", enabled=False), torch.inference_mode()])
def test_a_context_as_a_decorator(wrap):
    function, x = wrap(lambda x: x * x.element_size()), torch.tensor(X, requires_grad=True)
    torch.testing.assert_close(lw.kernel(function)(x), function(x))


def test_an_asynchronous_assertion_is_a_check():
    kernel = lw.kernel(lambda x: (torch._assert_async((x < 2).all(), "too large"), x * 2)[1])
    torch.testing.assert_close(kernel(torch.tensor(X)), torch.tensor(X) * 2)
    with pytest.raises(RuntimeError, match="too large"):
        kernel(torch.tensor(X) * 2)


def test_a_number_that_is_made_of_a_parameter_has_no_gradient():
    w = torch.tensor(3.0, requires_grad=True)
    lw.kernel(lambda x: x * float(w * 2) + w)(torch.ones(2)).sum().backward()
    assert w.grad == 2


class Namespace:
    """It has the names of an array's attributes, but is no array."""

    def shape(self, x): ...

    def dtype(self, x): ...

    def exp(self, x):
        return x.__array_namespace__().exp(np.array(x, copy=np._CopyMode.IF_NEEDED))


NAMESPACE = Namespace()


def by_its_class(x):
    kinds = {type(x), None}
    kinds.remove(None)
    (namespace,) = [NAMESPACE for kind in kinds if issubclass(kind, np.ndarray)]
    return namespace.exp(x)


def test_a_namespace_is_found_by_the_arrays_class():
    np.testing.assert_allclose(lw.kernel(by_its_class)(X), np.exp(X), 1e-6, strict=True)


def test_jit_and_lax():
    jax = pytest.importorskip("jax")
    lax, x = jax.lax, jax.numpy.asarray(X)

    @jax.jit
    def function(x):
        whole = lax.convert_element_type(lax.mul(x, 3.0), "int32")
        y = lax.select(lax.gt(x, 0.0), lax.logistic(x), lax.clamp(-1.0, x, 1.0))
        y += lax.sub(lax.max(x, 0.5), lax.min(lax.neg(x), 0.0)) + lax.pow(lax.abs(x), 0.3)
        y += lax.erf(x) + 2 * lax.erfc(x) + lax.erf_inv(x / 4) + lax.lgamma(x)
        for weight, compare in enumerate((lax.eq, lax.ne, lax.lt, lax.le, lax.ge), 1):
            y += weight * compare(x, 0.25)
        return y + lax.rem(x, 2.0) + lax.integer_pow(x, 3) + lax.div(whole, np.int32(2))

    np.testing.assert_allclose(lw.kernel(function)(x), function(x), 1e-6, strict=True)
    with pytest.raises(lw.KernelError, match="JAX's arrays"):
        lw.kernel(function)(X)
