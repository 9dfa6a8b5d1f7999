"""A program runs as it does on stock CUDA, however it is started and whatever it meets."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from e2e.playing import (
    HELLO,
    READY,
    finish,
    meeting,
    recorder_of,
    told,
    wait_for_lines,
    warnings,
)
from gpu.expect import assert_captured, assert_logged, said
from support.runs import BUILD, SHIM, verb

BLOCKING = {"CUDA_LAUNCH_BLOCKING": 1}


@pytest.mark.parametrize("streams", ["flush", "per_thread", "stream"])
def test_a_blocking_launch_is_a_flush_point(play, streams):
    steps = (*READY, streams, "repeat 100 launch alpha 1 1;print host;flush", "die abort")
    ours = play(*steps, env=BLOCKING, status=-signal.SIGABRT)
    assert ours.stdout == play(*steps, env=BLOCKING, door="stock", status=-signal.SIGABRT).stdout
    assert not ours.log.notes("inflight")


def test_a_blocking_launch_that_faults_is_the_one_suspect(play):
    steps = ("launch quiet", "launch fault 2 4 700", "launch alpha")
    log = play(*READY, *steps, env=BLOCKING, errors=[700, 700]).log
    assert log.note("inflight")["id"] == "fault#1"
    assert not log.notes("launch-failed")


@pytest.mark.parametrize("step", ["sync free", "host_function_v2;sync", "unload;load"])
def test_stocks_other_flush_points_are_ours(play, step):
    steps = (*READY, f"repeat 10 launch alpha 1 1;{step};print host")
    assert play(*steps).stdout == play(*steps, door="stock").stdout


def test_echo_is_not_spliced_into_an_unfinished_line(play):
    steps = ("begin_line step", "launch alpha", "meet logged", "sleep 300", "print done", "sync")
    run = play.start(*READY, *steps)
    with meeting(run, "logged"):
        wait_for_lines(run, 8)
    assert finish(run).stdout.splitlines() == ["stepdone", *said("alpha#1")]


def test_a_slow_reader_gets_everything_and_the_log_does_not_wait_for_it(play, tmp_path):
    """12 MB is more than the pipe and the shared memory hold together."""
    texts = [f"{thread:4000}" for thread in range(32)] * 100
    os.mkfifo(tmp_path / "pipe")
    steps = (f"stdout {tmp_path / 'pipe'}", "format %4000u\n", "launch custom 1 32 100", "sync")
    run = play.start(*READY, *steps, "meet synchronised", haste=5)
    with (tmp_path / "pipe").open() as reader:
        wait_for_lines(run, len(texts))
        time.sleep(2.1)  # Past every time limit but that for a slow disk.
        assert not told(run, "synchronised")
        (run.folder / "synchronised").touch()
        assert reader.read().splitlines() == texts
    assert not warnings(finish(run))
    assert not run.log.notes("unechoed")


def test_fifo_text_is_printed_when_the_recorder_is_dead(play):
    run = play.start("context", "load unseen", "meet ready", "sleep 50", "launch alpha", "sync")
    with meeting(run, "ready"):
        os.kill(recorder_of(run), signal.SIGKILL)
    assert finish(run).stdout.splitlines() == said("alpha#1")


BUSY = ("context", "load module silent", "stream", "launch busy 1 1")
GRAPH = ("capture", "launch alpha", "end_capture", "instantiate")


@pytest.mark.parametrize("how", ["data", "library"])
@pytest.mark.parametrize(
    ("steps", "launches"),
    [(("launch alpha",), 1), ((*GRAPH, "repeat 3 replay"), 3)],
    ids=["launch", "graph"],
)
def test_the_first_printing_kernel_needs_no_idle_gpu(play, how, steps, launches):
    """Our own stream is stuck behind `busy`, which ends only after the lines have arrived."""
    steps = (*BUSY, f"load {how}", "stream", *steps, "sync stream", "meet done", "die _exit")
    run = play.start(*steps, quirks="shared-queue")
    with meeting(run, "done"):
        pass
    expected = [text for n in range(launches) for text in said(f"alpha#{n + 1}")]
    assert_captured(finish(run), expected)
    assert not warnings(run)


def test_a_filtered_count_that_a_busy_gpu_kept_back_is_not_called_exact(play):
    steps = (*BUSY, "load", "stream", "launch alpha", "sync stream", "die _exit")
    run = play(*steps, thread="0", quirks="shared-queue")
    assert len(run.log.lines) == 2
    assert run.log.note("close")["filtered_more"] == "1"


def test_a_library_is_bound_before_any_kernel_can_call_its_unified_function(play):
    steps = ("context", "load library", "unify say", "launch quiet", "sync", "is_bound")
    assert told(play(*steps), "bound") == ["yes"]


def test_a_library_may_use_cuda_in_its_constructor_and_at_its_exit(play, each_door):
    env = {
        "EARLY_STEPS": ";".join(HELLO),
        "LATE_STEPS": "launch beta;sync",
    }
    before = ("env", f"LD_PRELOAD={SHIM} {BUILD / 'e2e/early.so'}")
    run = play("launch gamma", "sync", env=env, before=before)
    assert_captured(run, said("alpha#1") + said("ns::gamma#1") + said("beta#1"))


@pytest.mark.parametrize("echo", ["plain", "off"])
def test_what_pid_1_has_synchronised_outlives_its_container(play, echo):
    container = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"], check=False).returncode:
        pytest.skip("this machine lets no process make a PID namespace")
    preload = ("env", f"LD_PRELOAD={SHIM}", "CUSCRIBE_DIR=logs", f"CUSCRIBE_ECHO={echo}")
    steps = (*READY, "repeat 3 launch alpha;sync", "die _exit")
    run = play(*steps, door="stock", before=(*container, *preload))
    assert len(run.log_so_far().lines) == 24


@pytest.mark.parametrize("code", [810, 911])
def test_newer_fatal_errors_are_noted(play, code):
    run = play(*READY, f"launch fault 2 4 {code}", "sync", errors=[code])
    assert run.log.note("error")["code"] == str(code)


def test_stocks_fifo_is_judged_at_the_size_that_the_driver_grants(play):
    run = play("context", "limit 4096", "load", "launch alpha 1 100", "sync")
    assert run.log.note("end")["stock_fifo"] == "524288"
    assert verb("check", "--stock", run.log_folder).returncode == 0


def test_the_debug_trace_tells_of_loads_bindings_and_fallbacks(play):
    traced = play(*HELLO, env={"CUSCRIBE_DEBUG": 1}, quirks="hidden-counter").stderr
    for words in (": grafted\n", "in context 1: queued\n", "grid ids by markers"):
        assert words in traced
    refused = play(*HELLO, env={"CUSCRIBE_DEBUG": 1}, quirks="no-grafts").stderr
    assert ": the driver refused the grafted code\n" in refused
    quiet = play(*HELLO)
    assert "cuscribe[" not in quiet.stderr
    assert_logged(quiet.log, said("alpha#1"))
