"""Each allocation and write in the shim and the recorder fails in turn, and the application
never notices."""

from itertools import count

import pytest

from e2e.playing import has_false_tag, told, warnings
from gpu.expect import said_by
from support.logs import Log, assert_none
from support.runs import BUILD, verb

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


def miscount(log, expected):
    """In a closed log, calls made = logged + lost, unless it says that it cannot tell."""
    cannot_tell = any("ran out" in note["why"] for note in log.notes("fifo-module"))
    # The FIFO's text comes in pieces, and the shim can miss one.
    whole = [line.text for line in log.lines if line.block != "?" or not cannot_tell]
    if not set(whole) <= set(expected) or len(set(whole)) != len(whole):
        return "a line that was not printed, or not that often"
    if len(log.lines) != log.total("lines"):
        return "a wrong count of lines"
    accounted = len(log.lines) + log.total("lost_calls") + log.total("lost_lines")
    if accounted > len(expected) or (accounted < len(expected) and not cannot_tell):
        return f"{accounted} calls accounted for, of {len(expected)}"
    return None


def untruth(run, expected):
    """What the run got wrong, if anything. A warning alone excuses nothing."""
    logs = [Log(path, unfinished=True) for path in run.log_paths]
    log = next((log for log in logs if log.notes("close")), None)
    echoed = sorted(run.stdout.splitlines()) == sorted([*expected, "alive"])
    if any(has_false_tag(line) for each in logs for line in each.lines if line.text in expected):
        return "a false tag"
    if log and (what := miscount(log, expected)):
        return what
    if log and sorted(log.texts) == expected:
        return None if echoed or log.notes("unechoed") else "lines missing from stdout"
    if any("cannot start the recorder" in warning for warning in warnings(run)):
        return None if echoed else "lines missing from stdout, with no recorder"
    return None if verb("check", run.log_folder).returncode else "a loss that `check` passes"


@pytest.mark.slow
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
        assert "alive\n" in run.stdout
        if what := untruth(run, expected):
            untruths.append(f"FAIL_AT={nth} {told(run, 'failed')}: {what}")
        if not told(run, "failed"):
            break
    assert nth > 10
    assert_none(untruths, "runs that hid a fault")


@pytest.mark.slow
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
        if not told(run, "failed"):
            break
    assert whole_logs > 1
