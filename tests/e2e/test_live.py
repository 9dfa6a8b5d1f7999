"""A reader of a running log gets all that was synchronised before it started."""

import os
import resource
import signal

import pytest

from cli.writer import run as run_verb
from e2e.playing import READY, finish, meeting, recorder_of, suspend
from support.runs import HASTY_TOOL, verb

ROUNDS = 6
IN_HASTE = {"tool": HASTY_TOOL, "env": {"CUSCRIBE_TEST_HASTE": "20"}}


@pytest.mark.parametrize("echo", ["off", "plain"])
def test_show_just_after_a_sync(play, echo):
    steps = [("launch alpha", "sync", "launch beta", "sync", f"meet m{n}") for n in range(ROUNDS)]
    run = play.start(*READY, *(step for group in steps for step in group), echo=echo)
    for n in range(ROUNDS):
        with meeting(run, f"m{n}"):
            shown = verb("show", run.log_folder)
            assert (len(shown.stdout.splitlines()), shown.stderr) == (16 * (n + 1), "")
    finish(run)


def test_a_recorder_that_does_not_answer_is_told_of(play):
    run = play.start(*READY, "launch alpha", "sync", "meet look")
    with meeting(run, "look"):
        recorder = recorder_of(run)
        suspend(run, recorder)
        shown = run_verb("show", run.log_folder, status=None, **IN_HASTE)
        os.kill(recorder, signal.SIGCONT)
    finish(run)
    assert "the newest lines may be missing" in shown.stderr


def test_readers_are_served_again_after_a_lack_of_descriptors(play):
    run = play.start(*READY, "launch alpha", "sync", "meet look")
    with meeting(run, "look"):
        recorder = recorder_of(run)
        usual = resource.prlimit(recorder, resource.RLIMIT_NOFILE)
        resource.prlimit(recorder, resource.RLIMIT_NOFILE, (3, usual[1]))
        # An accept that is already waiting has its descriptor, so it takes two readers.
        starved = [run_verb("show", run.log_folder, **IN_HASTE) for _ in range(2)]
        resource.prlimit(recorder, resource.RLIMIT_NOFILE, usual)
        served = verb("show", run.log_folder)
    finish(run)
    assert "its recorder does not answer" in starved[-1].stderr
    assert (len(served.stdout.splitlines()), served.stderr) == (8, "")
