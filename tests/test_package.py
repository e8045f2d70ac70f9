"""What `import lanewise` offers, and what it leaves unloaded."""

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
    assert set(OPS) < set(lw.__all__) <= set(dir(lw))
    with pytest.raises(AttributeError, match="nonesuch"):
        _ = lw.nonesuch


def test_no_array_library_but_numpy_is_imported():
    script = "import sys, lanewise; lanewise.add([1], 2); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "cupy", "jax", "pandas", "xarray", "dask", "scipy"} & set(loaded)
