"""A hang is one launch at the head of its stream while the host is blocked on it.

The test plays the driver's part in --core-after: it reads the pipe on which a dump is called for.
"""

import os
import select
import signal
import time
from contextlib import contextmanager

import pytest

from e2e.playing import READY, driver_path, finish, meeting, suspend
from support.blame import culprit_of
from support.runs import scene

KILLED = -signal.SIGKILL
LIMIT = 1  # Seconds.


@contextmanager
def watched(play, tmp_path, *steps, **settings):
    """Gives the run, its pid, and a function that tells whether a dump is called for in time."""
    run = play.start(
        *READY, "meet ready", *steps, core_after=LIMIT, env={"TMPDIR": tmp_path}, **settings
    )
    with meeting(run, "ready") as pid:
        pipe = driver_path(pid, "CUDA_COREDUMP_PIPE")
        os.mkfifo(pipe)
        reader = os.open(pipe, os.O_RDWR)
    yield run, pid, lambda seconds: bool(select.select([reader], [], [], seconds)[0])
    os.close(reader)


@pytest.mark.parametrize(
    "wait", ["sync", "sync stream", "sync event", "sync query", "load", "free", "end destroy"]
)
def test_a_hang_is_caught_in_any_call_that_it_blocks(play, tmp_path, wait):
    steps = ("allocate", "stream", "repeat 40 launch quiet", "launch busy", "launch quiet", wait)
    with watched(play, tmp_path, *steps, quirks="loads-wait") as (run, pid, is_called):
        assert is_called(30)
        os.kill(pid, signal.SIGKILL)
    assert "cuscribe: GPU hang; " in run.wait(KILLED).stderr
    assert [each["kernel"] for each in culprit_of(run)["suspects"]] == ["busy"]


@pytest.mark.parametrize("wait", ["sync stream", "sync event", "sync"])
def test_progress_in_another_stream_does_not_hide_a_hang(play, tmp_path, wait):
    loader = "until_exit in_own_stream repeat 100000 launch quiet;sync stream;sleep 20"
    with watched(play, tmp_path, loader, "stream", "launch busy", wait) as (run, pid, is_called):
        assert is_called(30)
        os.kill(pid, signal.SIGKILL)
    assert [each["kernel"] for each in culprit_of(run.wait(KILLED))["suspects"]] == ["busy"]


def test_a_blocked_load_does_not_block_the_monitor(play):
    destroyed = ("stream", "launch nap 1 1 300", "destroy_stream")
    steps = (*READY, *destroyed, "stream", "launch busy", "load")
    run = play.start(*steps, quirks="loads-wait", blame=True)
    assert run.wait_for(lambda: scene(run)["culprit"], "the hang was seen")["kernel"] == "busy"


NAP = "nap 1 1 100"
HEALTHY = {
    "one stream": (f"repeat 25 launch {NAP}", "sync"),
    "a launch in each stream": (f"repeat 25 stream;wait_event;launch {NAP};record", "sync"),
    "replays": ("graph", f"node - {NAP}", "instantiate", "repeat 25 replay", "sync"),
    "dependent launches": ("stream", f"repeat 25 launch_dependent {NAP}", "sync"),
    "a resident kernel": ("stream", "launch busy", "sleep 2500", "release", "sync"),
    "a slow callback beside a resident kernel": (
        *("stream", "launch busy", "stream", "slow_callback 2500", "sync stream"),
        *("release", "sync"),
    ),
    "waits beside a resident kernel": (
        *("stream", "launch busy", "stream", f"repeat 25 launch {NAP}", "sync stream"),
        *("release", "sync"),
    ),
}


@pytest.mark.parametrize("job", HEALTHY)
def test_a_long_wait_for_short_launches_is_no_hang(play, tmp_path, job):
    with watched(play, tmp_path, "record", *HEALTHY[job]) as (run, _, is_called):
        finish(run)
        assert not is_called(0)
    assert not run.log.notes("core")


def test_time_spent_stopped_does_not_count(play, tmp_path):
    steps = ("launch nap 1 1 500", "meet launched", "sync")
    with watched(play, tmp_path, *steps) as (run, pid, is_called):
        with meeting(run, "launched"):
            pass
        time.sleep(0.1)
        suspend(run, pid)
        assert not is_called(2.5 * LIMIT)
        os.kill(pid, signal.SIGCONT)
        finish(run)
        assert not is_called(0)
