"""What a user is told about a library that is too old, a slow path, or another system."""

import re
import runpy
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

import lanewise.__main__ as report
from lanewise.devices.cuda_code import Functions
from lanewise.runtime import llvm
from lanewise.versions import OLDEST, is_too_old

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("name", "refused", "accepted"),
    [
        ("torch", ["2.7.1+cu126", "1.13.0"], ["2.8.0a0+git12ab", "2.10.0", "3.0"]),
        ("jax", ["0.7.2", "0.7.2.dev20250901"], ["0.8.0", "0.10.1", "0.12.0.1"]),
        ("pandas", ["2.2.1"], ["2.2.2", "2.3.0rc1", "0+untagged.1"]),
        ("xarray", ["2024.5.0", "0.20.2"], ["2024.10.0", "9999"]),
    ],
)
def test_versions_are_compared_as_numbers(name, refused, accepted):
    assert [x for x in refused + accepted if is_too_old(name, x)] == refused


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("numpy", "arrays/numpy_arrays.py"),
        ("torch", "arrays/torch_private.py"),
        ("cupy", "arrays/cupy_arrays.py"),
        ("jax", "interop/jax/__init__.py"),
        ("pandas", "interop/containers/pandas.py"),
        ("xarray", "interop/containers/xarray.py"),
        ("dask", "interop/containers/dask.py"),
    ],
)
def test_an_old_array_library_is_refused_by_name(monkeypatch, name, module):
    monkeypatch.setattr(pytest.importorskip(name), "__version__", "0.1.0")
    with pytest.raises(RuntimeError, match=f"needs {name} {OLDEST[name]} or later, and 0.1.0 is"):
        runpy.run_path(Path(report.__file__).parent / module)


def test_each_call_says_that_llvmlite_or_ml_dtypes_is_too_old():
    script = """if True:
        import llvmlite, ml_dtypes, lanewise as lw
        llvmlite.__version__, ml_dtypes.__version__ = "0.44.0", "0.4.1"
        for dtype in ("int8", "int8", "bfloat16"):
            try:
                lw.cast([1.0], dtype)
            except RuntimeError as error:
                print(error)"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert re.findall(r"needs (\w+)", said) == ["llvmlite", "llvmlite", "ml_dtypes"]


def test_an_untested_llvm_is_refused_on_the_gpu(monkeypatch):
    monkeypatch.setattr(llvm, "versions", lambda: ("0.99.0", 99))
    with pytest.raises(RuntimeError, match=r"llvmlite 0\.99\.0 has LLVM 99, whose GPU code"):
        Functions(SimpleNamespace(capability=90)).image(SimpleNamespace(key="any kernel"))


def test_the_requirements_and_the_manual_state_the_same_floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert dict(x.split(">=") for x in project["dependencies"]).items() <= OLDEST.items()
    rows = re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", (ROOT / "docs/install.md").read_text(), re.M)
    assert dict(rows) == OLDEST


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_another_system_gets_one_sentence(monkeypatch, platform):
    pytest.importorskip("setuptools")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"only on Linux.*WSL"):
        patch.setattr(sys, "platform", platform)
        runpy.run_path(ROOT / "setup.py")


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("torch_tensors.private.HAS_EXCHANGE_TABLE", True, "all on"),
        ("torch_tensors.private.HAS_EXCHANGE_TABLE", False, "slower for PyTorch.* before 2.10"),
        ("torch_tensors.private.HAS_CUSTOM_EMITTERS", False, "off under torch.compile.* 2.11"),
        ("torch_fields._MOST_WORDS", 0, "off for PyTorch.* in an unknown way"),
        ("torch_fields.os.environ", {"LANEWISE_PROBE_TORCH": "0"}, "off .*PROBE_TORCH is 0"),
    ],
)
def test_the_report_says_which_fast_path_is_off(monkeypatch, capsys, name, value, reason):
    pytest.importorskip("torch")
    private = import_module("lanewise.arrays.torch_tensors").private
    monkeypatch.setattr(report, "_libraries", str)  # which takes a second
    monkeypatch.setattr(private, "HAS_EXCHANGE_TABLE", True)
    monkeypatch.setattr(private, "HAS_CUSTOM_EMITTERS", True)
    with monkeypatch.context() as patch:
        patch.setattr(f"lanewise.arrays.{name}", value)
        report.main()
    assert re.search(f"^fast paths {reason}$", capsys.readouterr().out, re.M)
