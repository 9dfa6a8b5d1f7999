"""Each allocation and write in the shim fails in turn, and the application never notices."""

from itertools import count

import pytest

from e2e.playing import told, warnings
from gpu.expect import said_by
from support.runs import BUILD, verb

GRAPH = ("graph", "node - alpha", "node 0 beta", "instantiate", "replay", "sync")
SCENES = {
    "module": ("context", "load file zstd", "launch alpha", "sync", *GRAPH, "unload", "end reset"),
    "library": ("init", "load library ptx", "context", "launch alpha", "sync", *GRAPH, "unload"),
    "fifo": ("context", "load unseen", "repeat 2 launch alpha 1 1;sync", "launch beta 1 1", "sync"),
}


@pytest.mark.slow
@pytest.mark.parametrize("onwards", [{}, {"FAIL_ON": 1}], ids=["once", "onwards"])
@pytest.mark.parametrize("scene", SCENES)
def test_each_call_fails_in_turn(play, scene, onwards):
    shape = {"grid": 1, "block": 1} if scene == "fifo" else {}
    expected = said_by({"alpha": 2, "beta": 1}, **shape)
    for nth in count(1):
        env = {"FAIL_AT": nth, **onwards}
        tool = BUILD / "e2e/failing/cuscribe"
        run = play(*SCENES[scene], "print alive", env=env, tool=tool, ring_size="64K", limit=20)
        assert "alive\n" in run.stdout
        is_flagged = warnings(run) or not run.logs or verb("check", run.log_folder).returncode
        if not is_flagged:
            assert sorted(run.log.texts) == expected
        for line in (line for log in run.logs for line in log.lines):
            kernel, _, number = line.id.partition("#")
            if line.separator == "|" and line.text in expected:
                assert kernel == "?" or line.text.startswith(f"{kernel}#"), line
                assert "?" in line.id or line.text.startswith(f"{kernel}#{number} "), line
        if sorted(run.stdout.splitlines()) != sorted([*expected, "alive"]):
            assert is_flagged or run.log.notes("unechoed")
        if not told(run, "failed"):
            break
    assert nth > 10
