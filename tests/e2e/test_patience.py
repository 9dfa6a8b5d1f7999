"""No wait is endless. Each case sits out a time limit, so all run at once."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.playing import (
    READY,
    Player,
    assert_sum,
    finish,
    meeting,
    reasons,
    recorder_of,
    state_of,
    suspend,
    told,
    wait_for_lines,
    warnings,
)
from gpu.expect import assert_captured, assert_tags, said
from support.runs import BUILD, Runner, verb

HASTE = 5
TIMEOUT_SECONDS = 5 // HASTE
FLOOD = ("launch alpha 100 100", "sync")

# More text than waits for its echo in shared memory.
WIDE_LINES = ("format %4000u\n", "launch custom 1 32 100")
WIDE_TEXTS = [f"{thread:4000}" for thread in range(32)] * 100


def a_stopped_recorder_costs_counted_lines_and_is_used_again(play):
    steps = ("meet ready", *FLOOD, "meet done", "launch beta", "sync")
    run = play.start(*READY, *steps, ring_size="64K")
    with meeting(run, "ready"):
        recorder = recorder_of(run)
        suspend(run, recorder)
    with meeting(run, "done"):
        os.kill(recorder, signal.SIGCONT)
        run.wait_for(lambda: run.log_so_far().notes("lost"), "the loss was noted")
    log = finish(run).log
    assert_tags(log)
    assert_sum(log, 10008)
    assert reasons(log) == {"stalled"}
    assert log.texts[-8:] == run.stdout.splitlines()[-8:] == said("beta#1")
    assert len(warnings(run)) == 1


def a_killed_recorder_gets_one_warning(play):
    steps = ("meet ready", *FLOOD, *FLOOD, "print alive")
    run = play.start(*READY, *steps, ring_size="64K", error_exitcode=9)
    with meeting(run, "ready"):
        os.kill(recorder_of(run), signal.SIGKILL)
    assert finish(run, 9).stdout.endswith("alive\n")
    assert len(warnings(run)) == 1
    assert verb("check", run.log_folder).returncode == 1


def an_application_stopped_in_a_debugger_loses_nothing(play):
    run = play.start(*READY, *WIDE_LINES, "meet launched", "sync")
    with meeting(run, "launched") as pid:
        suspend(run, pid)
        time.sleep(TIMEOUT_SECONDS + 1)
        os.kill(pid, signal.SIGCONT)
    assert finish(run).log.texts == run.stdout.splitlines() == WIDE_TEXTS
    assert not warnings(run)


def a_whole_job_suspended_and_resumed_loses_nothing(play):
    run = play.start(*READY, "meet ready", *FLOOD)
    with meeting(run, "ready") as pid:
        recorder = recorder_of(run)
        suspend(run, recorder)
    time.sleep(0.5)  # Until the application waits in its synchronising call.
    suspend(run, pid)
    time.sleep(TIMEOUT_SECONDS + 1)
    for process in (pid, recorder):
        os.kill(process, signal.SIGCONT)
    assert_captured(finish(run), said("alpha#1", 100, 100))
    assert not warnings(run)


def a_disk_that_stalls_for_longer_than_a_dead_recorder_is_given_costs_nothing(play):
    env = {"FAIL_IN": "cuscribe-record", "FAIL_AT": 3, "FAIL_SLOWLY": 1500 * TIMEOUT_SECONDS}
    tool = BUILD / "e2e/failing-recorder/cuscribe"
    run = play(*READY, "launch alpha 400 100", "sync", env=env, tool=tool, ring_size="64K")
    assert told(run, "failed") == ["pwrite"]
    assert_captured(run, said("alpha#1", 400, 100))
    assert not warnings(run)


def an_exit_does_not_wait_forever_for_a_hung_kernel(play):
    run = play(*READY, "launch hang")
    assert_captured(run, said("hang#1"))
    note = run.log.note("inflight")
    assert (note["id"], note["why"], note["prints"]) == ("hang#1", "exit", "1")


def sync_does_not_deadlock_a_kernel_that_waits_for_the_host(play):
    run = play(*READY, "launch hang", "repeat 20 launch quiet", "release", "sync", sync=True)
    assert_captured(run, said("hang#1"))


def the_fifo_engine_waits_once_behind_a_hung_kernel(play):
    steps = ("launch hang", "repeat 20 launch alpha", "meet launched", "release", "sync")
    run = play.start(*READY, *steps, engine="fifo")
    with meeting(run, "launched"):
        assert wait_for_lines(run, 8).texts == said("hang#1")
    assert len(finish(run).log.lines) == 21 * 8


def launches_that_a_stopped_recorder_missed_get_no_false_number(play):
    steps = ("meet ready", "repeat 70000 launch alpha 1 1 0", "sync", "meet done", "launch alpha")
    run = play.start(*READY, *steps, "sync", echo="off")
    with meeting(run, "ready"):
        recorder = recorder_of(run)
        suspend(run, recorder)
    with meeting(run, "done"):
        os.kill(recorder, signal.SIGCONT)
        run.wait_for(lambda: state_of(recorder) == "S", "the recorder caught up")
    log = finish(run).log
    assert log.texts == said("alpha#70001")
    assert {line.id for line in log.lines} == {"alpha#?"}
    assert log.notes("untracked")


CASES = [
    launches_that_a_stopped_recorder_missed_get_no_false_number,
    a_stopped_recorder_costs_counted_lines_and_is_used_again,
    a_killed_recorder_gets_one_warning,
    an_application_stopped_in_a_debugger_loses_nothing,
    a_whole_job_suspended_and_resumed_loses_nothing,
    a_disk_that_stalls_for_longer_than_a_dead_recorder_is_given_costs_nothing,
    an_exit_does_not_wait_forever_for_a_hung_kernel,
    sync_does_not_deadlock_a_kernel_that_waits_for_the_host,
    the_fifo_engine_waits_once_behind_a_hung_kernel,
]


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    chosen = [
        item.callspec.params["case"] for item in request.session.items if item.path == request.path
    ]
    runner = Runner(tmp_path_factory.mktemp("timeout"))
    with ThreadPoolExecutor(len(chosen)) as pool:
        yield {case: pool.submit(case, Player(runner, HASTE)) for case in chosen}
    runner.stop()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_that(outcomes, case):
    outcomes[case].result()
