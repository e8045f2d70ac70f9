"""What every test shares: a private cache folder, seeded property tests and the array libraries."""

import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support.libraries import LIBRARIES, Library, has_gpu

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# JAX would otherwise take most of the GPU's memory from the other libraries' tests.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_configure(config: pytest.Config) -> None:
    """Gives the run one empty cache folder, which its workers and subprocesses inherit."""
    if not hasattr(config, "workerinput"):
        folder = os.environ["LANEWISE_CACHE_DIR"] = tempfile.mkdtemp(prefix="lanewise-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


def _parameters(*names: str) -> list[object]:
    return [
        pytest.param(name, marks=[pytest.mark.gpu] if LIBRARIES[name].on_gpu else [])
        for name in names
    ]


def _installed(request: pytest.FixtureRequest) -> Library:
    library = LIBRARIES[request.param]
    if not library.is_available():
        pytest.skip(f"{request.param} is not installed")
    return library


@pytest.fixture(scope="session", params=_parameters(*LIBRARIES))
def library(request: pytest.FixtureRequest) -> Library:
    """Each array library on each device."""
    return _installed(request)


@pytest.fixture(scope="session", params=_parameters("torch", "torch-cuda"))
def torch_library(request: pytest.FixtureRequest) -> Library:
    """PyTorch on each device."""
    return _installed(request)


@pytest.fixture(scope="session", params=_parameters("torch-cuda", "cupy"))
def gpu_library(request: pytest.FixtureRequest) -> Library:
    """Each library that has arrays on the GPU."""
    return _installed(request)
