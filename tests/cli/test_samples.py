"""Every verb on the logs that tests/samples/record made on a real GPU, against Python's reading."""

import json

import pytest

from cli.writer import objects, out
from support.logs import Log
from support.runs import ROOT

SAMPLES = sorted((ROOT / "tests/samples").glob("*.log.gz"))


@pytest.mark.skipif(not SAMPLES, reason="tests/samples holds no logs")
@pytest.mark.parametrize("path", SAMPLES, ids=[path.name for path in SAMPLES])
def test_verbs_agree_with_python(path):
    log = Log(path)
    lines = log.lines
    assert out("show", "--notes", path) == log.text
    assert sum(each["count"] for each in objects("show", "--fold", "--sort", path)) == len(lines)
    assert objects("stats", path)[0]["lines"] == len(lines)
    assert objects("diff", path, path)[0]["same"]

    faults = ("lost_calls", "lost_lines", "cut", "fifo_lines", "fifo_launches")
    interrupted = [note for note in log.notes("inflight") if note["why"] in ("exit", "died")]
    is_complete = log.notes("close") and not interrupted and not any(map(log.total, faults))
    (verdict,) = objects("check", path, status=0 if is_complete else 1)
    lost = sum(int(note.get("calls", 0)) for note in log.notes("lost"))
    assert (verdict["lines"], verdict["lost_calls"]) == (len(lines), lost)
    (stock,) = objects("check", "--stock", path, status=None)
    slots = [int(note.get("slots", 0)) for note in log.notes("end")]
    assert 256 * max(slots, default=0) <= stock["needed_fifo"] <= 256 * sum(slots)

    (scene,) = objects("last", path)
    assert sum(each["count"] for each in scene["asserts"]) == len(log.notes("assert"))
    assert bool(scene["launches"]) == bool(lines)

    events = json.loads(out("export", path))["traceEvents"]
    assert sum(event.get("cat") == "printf" for event in events) == len(lines)
    assert out("export", "--format=csv", path).count("\n") == 1 + len(lines)

    tagged = [line for line in lines if line.block != "?"]
    if tagged:
        blocks = {line.block for line in tagged if line.id == tagged[-1].id}
        assert objects("map", path)[0]["with_lines"]["count"] == len(blocks)
