"""The application, or everything, is killed."""

import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu.expect import assert_logged, assert_tags, said, said_by
from gpu.programs import DISASTERS
from support.logs import assert_none
from support.processes import recorders
from support.runs import DEATH_STATUSES, verb


@pytest.mark.parametrize(
    ("how", "door"), [("kill", "preload"), *((how, "run") for how in DEATH_STATUSES)]
)
def test_death_with_a_backlog_loses_nothing(capture, how, door):
    run = capture(DISASTERS, "die", how, door=door, status=DEATH_STATUSES[how])
    assert_logged(run.log, said("backlog#1", 2000, 250))
    assert run.log.note("close")["how"] == "died"
    assert not recorders(run.log_folder)


def kill_at_random(run, seed):
    """Every fifth kill takes the recorder too."""
    with_recorder = seed % 5 == 0
    run.wait_for(lambda: "ended" in run.stderr and run.log_so_far(), "a launch ended")
    run.wait_for(lambda: run.log_so_far().lines, "a line was logged")
    victims = recorders(run.log_folder) if with_recorder else []
    victims.append(int(run.log_so_far().note("cuscribe")["pid"]))
    time.sleep(random.Random(seed).uniform(0, 0.1))
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    log = run.wait(-signal.SIGKILL).log_so_far()
    assert_tags(log)
    verdict = verb("check", run.log_folder)
    if with_recorder:
        assert not log.notes("close")
        assert verdict.returncode == 1, verdict.stdout
        return
    ended = int(re.findall(r"^ended (\d+)$", run.stderr, re.MULTILINE)[-1])
    certain = said_by({"steady": ended}, block=64, lines=4)
    assert_none(set(certain) - set(log.texts), "lines of ended launches missing from the log")
    assert log.total("lines") == len(log.lines)
    last_launch_is_whole = len(log.lines) - len(certain) in (0, 2 * 64 * 4)
    may_pass = last_launch_is_whole and not log.notes("lost")
    assert verdict.returncode in ((0, 1) if may_pass else (1,)), verdict.stdout


@pytest.mark.soak
@pytest.mark.parametrize("batch", range(10))
def test_fifty_kills_at_random_moments_are_judged_truthfully(capture, batch):
    door = "preload" if batch % 2 else "run"
    seeds = range(5 * batch, 5 * batch + 5)
    runs = [capture.start(DISASTERS, "until-killed", door=door, limit=120) for _ in seeds]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(kill_at_random, runs, seeds))
