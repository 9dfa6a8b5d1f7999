"""GPU faults, asserts and hangs."""

import re
import signal
import time
from array import array
from collections import Counter

import pytest

from gpu.expect import assert_logged, assert_tags, said
from gpu.programs import DISASTERS
from support.logs import assert_none
from support.runs import verb

ERRORS = {"address": 700, "trap": 719, "assert": 710}

# On a crowded GPU the driver can answer an assert with 719, with or without cuscribe: see
# docs/guarantees.md. So every test in which an assert fails has the GPU to itself.
FAULTS = ["address", "trap", pytest.param("assert", marks=pytest.mark.exclusive)]


def assert_fault_kept_everything(run, fault):
    assert f"error {ERRORS[fault]}\n" in run.stderr, run.log.notes("error")
    assert_logged(run.log, said("doomed#1", 32, 64, lines=2))
    assert run.log.note("error")["code"] == str(ERRORS[fault])
    assert run.log.note("close")["how"] == "died"
    in_flight = [note["id"] for note in run.log.notes("inflight") if note["why"] == "error"]
    assert in_flight[:1] == ["doomed#1"]


def assert_fault_kept_finished_calls(run, fault):
    assert f"error {ERRORS[fault]}\n" in run.stderr
    assert_tags(run.log)
    finished = array("i", (run.folder / "finished").read_bytes())
    assert finished[0] == 11
    calls = [
        f"interrupted#1 b({n // 64},0,0) t({n % 64},0,0) {index}"
        for n, count in enumerate(finished)
        for index in range(count)
    ]
    assert_none(set(calls) - set(run.log.texts), "finished calls missing from the log")
    assert len(run.log.lines) == run.log.total("calls")
    # Besides those, each thread can have been inside one call.
    assert run.log.total("calls") + run.log.total("lost_calls") <= len(calls) + len(finished)
    assert {note["why"] for note in run.log.notes("lost")} <= {"half-written"}


SCENARIOS = {
    "fault": assert_fault_kept_everything,
    "fault-midway": assert_fault_kept_finished_calls,
}


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("fault", FAULTS)
def test_fault_then_abort(capture, fault, scenario):
    SCENARIOS[scenario](capture(DISASTERS, scenario, fault, 32, 64, status=-signal.SIGABRT), fault)


@pytest.mark.soak
@pytest.mark.parametrize("batch", range(4))
@pytest.mark.parametrize("fault", FAULTS)
def test_fault_twenty_times_over(capture, fault, batch):
    door = "preload" if batch % 2 else "run"
    runs = (
        capture.start(DISASTERS, "fault", fault, 32, 64, door=door, limit=120) for _ in range(5)
    )
    one_at_a_time = fault == "assert"
    for run in runs if one_at_a_time else list(runs):
        assert_fault_kept_everything(run.wait(-signal.SIGABRT), fault)


@pytest.mark.exclusive
def test_asserts_are_logged_and_still_reach_the_application(capture):
    run = capture(DISASTERS, "asserts")
    assert "error 710\n" in run.stderr
    threads = [f"{n},0,0" for n in (5, 6, 7)]
    message = r"block: \[0,0,0\], thread: \[(\S+)\] Assertion `threadIdx.x < limit` failed"
    assert sorted(re.findall(message, run.stderr)) == threads
    noted = [(x["id"], x["block"], x["thread"], x["text"]) for x in run.log.notes("assert")]
    assert sorted(noted) == [("bounds#1", "0,0,0", t, "threadIdx.x < limit") for t in threads]
    assert_logged(run.log, said("bounds#1", 1, 8))
    assert "threadIdx.x < limit" in verb("last", run.log_folder).stdout


def test_refused_launch_keeps_its_error_and_is_noted(capture):
    run = capture(DISASTERS, "refused")
    stock = capture(DISASTERS, "refused", door="stock")
    assert stock.stderr != "error 0\n"
    assert stock.stderr in run.stderr
    assert run.log.note("launch-failed")["block"] == "4096,1,1"


def start_hang(capture):
    run = capture.start(DISASTERS, "hang", 1000, 617)
    run.wait_for(lambda: "hanging" in run.stderr, "the kernel hung")
    return run


def assert_hang_is_logged(log):
    assert Counter(log.texts) == {"entering": 1000, "leaving": 999, "waiting for the lock": 1}


def test_last_names_the_stuck_block_while_it_hangs(capture):
    run = start_hang(capture)
    run.wait_for(lambda: (log := run.log_so_far()) and len(log.lines) == 2000, "all was logged")
    view = verb("last", run.log_folder).stdout
    assert run.process.poll() is None
    run.process.terminate()
    assert "617,0,0" in view, view
    assert "waiting for the lock" in view, view
    assert_hang_is_logged(run.wait(-signal.SIGTERM).log)


@pytest.mark.exclusive
def test_hung_kernels_lines_are_in_the_file_within_200_ms(capture):
    run = start_hang(capture)
    time.sleep(0.2)
    log = run.log_so_far()
    run.process.terminate()
    run.wait(-signal.SIGTERM)
    assert_hang_is_logged(log)
