"""Long runs, which must keep every line and no memory."""

import re
import subprocess
import time

import pytest

from gpu.expect import assert_logged, said_by
from gpu.programs import CUBIN, DISASTERS, DRIVER, FENCES_CUBIN, PROGRAMS
from support.processes import kibibytes, recorders

pytestmark = pytest.mark.soak

PAGE = 2 << 20  # The GPU's free memory changes in such steps.


def growth_after_first_tenth(run):
    """By how many KiB the peak RSS of application and recorder rose over the other nine tenths."""
    run.wait_for(lambda: "tenth done" in run.stderr, "a tenth was done")
    (recorder,) = recorders(run.log_folder)
    application = int(run.log_paths[0].name.split(".")[-3])  # The default name ends in the pid.
    first = {pid: kibibytes(pid, "status", "VmHWM") for pid in (application, recorder)}
    assert all(first.values())
    last = dict(first)
    while run.process.poll() is None and time.monotonic() < run.deadline:
        last = {pid: max(peak, kibibytes(pid, "status", "VmHWM")) for pid, peak in last.items()}
        time.sleep(0.05)
    run.wait()
    print(f"peak KiB of application and recorder: {[*first.values()]}, then {[*last.values()]}")
    return sum(last.values()) - sum(first.values())


@pytest.mark.slow
def test_hundred_million_lines_arrive_once_in_order_with_flat_memory(capture):
    run = capture.start(DISASTERS, "flood", echo="off", limit=120)
    growth = growth_after_first_tenth(run)
    (path,) = run.log_paths
    pipeline = ["bash", "-o", "pipefail", "-c", 'zcat "$0" | "$1"', path, PROGRAMS / "check_flood"]
    checked = subprocess.run(pipeline, capture_output=True, text=True, timeout=300, check=False)
    path.unlink()
    assert (checked.stdout, checked.returncode) == ("100000000\n", 0)
    assert growth < 16 << 10


def gpu_bytes_kept(run):
    """Between the end of the first tenth and of the last."""
    free = [int(size) for size in re.findall(r"(\d+) bytes free", run.stderr)]
    assert len(free) == 10
    return free[0] - free[-1]


def kept_on_stock(capture, cubin, kinds):
    return max(gpu_bytes_kept(capture(DRIVER, "cycles", cubin, 3000, kinds, door="stock")), 0)


@pytest.mark.exclusive
@pytest.mark.parametrize("kinds", ["modules", "libraries"])
def test_loads_and_unloads_keep_no_more_gpu_memory_than_stock_does_for_our_fences(capture, kinds):
    """On an H100 the driver never frees 2.5 KiB for each system-wide fence in code it loads."""
    ours = gpu_bytes_kept(capture(DRIVER, "cycles", CUBIN, 3000, kinds, echo="off"))
    assert ours <= kept_on_stock(capture, FENCES_CUBIN, kinds) + PAGE


@pytest.mark.exclusive
def test_hundred_thousand_loads_and_unloads_leak_nothing(capture):
    driver_leaks = kept_on_stock(capture, FENCES_CUBIN, "both") > PAGE
    run = capture.start(DRIVER, "cycles", CUBIN, 100_000, "both", echo="off", limit=180)
    growth = growth_after_first_tenth(run)
    assert_logged(run.log, said_by({"loaded": 100_000}, grid=1, block=1))
    if driver_leaks and gpu_bytes_kept(run) > PAGE:
        pytest.xfail("this driver keeps memory for the fences in our printf")
    assert gpu_bytes_kept(run) <= PAGE
    assert growth < 8 << 10
