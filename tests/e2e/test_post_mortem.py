"""What the recorder makes of waits. For core dumps, the test itself plays the driver's part."""

import os
import signal

from e2e.playing import READY, driver_path, meeting
from support.runs import scene

KILLED = -signal.SIGKILL


def pid_of(run):
    return int(run.wait_for(run.log_so_far, "the log began").note("cuscribe")["pid"])


def test_a_sole_launch_is_certain_after_a_fault(play):
    run = play(*READY, "launch alpha", "sync", "launch fault 2 4 700", "sync", errors=[700])
    culprit = scene(run)["culprit"]
    assert (culprit["kernel"], culprit["launch"], culprit["certain"]) == ("fault", 1, True)
    assert "cuscribe: GPU fault, CUDA_ERROR_ILLEGAL_ADDRESS; 16 lines" in run.stderr


def test_a_launch_that_printed_clears_those_before_it_in_a_hang(play):
    run = play.start(*READY, "launch alpha", "launch hang", "launch beta", "sync")
    culprit = run.wait_for(lambda: scene(run)["culprit"], "the hang was seen")
    assert [each["kernel"] for each in culprit["suspects"]] == ["hang", "beta"]
    os.kill(pid_of(run), signal.SIGKILL)
    assert "cuscribe: GPU hang; " in run.wait(KILLED).stderr
    assert scene(run)["culprit"] == culprit


def test_polling_is_a_wait(play):
    run = play.start(*READY, "launch hang", "sync query")
    assert run.wait_for(lambda: scene(run)["culprit"], "the hang was seen")["kernel"] == "hang"


def test_the_dump_of_a_fault_gets_the_logs_name(play):
    run = play.start(*READY, "meet ready", "die abort", core=True, name="job")
    with meeting(run, "ready"):
        driver_path(pid_of(run), "CUDA_COREDUMP_FILE").write_bytes(b"dump")
    assert "cuscribe: GPU fault, 1 core dump; " in run.wait(-signal.SIGABRT).stderr
    assert sorted(path.name for path in run.log_folder.iterdir()) == ["job.core", "job.log.gz"]
    assert (run.log.note("core")["why"], run.log.note("core")["bytes"]) == ("fault", "4")


def test_a_wait_without_progress_calls_for_a_dump(play, tmp_path):
    steps = (*READY, "meet ready", "launch hang", "sync")
    run = play.start(*steps, core_after=1, env={"TMPDIR": tmp_path})
    with meeting(run, "ready"):
        pipe = driver_path(pid_of(run), "CUDA_COREDUMP_PIPE")
        os.mkfifo(pipe)
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    run.wait_for(lambda: "taking a core dump" in run.stderr, "the dump was called for")
    assert os.read(reader, 8) == b"1"
    os.close(reader)
    os.kill(pid_of(run), signal.SIGKILL)
    assert "cuscribe: GPU hang; " in run.wait(KILLED).stderr
    assert scene(run)["culprit"]["core"]["problem"] == "was not written"
    assert not pipe.exists()


def test_a_folder_that_the_driver_would_misread_is_refused(capture, tmp_path):
    run = capture("true", core=True, dir=tmp_path / "100%p", status=2)
    assert "cannot ask for core dumps" in run.stderr
