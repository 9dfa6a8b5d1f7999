"""Under --core every fault ends the application, also one that the driver does not dump."""

import json
import re
import signal
import sys

import pytest

from gpu.programs import SWALLOWED, needs_module
from support.runs import verb

pytestmark = pytest.mark.exclusive


def aborted(capture, *arguments, **options):
    run = capture(SWALLOWED, *arguments, core=True, status=-signal.SIGABRT, **options)
    assert "went on" not in run.stderr and "cuscribe: GPU fault" in run.stderr
    assert "stdio " in run.stdout and "iostream\n" in run.stdout and "kernel\n" in run.stdout
    assert (run.folder / "own-file").read_text() == "file\n"
    return run


@pytest.mark.parametrize(
    ("kernel", "then"),
    [("add", "sync"), *(("store", then) for then in ("sync", "exit", "idle", "polled"))],
)
def test_a_fault_that_ends_a_kernel_is_reported(capture, kernel, then):
    run = aborted(capture, kernel, then)
    if not run.log.notes("core"):
        page = int(re.search(r"stdio (\w+)", run.stdout)[1], 16) & ~0xFFF
        error = run.log.note("error")
        assert (error["swallowed"], error["address"]) == ("1", hex(page))
        assert [note["id"] for note in run.log.notes("inflight")] == [f"{kernel}#1"]


@pytest.mark.parametrize("blame", [False, True])
def test_launches_that_ran_after_the_fault_do_not_take_the_blame(capture, blame):
    run = aborted(capture, "store", "queued", **({"blame": True} if blame else {}))
    culprit = json.loads(verb("last", "--json", run.log_folder).stdout)["culprit"]
    assert "store#1" in [note["id"] for note in run.log.notes("inflight")]
    assert culprit["kernel"] in ("store", None)


@needs_module("cupy")
@pytest.mark.parametrize("statement", ["*wild = 7", "*good = *wild"])
def test_what_python_printed_survives(capture, statement):
    script = f"""import cupy
good = cupy.zeros(1, "int32")
source = 'extern "C" __global__ void bad(int *good, int *wild) {{ {statement}; }}'
file = open("own-file", "w")
print("file", file=file)
print("python")
cupy.RawKernel(source, "bad")((1,), (1,), (good, cupy.uint64(good.data.ptr + (1 << 35))))
cupy.cuda.runtime.deviceSynchronize()
print("went on")"""
    run = capture(sys.executable, "-c", script, core=True, status=-signal.SIGABRT)
    assert (run.stdout, (run.folder / "own-file").read_text()) == ("python\n", "file\n")


@pytest.mark.parametrize("then", ["sync", "polled"])
def test_a_dump_is_not_cut_short(capture, then):
    run = aborted(capture, "load", then)
    assert not run.log.notes("error")
    report = json.loads(verb("last", "--json", run.log_folder).stdout)
    assert (report["culprit"]["kernel"], report["culprit"]["core"]["problem"]) == ("load", None)


def test_a_wild_prefetch_is_no_fault(capture):
    assert "went on with 0\n" in capture(SWALLOWED, "prefetch", "sync", core=True).stderr
