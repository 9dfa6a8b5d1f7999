"""Faults, asserts and refusals reach the log, and the application as they would without us."""

import signal

import pytest

from e2e.playing import READY, TWO_DEVICES, assert_sum, meeting, reasons, wait_for_lines
from gpu.expect import assert_captured, assert_logged, assert_tags, said
from support.blame import culprit_of
from support.runs import verb

ABORTED = -signal.SIGABRT


@pytest.mark.parametrize(("code", "name"), [(700, "ILLEGAL_ADDRESS"), (719, "LAUNCH_FAILED")])
def test_a_fault_followed_by_abort(play, each_door, code, name):
    steps = ("launch alpha", "sync", f"launch fault 2 4 {code}", "sync", "sync", "die abort")
    run = play(*READY, *steps, status=ABORTED, errors=[code, code])
    assert_captured(run, said("alpha#1") + said("fault#1"))
    error = run.log.note("error")
    assert (error["code"], error["name"]) == (str(code), f"CUDA_ERROR_{name}")
    assert [n["id"] for n in run.log.notes("inflight") if n["why"] == "error"] == ["fault#1"]


@pytest.mark.parametrize("engine", ["auto", "fifo"])
def test_a_failed_assert(play, engine):
    steps = (*READY, "launch asserts", "sync")
    run = play(*steps, errors=[710], engine=engine, quiet=True)
    stock = play(*steps, errors=[710], door="stock")
    assert (run.stdout, run.stderr) == (stock.stdout, stock.stderr)
    fields = ("id", "block", "thread", "file", "line", "text")
    assert [tuple(note[field] for field in fields) for note in run.log.notes("assert")] == [
        ("asserts#1", "1,0,0", f"{thread},0,0", "bounds.cu", "41", "index < size")
        for thread in (2, 3)
    ]
    assert run.log.texts == said("asserts#1")
    assert run.log.note("error")["code"] == "710"


def test_a_fault_that_the_application_never_asks_about(play):
    log = play(*READY, "launch fault 2 4 700").log
    assert_logged(log, said("fault#1"))
    assert log.note("error")["code"] == "700"


@pytest.mark.parametrize(
    "call", ["allocate", "allocate pooled", "memset", "upload", "copy", "wait_event", "limit"]
)
def test_a_fault_has_a_culprit_whichever_call_meets_it(play, call):
    steps = ("allocate", "record", "launch crash 1 1 700", f"until_error {call}", "die _exit")
    run = play(*READY, *steps, errors=[700])
    assert run.log.note("error")["code"] == "700"
    assert (culprit_of(run)["kernel"], culprit_of(run)["certain"]) == ("crash", True)


def test_a_fault_that_no_call_meets_is_reported_while_the_program_runs(play):
    run = play.start(*READY, "launch crash 1 1 716", "meet idle", "die kill")
    with meeting(run, "idle"):
        run.wait_for(lambda: (log := run.log_so_far()) and log.notes("error"), "the fault")
    error = run.wait(-signal.SIGKILL).log.note("error")
    assert (error["code"], error.get("call")) == ("716", None)
    assert (culprit_of(run)["kernel"], culprit_of(run)["certain"]) == ("crash", True)


@pytest.mark.parametrize("end", ["flush", "end reset"])
def test_a_fault_of_a_silent_kernel_just_before_the_end(play, end):
    assert culprit_of(play(*READY, "launch crash 1 1 700", end))["kernel"] == "crash"


@pytest.mark.parametrize(("end", "status"), [("die abort", ABORTED), ("flush", 0)])
def test_a_half_written_record_is_counted(play, end, status):
    run = play(*READY, "launch torn", "sync", end, status=status, errors=[700])
    assert run.log.texts == said("torn#1", grid=1)
    assert reasons(run.log) == {"half-written"}
    assert_sum(run.log, 8)
    assert verb("check", run.log_folder).returncode == 1


def test_work_goes_on_in_a_new_context_after_a_fault(play):
    steps = ("launch fault 2 4 700", "sync", "end reset", *READY, "launch alpha", "sync")
    assert_captured(play(*READY, *steps, errors=[700]), said("fault#1") + said("alpha#1"))


def test_a_refused_launch(play, tracking):
    run = play(*READY, "launch alpha 1 2000", "launch beta", "sync", errors=[1], quirks=tracking)
    assert_captured(run, said("beta#1"))
    note = run.log.note("launch-failed")
    assert (note["id"], note["block"], note["code"]) == ("alpha#1", "2000,1,1", "1")


@pytest.mark.parametrize("how", ["data", "file", "library"])
def test_an_image_for_other_gpus(play, how):
    run = play("context", f"load {how} foreign", errors=[209])
    note = run.log.note("load-failed")
    assert (note["code"], note["targets"], note["driver"]) == ("209", "sm_75 sm_120", "13.0")
    assert "90" in note["gpu"]
    assert "the driver refused to load" in run.stderr


def test_many_refused_images_keep_their_code_and_a_short_log(play):
    log = play("context", "repeat 100 load data garbage", errors=[200] * 100).log
    assert (len(log.notes("load-failed")), log.total("failed_loads")) == (16, 100)


def test_a_load_without_a_context_keeps_its_code(play):
    play("init", "load", errors=[201])


def test_a_hung_kernels_lines_reach_the_file_and_the_wait_is_noted(play):
    run = play.start(*READY, "launch hang", "meet launched", "sync")
    with meeting(run, "launched"):
        assert_tags(wait_for_lines(run, 8))
    (note,) = run.wait_for(lambda: run.log_so_far().notes("inflight"), "the wait was noted")
    assert (note["id"], note["why"]) == ("hang#1", "waiting")
    assert run.stdout.splitlines() == said("hang#1")
    assert "hang#1" in verb("last", run.log_folder).stdout


def test_an_error_is_booked_to_the_context_that_failed(play):
    second = ("context primary 1", "load", "stream", "keep_stream", "launch fault 2 4 700")
    steps = (*READY, *second, "use 0", "launch alpha", "kept_stream", "sync stream")
    log = play(*steps, env=TWO_DEVICES, errors=[700]).log
    assert log.note("error")["context"] == "2"
    assert [note["id"] for note in log.notes("inflight")] == ["fault#1"]
