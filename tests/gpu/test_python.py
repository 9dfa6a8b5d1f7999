"""The Python package, from an installed wheel and with no preload."""

import re
import subprocess
import sys

import pytest

from gpu.programs import FRAMEWORKS, needs_module
from support.runs import ROOT

pytestmark = pytest.mark.slow

FAILING_TESTS = """
import torch, triton_stamp

def test_lines(gpu_lines):
    triton_stamp.stamp[(1,)](torch.zeros(128, dtype=torch.int32, device="cuda"))
    assert len(gpu_lines) == 128

def test_bad_index():
    torch.zeros(4, device="cuda")[torch.tensor([7], device="cuda")].cpu()
"""

POISON = """
import cupy

scatter = cupy.RawKernel('''
extern "C" __global__ void scatter(float *to, long long at) {
    for (long long start = clock64(); clock64() - start < 1000000000;) {}
    to[at] = 1;
}''', "scatter")
to = cupy.zeros(4, "f")

def test_fine():
    scatter((1,), (1,), (to, cupy.int64(0)))
    assert to.get()[0] == 1

def test_guilty():
    scatter((1,), (1,), (to, cupy.int64(1 << 38)))

def test_innocent():
    scatter((1,), (1,), (to, cupy.int64(0)))
    cupy.cuda.Device().synchronize()

def test_later():
    assert cupy.arange(5).sum() == 10
"""


@pytest.fixture
def python(capture, tmp_path):
    wheels = sorted(ROOT.glob("dist/*.whl"))
    if not wheels:
        pytest.skip("no wheel in dist/: run scripts/build-wheel")
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--target", site]
    subprocess.run([*install, wheels[-1]], timeout=60, check=True)

    def run(*arguments, **settings):
        env = {"PYTHONPATH": f"{site}:{FRAMEWORKS}", "CUSCRIBE_DIR": "logs"}
        return capture(sys.executable, *arguments, door="stock", env=env, limit=90, **settings)

    return run


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param("extension", marks=needs_module("torch")),
        pytest.param("triton", marks=needs_module("triton")),
        pytest.param("autotune", marks=needs_module("triton")),
        pytest.param("cupy", marks=needs_module("cupy")),
        pytest.param("too_late", marks=needs_module("cupy")),
        pytest.param("numba", marks=needs_module("numba_cuda")),
    ],
)
def test_start_and_capture(python, scenario):
    run = python(FRAMEWORKS / "captures.py", scenario, status=None)
    assert run.process.returncode == 0, run.stderr[-3000:]
    assert "/site/cuscribe/" in run.stdout


@needs_module("triton")
def test_the_pytest_plugin_names_the_culprit(python, tmp_path):
    (tmp_path / "test_kernels.py").write_text(FAILING_TESTS)
    run = python(
        "-m", "pytest", "--cuscribe", "--tb=short", tmp_path / "test_kernels.py", status=None
    )
    assert "1 failed, 1 passed" in run.stdout, run.stdout[-3000:]
    assert "index out of bounds" in run.stdout.partition("GPU culprit")[2], run.stdout[-3000:]


@needs_module("cupy")
def test_the_pytest_plugin_names_a_test_that_did_not_wait(python, tmp_path):
    (tmp_path / "test_kernels.py").write_text(POISON)
    run = python("-m", "pytest", "--cuscribe", "--tb=short", tmp_path / "test_kernels.py", status=1)
    assert "2 failed, 2 passed" in run.stdout, run.stdout[-3000:]
    named = re.findall(r"in a launch by:\n  \S*::(\w+)", run.stdout)
    assert named == ["test_guilty"] * 2, run.stdout[-3000:]
