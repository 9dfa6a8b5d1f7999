"""Under --core every fault ends the application, also one that the driver does not dump."""

import json
import re
import signal

import pytest

from gpu.programs import SWALLOWED
from support.runs import verb

pytestmark = pytest.mark.exclusive


def aborted(capture, *arguments):
    run = capture(SWALLOWED, *arguments, core=True, status=-signal.SIGABRT)
    assert "went on" not in run.stderr and "cuscribe: GPU fault" in run.stderr
    assert "stdio " in run.stdout and "iostream\n" in run.stdout
    assert (run.folder / "own-file").read_text() == "file\n"
    return run


@pytest.mark.parametrize(
    ("kernel", "then"), [("store", "sync"), ("add", "sync"), ("store", "exit"), ("store", "polled")]
)
def test_a_fault_that_ends_a_kernel_is_reported(capture, kernel, then):
    run = aborted(capture, kernel, then)
    if not run.log.notes("core"):
        page = int(re.search(r"stdio (\w+)", run.stdout)[1], 16) & ~0xFFF
        error = run.log.note("error")
        assert (error["swallowed"], error["address"]) == ("1", hex(page))
        assert [note["id"] for note in run.log.notes("inflight")] == [f"{kernel}#1"]


@pytest.mark.parametrize("then", ["sync", "polled"])
def test_a_dump_is_not_cut_short(capture, then):
    run = aborted(capture, "load", then)
    assert "swallowed" not in run.log.text
    report = json.loads(verb("last", "--json", run.log_folder).stdout)
    assert (report["culprit"]["kernel"], report["culprit"]["core"]["problem"]) == ("load", None)


def test_a_wild_prefetch_is_no_fault(capture):
    assert "went on with 0\n" in capture(SWALLOWED, "prefetch", "sync", core=True).stderr
