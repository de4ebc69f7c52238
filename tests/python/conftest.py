"""Finds the built package, and gives tests the `device` fixture."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import hypothesis
import numpy as np
import pytest

# Without a build folder, the installed package is tested.
_build = Path(os.environ.get("METALLOID_BUILD_DIR", Path(__file__).parents[2] / "build"))
if (_build / "python" / "metalloid").is_dir():
    _package_path = str(_build.resolve() / "python")
    sys.path.insert(0, _package_path)
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [_package_path, os.environ.get("PYTHONPATH")])
    )

os.environ.pop("METALLOID_DEVICE", None)

# Tests never touch the user's cache. One in the build folder serves later runs of the same build.
_scratch = tempfile.TemporaryDirectory(prefix="metalloid-tests-")
_keeps_cache = (_build / "CMakeCache.txt").exists() and os.access(_build, os.W_OK)
_cache_parent = _build.resolve() if _keeps_cache else Path(_scratch.name)
os.environ["METALLOID_CACHE_DIR"] = str(_cache_parent / "test-cache")
os.environ["METALLOID_CACHE_SIZE"] = "256M"

pytest.register_assert_rewrite("helpers")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        default=os.environ.get("METALLOID_TEST_DEVICES"),
        help="the devices to test, such as plain,cpu (default: plain, cpu, and cuda if present)",
    )


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    names_its_own = any(mark.args[0] == "device" for mark in marks)
    if "device" in metafunc.fixturenames and not names_its_own:
        from helpers import has_gpu

        chosen = metafunc.config.getoption("--device")
        devices = chosen.split(",") if chosen else ["plain", "cpu"] + ["cuda"] * has_gpu()
        metafunc.parametrize("device", devices, indirect=True, scope="session")


@pytest.fixture(scope="session")
def device(request):
    """Each device's name in turn. Fixtures of any scope may use it."""
    return request.param


@pytest.fixture
def device_by_env(device, monkeypatch):
    """For code that takes its device from the environment."""
    monkeypatch.setenv("METALLOID_DEVICE", device)


@pytest.fixture(scope="session")
def fake_gpu(tmp_path_factory):
    """The environment for a process whose NVIDIA driver is fake_driver.c."""
    if not shutil.which("cc"):
        pytest.skip("it needs a C compiler")
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("fake_driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcuda.so.1"], check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "METALLOID_WARMUP": "0"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)
