"""What `report` puts into its page. tests/report has what the page does with it."""

import json
import re

import pytest

from cli.writer import objects, out, run
from support.runs import ROOT

SAMPLES = ROOT / "tests/samples"
TEXT, FLAGS, SKIPPED = 7, 8, 9  # Places in a line's row.


def sections(*arguments, **options):
    page = out("report", "-o", "-", *arguments, **options)
    assert len(page.encode()) < 20e6
    assert page.count("<script") == page.count("</script") == 2
    found = {}
    for row in re.search(r'ndjson">\n(.*?)\n</script>', page, re.S)[1].split("\n"):
        if isinstance(value := json.loads(row), str):
            section = found[value] = []
        else:
            section.append(value)
    found["about"] = {key: value for row in found["about"] for key, value in row.items()}
    return found


@pytest.mark.parametrize("name", ["assert", "drops", "fault", "fifo", "grid", "hang", "triton-nan"])
def test_it_agrees_with_the_other_verbs(name):
    path = SAMPLES / f"{name}.log.gz"
    data = sections(path)
    assert [row[TEXT] for row in data["lines"]] == [line["text"] for line in objects("show", path)]
    (checked,) = objects("check", path, status=None)
    assert data["logs"][0]["status"] == checked["status"]
    assert [(each["kernel"], each["lines"], each["status"]) for each in data["launches"]] == [
        (each["kernel"], each["lines"], each["status"])
        for each in checked["launches"]
        if each["lines"] and each["launch"]
    ]
    assert data["states"][0]["culprit"] == objects("last", path)[0]["culprit"]
    assert data["states"][0]["text"] == out("last", path)


def test_filters_narrow_all_but_the_verdict_and_grep_only_marks(sample):
    data = sections(sample, "--launch", "scale#2", "--block", "1-2", "--grep", r" 2\.1\.")
    assert len(data["lines"]) == data["about"]["lines"] == 16
    assert [row[TEXT] for row in data["lines"] if row[FLAGS] & 1] == [
        f"scale#2 2.1.{thread}" for thread in range(4)
    ]
    assert data["logs"][0]["status"] == "complete"
    assert {each["of"]: each["map"]["cell_lines"] for each in data["maps"]} == {
        "lines": [4, 4, 4, 4],
        "matches": [0, 0, 0, 4],
    }


def test_a_long_log_keeps_its_ends_its_matches_and_its_fault(writer):
    log = writer().line("first").grid("a#1", 25, 25, 64).line("needle")
    log.grid("a#2", 25, 25, 64).line("before the fault")
    log.note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS", context=1)
    log.line("after the fault").grid("a#3", 25, 25, 64).line("hay").grid("a#4", 25, 25, 64)
    lines = sections(log.line("last").close(), "--grep", "needle")["lines"]
    words = [row[TEXT] for row in lines if "=" not in row[TEXT]]
    assert words == ["first", "needle", "before the fault", "after the fault", "last"]
    assert len(lines) + sum(row[SKIPPED] for row in lines) == log.printed


def test_text_that_grows_when_escaped_still_leaves_room_for_the_last_line(writer):
    log = writer()
    for _ in range(700):
        log.line("<" * 1990 + "é" * 10)
    lines = sections(log.line("last").close())["lines"]
    assert lines[0][TEXT : FLAGS + 1] == ["<" * 1990 + "é" * 5, 4]
    assert lines[-1][TEXT] == "last"
    assert len(lines) < 701 == len(lines) + sum(row[SKIPPED] for row in lines)


def test_a_crowded_timeline_keeps_its_ends_and_its_losses(writer):
    log = writer()
    for number in range(1, 20001):
        log.line("x", f"k#{number}")
        if number % 250 == 0:
            log.flush()  # Each map unpacks the member that holds its launch.
        if number == 10000:
            log.note("lost", id="k#10000", why="ring-full", calls=3)
    data = sections(log.close())
    statuses = {each["launch"]: each["status"] for each in data["launches"]}
    assert len(statuses) < data["about"]["launches"] == 20000
    assert [statuses.get(n) for n in (1, 9999, 10000, 20000)] == [
        "complete",
        None,
        "lost",
        "complete",
    ]
    assert [notice["calls"] for notice in data["notices"]] == [3]


def test_the_frames_of_a_long_loop_are_those_around_the_first_nan(writer):
    log = writer().launch("k#1")
    for step in range(1, 201):
        log.line("x=nan" if step == 150 else f"x={step}")
    frames = [each["tile"] for each in sections(log.close())["frames"]]
    values = {frame["step"]: frame["values"] for frame in frames}
    assert [values.get(step) for step in (1, 149, 150, 151)] == [None, 149, "nan", 151]


def test_where_it_writes(sample, tmp_path):
    assert run("report", sample, cwd=tmp_path).stderr == "cuscribe: wrote cuscribe-report.html\n"
    assert (tmp_path / "cuscribe-report.html").read_text().endswith("</html>\n")
    assert "would overwrite a log" in run("report", sample, "-o", sample, status=2).stderr
    assert "cannot write to" in run("report", sample, "-o", tmp_path / "no/r", status=2).stderr
    assert "No space left" in run("report", sample, "-o", "/dev/full", status=2).stderr
    run("report", tmp_path / "absent", "-o", tmp_path / "r.html", status=2)
    assert not (tmp_path / "r.html").exists()


def test_damage_is_told_on_the_page_and_in_the_status(sample):
    data = bytearray(sample.read_bytes())
    data[len(data) // 2] ^= 0xFF
    sample.write_bytes(data)
    assert sections(sample, status=1)["logs"][0]["status"] == "damaged"
