"""The capture options."""

import pytest

from gpu.expect import assert_captured, assert_logged, assert_tags, said
from gpu.programs import CUBIN, DRIVER, GRID, PRINTING
from support.logs import assert_none, assert_same, parse_line
from support.runs import verb

MIXED = said("talk#1", (4, 3, 2), (8, 2, 2)) + said("aside#1", 1, 2) + said("talk#3")


def test_silent_launches_are_numbered_and_described(capture):
    run = capture(PRINTING, "mixed")
    assert_captured(run, MIXED)
    first = run.log.notes("launch")[0]
    assert (first["id"], first["grid"], first["block"]) == ("talk#1", "4,3,2", "8,2,2")
    assert (first["name"], first["engine"]) == ("talk(int, int)", "ring")
    assert verb("check", run.log_folder).returncode == 0


@pytest.mark.parametrize(
    ("options", "marks"),
    [
        ({"kernel": "as*"}, ["aside#"]),
        ({"block": "1,0,0"}, [" b(1,0,0)"]),
        ({"kernel": "talk", "block": "3", "thread": "*,*,1"}, ["talk#", " b(3,", ",1) 0"]),
    ],
    ids=["kernel", "block", "all-three"],
)
def test_filtered_lines_are_counted_and_are_no_losses(capture, options, marks):
    run = capture(PRINTING, "mixed", **options)
    kept = [text for text in MIXED if all(mark in text for mark in marks)]
    assert_captured(run, kept)
    assert run.log.total("filtered") == len(MIXED) - len(kept)


def test_tagged_echo_to_stderr(capture):
    run = capture(PRINTING, "many", 2, 4, 1, echo="tagged", echo_to="stderr", quiet=True)
    assert run.stdout == ""
    assert sorted(map(parse_line, run.stderr.splitlines())) == sorted(run.log.lines)
    assert_logged(run.log, said("talk#1"))


def test_dropped_and_delivered_add_up(capture):
    settings = {"on_full": "drop", "ring_size": "64K", "error_exitcode": 42}
    run = capture(PRINTING, "many", 200, 256, 4, status=42, **settings)
    log = run.log
    assert_tags(log)
    assert len(log.lines) == log.total("calls") == len(run.stdout.splitlines())
    assert log.total("calls") + log.total("lost_calls") == 200 * 256 * 4
    assert {note["why"] for note in log.notes("lost")} == {"ring-full"}
    assert sum(int(note["calls"]) for note in log.notes("lost")) == log.total("lost_calls")
    assert verb("check", run.log_folder).returncode == 1


def test_max_size_keeps_the_newest_and_counts_the_rest(capture):
    run = capture(GRID, max_size="2M", echo="off")
    assert sum(path.stat().st_size for path in run.log_folder.iterdir()) <= 2 << 20
    kept = sum(len(log.lines) for log in run.logs)
    (close,) = [note for log in run.logs for note in log.notes("close")]
    assert kept > 0
    assert kept + int(close["lost_lines"]) == 1_440_000
    assert verb("check", run.log_folder).returncode == 1


def test_application_cannot_shrink_the_fifo(capture):
    run = capture(PRINTING, "fifo-limit", quiet=True)
    assert int(run.log.note("context")["fifo"]) >= 64 << 20
    assert_captured(run, said("talk#1"))
    assert int(run.stderr.split()[1]) >= 64 << 20


def test_sync_writes_output_before_the_launch_returns(capture):
    rows = capture(PRINTING, "after-launch", sync=True).stdout.splitlines()
    assert sorted(rows[:-1]) == said("dawdle#1")
    assert rows[-1] == "launched"


@pytest.mark.parametrize("options", [{"sync": True}, {"engine": "fifo"}], ids=["sync", "fifo"])
def test_waiting_after_a_launch_is_bounded(capture, options):
    run = capture(PRINTING, "flag", **options)
    assert_same(run.log.texts, said("await_host#1", 1, 4, lines=2), "lines in the log")


def test_fifo_engine_names_kernels_and_admits_that_it_cannot_verify(capture):
    run = capture(PRINTING, "mixed", engine="fifo")
    assert_same(run.log.texts, MIXED, "lines in the log")
    assert_same(run.stdout.splitlines(), MIXED, "lines on stdout")
    wrong = (x for x in run.log.lines if x.tag != f"{x.text.split()[0]} b(?) t(?)")
    assert_none(wrong, "lines with a wrong tag")
    assert run.log.total("fifo_lines") == len(MIXED)
    assert verb("check", run.log_folder).returncode == 1


def test_fifo_engine_logs_no_host_output(capture):
    run = capture(PRINTING, "ordered", engine="fifo")
    assert run.stdout == "".join(f"host {step}\ndevice {step}\n" for step in range(40))
    expected = [(f"announce#{step + 1}", f"device {step}") for step in range(40)]
    assert [(line.id, line.text) for line in run.log.lines] == expected


def test_fifo_engine_overrides_a_tiny_fifo(capture):
    run = capture(DRIVER, "load", CUBIN, "cuModuleLoad", 400, 256, engine="fifo")
    assert_same(run.log.texts, said("loaded#1", 400, 256), "lines in the log")
