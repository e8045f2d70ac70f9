"""What `import lanewise` offers, and what it leaves unloaded."""

import builtins
import subprocess
import sys

import pytest

import lanewise as lw
from lanewise.ops.catalogue import OPS


def test_every_built_in_is_one_public_kernel():
    for name in OPS:
        assert isinstance(getattr(lw, name), lw.Kernel)
        assert getattr(lw, name) is getattr(lw, name)
        assert getattr(lw, name).__name__ == name
    assert set(OPS) | set(lw.__all__) <= set(dir(lw))
    with pytest.raises(AttributeError, match="nonesuch"):
        _ = lw.nonesuch


def test_no_array_library_but_numpy_is_imported():
    script = "import sys, lanewise; lanewise.add([1], 2); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "cupy", "jax", "pandas", "xarray", "dask", "scipy"} & set(loaded)


def test_a_star_import_shadows_only_four_of_pythons_functions():
    names = {}
    exec("from lanewise import *", names)
    assert set(OPS) - set(dir(builtins)) < set(names)
    assert set(names) & set(dir(builtins)) == {"abs", "complex", "pow", "round"}


def test_a_family_is_imported_only_when_it_is_needed():
    script = (
        "import math, sys, lanewise as lw; helper = lambda x: lw.where(x > 0, math.tanh(x), x); "
        "lw.grad(lw.kernel(lambda x: helper(x) * lw.exp(x)))([1.0]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "lanewise.ops.trigonometric" in loaded
    assert "lanewise.ops.special" not in loaded
