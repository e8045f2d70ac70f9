import pytest


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Makes each platform's first device the default one."""
    jax = pytest.importorskip("jax")
    try:
        first = jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip(f"JAX has no {request.param} backend")
    with jax.default_device(first):
        yield first
