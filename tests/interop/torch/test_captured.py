"""A backward pass gives the gradient of the function that ran forward, or raises."""

import types

import numpy as np
import pytest

import lanewise as lw
from lanewise.kernel import specialiser

torch = pytest.importorskip("torch")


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
