"""A backward pass gives the gradient of the function that ran forward, or raises."""

import gc
import types
import weakref

import numpy as np
import pytest

import lanewise as lw
from lanewise.variants import specialiser

torch = pytest.importorskip("torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint


def forward(kernel, *args, size=4):
    """Runs a forward pass, and returns what gives its gradient."""
    x = torch.ones(size, requires_grad=True)
    total = kernel.sum(x, *args)
    return lambda: torch.autograd.grad(total, x)[0][0].item()


def assert_refused(backward):
    with pytest.raises(RuntimeError, match="has changed since the forward pass"):
        backward()


def test_a_value_that_comes_back_is_still_watched():
    world = types.SimpleNamespace(gain=2.0)
    kernel = lw.kernel(lambda x: x * world.gain)
    for world.gain, size in ((2.0, 4), (2.0, 4), (3.0, 7), (2.0, 4)):
        assert forward(kernel, size=size)() == world.gain
    backward = forward(kernel)
    world.gain = 99.0
    assert_refused(backward)


def test_a_variant_that_left_the_table_is_still_watched(monkeypatch):
    monkeypatch.setattr(specialiser, "TABLE_LIMIT", 1)
    world = types.SimpleNamespace(gain=2.0)
    kernel = lw.kernel(lambda x, mode: x * world.gain if mode == "a" else x)
    for mode in "aab":
        forward(kernel, mode)
    backward = forward(kernel, "a")
    world.gain = 9.0
    assert_refused(backward)


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (np.float32, lambda made: made),
        (lambda gain: [gain], lambda made: made[0]),
        (lambda gain: types.SimpleNamespace(gain=gain), lambda made: made.gain),
    ],
)
def test_a_property_that_makes_a_new_object_each_time(make, read):
    class World:
        gain = 2.0
        made = property(lambda self: make(self.gain))

    world = World()
    kernel = lw.kernel(lambda x: x * read(world.made))
    assert forward(kernel)() == 2
    backward = forward(kernel)
    world.gain = 9.0
    assert_refused(backward)


def test_each_static_object_is_watched_for_its_own_calls():
    class Settings:
        gain = 2.0

    kernel = lw.kernel(lambda x, settings: x * settings.gain, static="settings")
    kept, changed = Settings(), Settings()
    of_changed, of_kept = forward(kernel, changed), forward(kernel, kept)
    changed.gain = 9.0
    assert of_kept() == 2
    assert_refused(of_changed)


def test_what_is_no_longer_read_is_no_longer_watched_or_kept():
    class Model:
        weight = 2.0
        inverse = property(lambda self: 1 / self.weight)

    model, step = Model(), 1
    kernel = lw.kernel(lambda x: x * model.inverse * step if model.weight else x)
    assert forward(kernel)() == forward(kernel)() == 0.5
    model.weight = 0.0
    backward, step = forward(kernel), 2
    assert backward() == 1
    replaced, model, backward = weakref.ref(model), Model(), None
    assert forward(kernel)() == 1
    gc.collect()
    assert replaced() is None


def test_a_compiled_checkpoint_does_not_hide_a_change():
    gain = 2.0
    kernel = lw.kernel(lambda x: gain * x * x)

    @torch.compile(backend="aot_eager", fullgraph=True)
    def block(x):
        return checkpoint(lambda y: kernel(y).sin(), x, use_reentrant=False)

    loss = block(torch.ones(2, requires_grad=True)).sum()
    gain = 3.0
    assert_refused(loss.backward)
