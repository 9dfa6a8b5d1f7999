"""--core-after ends a job when one launch holds up the host for that long, and at no other time."""

import os
import re
import signal
import time

import pytest

from gpu.programs import STALLS
from support.runs import scene

# A core dump stops the whole GPU, and a crowded one makes no progress for seconds at a time.
pytestmark = pytest.mark.exclusive


def assert_left_alone(run):
    assert run.stdout.endswith("finished\n")
    assert not run.log.notes("core") and not list(run.log_folder.glob("*.core"))
    assert scene(run)["culprit"] is None


def caught(capture, *scenario):
    lazily = {"CUDA_MODULE_LOADING": "LAZY"}
    run = capture(STALLS, *scenario, core_after=1, env=lazily, status=None, limit=25)
    assert list(run.log_folder.glob("*.core")) and "finished" not in run.stdout
    culprit = scene(run)["culprit"]
    assert (culprit["kind"], culprit["kernel"], culprit["launch"]) == ("hang", "stuck", 1)
    assert culprit["certain"] and culprit["core"]["warps"]
    assert "cuscribe: GPU hang, " in run.stderr
    return run


@pytest.mark.parametrize("scenario", ["streams", "replays"])
def test_a_long_wait_for_short_launches_is_left_alone(capture, scenario):
    assert_left_alone(capture(STALLS, scenario, core_after=1))


@pytest.mark.parametrize(("count", "milliseconds"), [(200, 5), (1, 3500)])
def test_time_spent_stopped_does_not_count(capture, count, milliseconds):
    run = capture.start(STALLS, "steps", count, milliseconds, core_after=2)
    pid = int(run.wait_for(lambda: re.match(r"pid (\d+)\n", run.stdout), "the first launch")[1])
    time.sleep(0.2)  # Lets the recorder see the wait begin.
    os.kill(pid, signal.SIGSTOP)
    time.sleep(3)
    os.kill(pid, signal.SIGCONT)
    assert_left_alone(run.wait())


@pytest.mark.parametrize("call", ["launch", "module", "free"])
def test_a_hang_is_caught_whichever_call_blocks(capture, call):
    caught(capture, "blocked", call)


@pytest.mark.parametrize("thread", ["loader", "launcher"])
def test_progress_in_another_stream_does_not_hide_a_hang(capture, thread):
    assert "step 5\n" in caught(capture, "beside", thread).stdout
