"""The readers stay within 64 MiB whatever a log has very many of, and still answer rightly."""

import json
import resource

import pytest

from cli import shapes
from cli.writer import objects, out, run
from support.builds import needs_plain_build

pytestmark = [needs_plain_build, pytest.mark.slow]

BOUND = 64 << 20
BOUNDED = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (BOUND, BOUND))}

# To keep each would pass the bound: MANY of what takes 250 bytes, or a MILLION of what takes 70.
MANY, MILLION = 300_000, 1_000_000


def culprit(path):
    return objects("last", path, **BOUNDED)[0]["culprit"]


def test_stacks(tmp_path):
    path = shapes.write(tmp_path, shapes.stacks, MANY)
    found = culprit(path)
    assert [frame["function"] for frame in found["stack"]] == ["f150000", "f1"]
    assert found["certain"]
    assert "app.py:150000" in out("last", "--brief", path, **BOUNDED)
    run("report", "-o", tmp_path / "page.html", path, **BOUNDED)
    assert "app.py:150000" in (tmp_path / "page.html").read_text()


def test_stacks_and_ranges_of_launches_that_print(tmp_path):
    path = shapes.write(tmp_path, shapes.printers, MANY)
    shown = out("tile", "--first-nan", path, status=None, **BOUNDED)
    assert "app.py:300000" in shown and "step300000" in shown
    assert "last lines of k#300000 " in out("last", path, **BOUNDED)


def test_an_endless_stack_is_cut_visibly(tmp_path):
    found = culprit(shapes.write(tmp_path, shapes.depth, MANY))
    lines = [frame["line"] for frame in found["stack"]]
    assert len(lines) > 10_000 and found["stack_cut"]
    assert lines == list(range(MANY, MANY - len(lines), -1))


def test_kernel_names(tmp_path):
    path = shapes.write(tmp_path / "logs", shapes.kernels, MILLION)
    run("export", "-o", tmp_path / "trace.json", path, **BOUNDED)
    tracks, lines = {}, 0
    with open(tmp_path / "trace.json") as trace:
        for row in trace:
            if '"thread_name"' in row:
                event = json.loads(row.rstrip(",\n"))
                assert (
                    tracks.setdefault(event["tid"], event["args"]["name"]) == event["args"]["name"]
                )
            elif '"printf"' in row:
                event = json.loads(row.rstrip(",\n"))
                lines += tracks[event["tid"]] == event["name"]
    assert lines == MILLION
    missed = run("show", "--kernel", "kermel765432", path, status=None, **BOUNDED)
    assert "the nearest is 'kernel765432'" in missed.stderr


def test_graph_nodes_that_are_not_followed_are_never_complete(tmp_path):
    path = shapes.write(tmp_path, shapes.nodes, MILLION // 2)
    shown = out("check", "--all", path, status=1, **BOUNDED)
    assert "\n  k#1: complete," in shown and "\n  k#500000: may lack lines," in shown


@pytest.mark.parametrize(
    "shape, count, fewest", [(shapes.suspects, MANY, 20_000), (shapes.queues, MILLION, 380_000)]
)
def test_suspects_past_the_limit_count_as_unlisted(tmp_path, shape, count, fewest):
    found = culprit(shapes.write(tmp_path, shape, count))
    assert len(found["suspects"]) > fewest
    assert len(found["suspects"]) + found["unlisted"] == count
    assert (found["kernel"], found["certain"]) == (None, False)


def test_arguments_are_kept_as_far_as_the_recorder_has_room(tmp_path):
    found = culprit(shapes.write(tmp_path, shapes.arguments, MANY))
    counts = [len(suspect["arguments"]) for suspect in found["suspects"]]
    assert len(counts) == MANY // 100 and counts[-1] == 0
    assert set(counts[: (16 << 20) // 128 // 100]) == {100}
    assert found["likely"] is None


def test_waits_that_ended_leave_nothing_behind(tmp_path):
    found = culprit(shapes.write(tmp_path, shapes.waits, MANY // 2))
    assert (found["kernel"], found["certain"], found["ranges"]) == ("k", True, [])
    assert [each["kernel"] for each in found["before"]] == ["early"]


def test_errors(tmp_path):
    assert culprit(shapes.write(tmp_path, shapes.errors, MANY))["kernel"] == "kernel0"


def test_asserts(tmp_path):
    shown = out("last", shapes.write(tmp_path, shapes.asserts, MANY), **BOUNDED)
    assert f"and {MANY - shown.count('  assert failed'):,} asserts more" in shown


def test_sites(tmp_path):
    shown = out("stats", shapes.write(tmp_path, shapes.sites, MILLION), **BOUNDED)
    assert "1,000,000 lines" in shown


def test_thousands_of_ranks(tmp_path):
    folder = shapes.write_ranks(tmp_path / "logs", 3000)
    alone = folder / "copy1.log.gz"
    shown = out("last", folder, **BOUNDED)
    assert shown.startswith("3,000 processes:") and "ILLEGAL_ADDRESS in k#?\n" in shown
    assert "2,999 other processes failed" in out("last", "--brief", folder, **BOUNDED)
    notes = [log["notes"] for log in objects("check", folder, status=None, **BOUNDED)]
    assert notes == [objects("check", alone, status=None)[0]["notes"]] * 3000
    assert len(objects("check", "--stock", folder, status=None, **BOUNDED)) == 3000
    run("report", "-o", tmp_path / "page.html", folder, **BOUNDED)
