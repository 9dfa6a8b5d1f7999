"""Each allocation and write in the shim and the recorder fails in turn, and the application
never notices."""

from itertools import count

import pytest

from e2e.playing import has_false_tag, told, warnings
from gpu.expect import said_by
from support.logs import assert_none
from support.runs import BUILD, verb

GRAPH = ("graph", "node - alpha", "node 0 beta", "instantiate", "replay", "sync")
SCENES = {
    "module": ("context", "load file zstd", "launch alpha", "sync", *GRAPH, "unload", "end reset"),
    "library": ("init", "load library ptx", "context", "launch alpha", "sync", *GRAPH, "unload"),
    "fifo": ("context", "load unseen", "repeat 2 launch alpha 1 1;sync", "launch beta 1 1", "sync"),
}

VICTIMS = {
    "shim": ("failing", {}),
    "recorder": ("failing-recorder", {"FAIL_IN": "cuscribe-record"}),
}


def untruth(run, expected):
    """What the run got wrong without saying so, if anything."""
    lines = [line for log in run.logs for line in log.lines if line.text in expected]
    if any(map(has_false_tag, lines)):
        return "a false tag"
    if warnings(run) or verb("check", run.log_folder).returncode:
        return None
    if sorted(run.log.texts) != expected:
        return "lines missing from the log"
    if sorted(run.stdout.splitlines()) != sorted([*expected, "alive"]):
        return None if run.log.notes("unechoed") else "lines missing from stdout"
    return None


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
        run = play(*SCENES[scene], "print alive", env=env, tool=tool, ring_size="64K", limit=20)
        assert "alive\n" in run.stdout
        if what := untruth(run, expected):
            untruths.append(f"FAIL_AT={nth} {told(run, 'failed')}: {what}")
        if not told(run, "failed"):
            break
    assert nth > 10
    assert_none(untruths, "runs that hid a fault")
