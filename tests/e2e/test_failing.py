"""Each allocation and write in the shim and the recorder fails in turn, and the application
never notices."""

import json
from collections import Counter
from itertools import count

import pytest

from e2e.playing import has_false_tag, told, warnings
from gpu.expect import said_by
from support.logs import Log, assert_none
from support.runs import BUILD, verb

pytestmark = pytest.mark.slow

GRAPH = ("graph", "node - alpha", "node 0 beta", "instantiate", "replay", "sync")
SCENES = {
    "module": ("context", "load file zstd", "launch alpha", "sync", *GRAPH, "unload", "end reset"),
    "library": ("init", "load library ptx", "context", "launch alpha", "sync", *GRAPH, "unload"),
    "fifo": ("context", "load unseen", "repeat 2 launch alpha 1 1;sync", "launch beta 1 1", "sync"),
}

# A sweep is hundreds of runs, so it does without a launcher, in which nothing fails.
SWEEP = {"door": "preload", "ring_size": "64K", "limit": 20}

VICTIMS = {
    "shim": ("failing", {}),
    "recorder": ("failing-recorder", {"FAIL_IN": "cuscribe-record"}),
}


def warned(run, *phrases):
    return any(phrase in warning for warning in warnings(run) for phrase in phrases)


def assert_no_crash(run):
    """libdw exits when it has no memory, and says so."""
    is_explained = "libdw: Cannot allocate memory" in run.stderr
    assert is_explained or not warned(run, "the recorder died"), "the recorder crashed"


def assert_verdict(run, exit_status, *statuses):
    """What `check` says of the run's log. With no `statuses`, it finds none to read."""
    checked = verb("check", "--json", run.log_folder)
    said = [json.loads(row)["status"] for row in checked.stdout.splitlines()]
    assert checked.returncode == exit_status, f"`check` ended with {checked.returncode}: {said}"
    assert said in ([[status] for status in statuses] or [[]]), f"`check` says {said}"


def lost_in(log, unit):
    return sum(int(note.get(unit, 0)) for note in log.notes("lost"))


def assert_closed_log(run, log, expected, victim):
    """Calls made = logged + lost. Only text that the shim had no memory to pass on from the
    driver's FIFO is outside the sum, and then both the log and a warning say so."""
    lost = log.total("lost_calls") + log.total("lost_lines")
    assert log.total("lines") == len(log.lines), "a wrong count of lines"
    assert lost == lost_in(log, "calls") + lost_in(log, "lines"), "a loss with no note"
    accounted = len(log.lines) + lost
    if log.notes("missed"):
        assert victim == "shim" and warned(run, "the log may lack output"), "no warning of a gap"
        assert accounted <= len(expected), f"{accounted} calls accounted for"
    else:
        assert accounted == len(expected), f"{accounted} calls accounted for"
        assert set(log.texts) <= set(expected), "a line that was not printed"
    if not log.notes("unechoed"):
        unechoed = set(log.texts).intersection(expected) - set(run.stdout.splitlines())
        assert not unechoed, "lines missing from stdout"
    if log.notes("lost"):
        assert lost or warned(run, "out of memory", "cannot write to"), "notes lost in silence"
        assert_verdict(run, 1, "lost")
    elif log.notes("fifo-module") or log.notes("missed") or log.total("fifo_lines"):
        assert_verdict(run, 1, "unverifiable")
    else:
        assert_verdict(run, 0, "complete")


def assert_unfinished_log(run, log, expected, victim):
    """There is no sum. The recorder must have given up and said why, which a crash does not."""
    assert victim == "recorder", "the recorder did not close the log"
    assert warned(run, "out of memory", "cannot write to", "the recorder died"), "no warning"
    accounted = len(log.lines) + lost_in(log, "calls") + lost_in(log, "lines")
    assert accounted <= len(expected), f"{accounted} calls accounted for"
    assert set(log.texts) <= set(expected), "a line that was not printed"
    assert_verdict(run, *((1, "writer-died") if log.text else (2,)))


def assert_truthful(run, expected, victim):
    """A run ends with no recorder, a closed log or an unfinished one, and each has its rule."""
    assert_no_crash(run)
    echoed = Counter(run.stdout.splitlines())
    assert echoed.pop("alive", 0) == 1, "the application's own line is missing"
    assert all(echoed[text] <= 1 for text in expected), "a line that was echoed twice"
    if warned(run, "cannot start the recorder"):
        assert echoed == Counter(expected), "stdout is not as on stock, with no recorder"
        assert not run.log_paths, "a log, with no recorder"
        return
    assert len(run.log_paths) == 1, f"{len(run.log_paths)} logs"
    log = Log(run.log_paths[0], unfinished=True)
    # The FIFO's text comes in pieces, and the shim can miss one.
    whole = [line for line in log.lines if line.block != "?" or line.text in expected]
    assert_none(filter(has_false_tag, whole), "lines with a false tag")
    assert len({line.text for line in whole}) == len(whole), "a line that was logged twice"
    assert_rule = assert_closed_log if log.notes("close") else assert_unfinished_log
    assert_rule(run, log, expected, victim)


@pytest.mark.parametrize("onwards", [{}, {"FAIL_ON": 1}], ids=["once", "onwards"])
@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("victim", VICTIMS)
def test_each_call_fails_in_turn(play, victim, scene, onwards):
    shape = {"grid": 1, "block": 1} if scene == "fifo" else {}
    expected = said_by({"alpha": 2, "beta": 1}, **shape)
    folder, only_there = VICTIMS[victim]
    tool = BUILD / "e2e" / folder / "cuscribe"
    untruths = []
    for nth in count(1):
        env = {"FAIL_AT": nth, **onwards, **only_there}
        run = play(*SCENES[scene], "print alive", env=env, tool=tool, **SWEEP)
        try:
            assert_truthful(run, expected, victim)
        except AssertionError as untruth:
            untruths.append(f"FAIL_AT={nth} {told(run, 'failed')}: {untruth}")
        if not told(run, "failed"):
            break
    assert nth > 10
    assert sorted(run.log.texts) == expected, "the last run, in which nothing failed, lacks lines"
    assert_none(untruths, "runs that hid a fault")


def test_the_echo_of_half_a_line_is_delivered_or_reported(play):
    """It is echoed at once, and so in an earlier batch than its line, which waits for the sync."""
    steps = ("context", "load", "format half", "launch custom 1 1 1", "sleep 60", "sync")
    tool = BUILD / "e2e/failing-recorder/cuscribe"
    whole_logs = 0
    for nth in count(1):
        env = {"FAIL_AT": nth, "FAIL_IN": "cuscribe-record"}
        run = play(*steps, env=env, tool=tool, **SWEEP)
        log = run.log_so_far()
        if log and log.notes("close") and log.texts == ["half"]:
            whole_logs += 1
            assert run.stdout == "half" or log.notes("unechoed"), f"FAIL_AT={nth}"
        assert run.stdout in ("", "half"), f"FAIL_AT={nth}"
        assert_no_crash(run)
        if not told(run, "failed"):
            break
    assert whole_logs > 1
