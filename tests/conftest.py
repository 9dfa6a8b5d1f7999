"""Fixtures for every test that runs a command under cuscribe."""

import resource

import pytest

from support.builds import IS_SANITIZED
from support.runs import Runner


def pytest_configure(config):
    config.addinivalue_line("markers", "exclusive: needs the GPU to itself")
    config.addinivalue_line("markers", "plain: needs a build without sanitizers")
    config.addinivalue_line("markers", "soak: repeats or runs for long")
    config.addinivalue_line("markers", "slow: is in the second tier; on a GPU, it starts first")
    # Many tests end in abort(), and the core of a CUDA process takes long to write.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def pytest_runtest_setup(item):
    if IS_SANITIZED and item.get_closest_marker("plain"):
        pytest.skip("needs a build without sanitizers")


@pytest.fixture
def capture(tmp_path):
    """capture(APP, ARG..., status=0, OPTION=VALUE...) runs to the end; .start() does not wait."""
    runner = Runner(tmp_path)
    yield runner
    runner.stop()


@pytest.fixture(params=["run", "preload"])
def each_door(request, capture):
    """Repeats a test, with `capture` going through `cuscribe run` and through bare LD_PRELOAD."""
    capture.defaults["door"] = request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    runner = getattr(item, "funcargs", {}).get("capture")
    if report.failed and runner:
        report.sections += [("run", run.describe()) for run in runner.runs[-5:]]
    return report
