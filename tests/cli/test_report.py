"""What `report` puts into its page. tests/report has what the page does with it."""

import gzip
import json
import re

import pytest

from cli.test_culprit import fail, fail_assert, list_suspects
from cli.test_last_of_long_logs import steps
from cli.writer import damage, objects, out, run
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


def test_the_frames_of_a_short_log_go_on_past_the_first_nan(writer):
    log = writer()
    for launch in range(1, 6):
        log.line("x=nan" if launch == 3 else f"x={launch}", f"k#{launch}")
    frames = [each["tile"]["launch"] for each in sections(log.close())["frames"]]
    assert sorted(frames) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("printed", [3, 20000])
@pytest.mark.parametrize("failure", ["assert", "fault"])
def test_a_long_log_keeps_the_last_lines_of_the_block_that_failed(writer, failure, printed):
    log = writer().grid("before#1", 50, 50, 32).launch("k#1", (70000, 1, 1))
    for step in range(printed):
        log.line(f"step {step}", block=3)
    for block in range(70000):
        log.line("done" if block != 3 or failure == "assert" else "stuck", block=block)
    fail_assert(log, "k#1") if failure == "assert" else fail(log)
    lines = sections(list_suspects(log, "k#1").close())["lines"]
    own = [row[TEXT] for row in lines if row[2] == "k" and row[4] == [3, 0, 0]]
    assert own[-4:-1] == [f"step {step}" for step in range(printed - 3, printed)]
    assert len(own) < 10000
    assert len(lines) < log.printed == len(lines) + sum(row[SKIPPED] for row in lines)


def test_where_it_writes(sample, tmp_path):
    assert run("report", sample, cwd=tmp_path).stderr == "cuscribe: wrote cuscribe-report.html\n"
    assert (tmp_path / "cuscribe-report.html").read_text().endswith("</html>\n")
    assert "would overwrite a log" in run("report", sample, "-o", sample, status=2).stderr
    assert "cannot write to" in run("report", sample, "-o", tmp_path / "no/r", status=2).stderr
    assert "No space left" in run("report", sample, "-o", "/dev/full", status=2).stderr
    run("report", tmp_path / "absent", "-o", tmp_path / "r.html", status=2)
    assert not (tmp_path / "r.html").exists()


def test_damage_is_told_on_the_page_and_in_the_status(sample):
    damage(sample, 1 / 2)
    assert sections(sample, status=1)["logs"][0]["status"] == "damaged"


def lengthen(log, kernel="filler"):
    """Adds more text than the report reads for arrays, or keeps."""
    return log.grid(f"{kernel}#1", 100, 40, 32)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["log", "text"])
def test_the_lines_kept_of_a_long_log_are_the_right_ones(writer, tmp_path, form):
    log = lengthen(lengthen(writer(), "a").line("needle").line("x=nan"), "b")
    path = lengthen(log.line("needle"), "c").close()
    if form == "text":
        (path := tmp_path / "log.txt").write_bytes(gzip.decompress(log.path.read_bytes()))
    texts = out("show", "--text", path).splitlines()
    at, kept = -1, set()
    for row in sections(path, "--grep=needle")["lines"]:
        at += row[SKIPPED] + 1
        assert row[TEXT] == texts[at]
        kept.add(at)
    nan = texts.index("x=nan")
    assert {0, nan - 1000, nan, nan + 1000, nan + 128001, len(texts) - 1} < kept
    assert nan + 64000 not in kept


def test_maps_of_interleaved_launches_agree_with_map(writer):
    log = writer().launch("a#1", (700, 1, 1))
    for block in range(600):
        log.line("hit" if block % 3 else "miss", "a#1", block).line("hit", "b#1", (1, block % 5, 0))
    log.line("in[0] = 1", "a#1", None, None, site="print-arg:1")
    maps = sections(log.close(), "--grep=hit")["maps"]
    assert len(maps) == 4
    for each in maps:
        options = ["--kernel", each["kernel"], "--width=64", "--height=64"]
        options += ["--grep=hit"] * (each["of"] == "matches")
        assert [each["map"]] == objects("map", log.path, *options)


def test_frames_of_interleaved_launches_have_their_own_values_and_lines(writer):
    log = writer().grid("long#1", 25, 125, 32)
    launches = {"k#1": 100, "k#10": 200, "kk#1": 300, "k#2": 400}
    for i in range(6):
        for launch, base in launches.items():
            log.line(f"a[{i}] = {base + i}", launch)
        if i % 2:
            log.flush()
    frames = [each for each in sections(log.close())["frames"] if each["tile"]["label"] == "a"]
    found = {"{kernel}#{launch}".format(**each["tile"]): each for each in frames}
    for launch in "k#1", "k#2", "kk#1":
        assert found[launch]["tile"]["values"] == [launches[launch] + i for i in range(6)]
        assert found[launch]["sources"][2:4] == [len(launches), 1]


@pytest.mark.parametrize("before", [0, 1, 14, 15, 16, 17, 30, 33])
@pytest.mark.parametrize("after", [0, 20])
def test_a_nan_is_found_anywhere_in_its_line(writer, before, after):
    log = writer().line("x = 1").line(" " * before + "nan" + " " * after, "k#2")
    assert [each["launch"] for each in sections(log.close())["nan"]] == [2]


@pytest.mark.parametrize("name", ["triton-nan", "cute", "warp", "hand-layouts"])
def test_frames_agree_with_tile(name):
    path = SAMPLES / f"{name}.log.gz"
    data = sections(path)
    assert {frame["array"] for frame in data["frames"]} == set(range(len(data["arrays"])))
    last_of_each = {frame["array"]: frame["tile"] for frame in data["frames"]}
    for tile in last_of_each.values():
        options = [f"--{key}={tile[key]}" for key in ("label", "kernel", "launch", "step")]
        options += [f"--site={tile['site']}"] * bool(tile["site"])
        if sum(each["label"] == tile["label"] for each in data["arrays"]) == 1:
            assert [tile] == objects("tile", path, "--all-blocks", *options)


def test_arrays_of_a_long_log_go_back_from_the_first_nan(writer):
    log = lengthen(writer())
    for launch in range(1, 101):
        log.line(f"x={'nan' if launch >= 90 else launch}", f"k#{launch}").line("NaN count 0")
    data = sections(log.close())
    assert data["nan"][0]["tile"]["launch"] == 90
    assert data["array_search"] == [
        {"found": 2, "skips_launches": True, "skips_blocks": True, "met_long_part": False}
    ]
    frames = [each["tile"] for each in data["frames"] if each["array"] == 0]
    assert [frame["values"] for frame in frames] == ["nan", *range(89, 26, -1)]


def test_of_a_long_launch_one_block_is_drawn(writer):
    log = lengthen(writer(), "k").line("sum=nan", "k#1", (7, 3, 0), 5)
    data = sections(log.close())
    assert data["nan"][0]["only_block"] == data["nan"][0]["tile"]["block"] == [7, 3, 0]
    (frame,) = [each for each in data["frames"] if each["tile"]["label"] == "i={} sum={}"]
    assert frame["only_block"] == [7, 3, 0]
    assert (
        frame["tile"]["values"]
        == objects("tile", "sum", log.path, "--block=7,3", "--grep=i=")[0]["values"]
    )


def rows_of_blocks(writer, blocks, form="A[{0}][{1}]", padding=0):
    """Each block prints 64 elements, and thread 7 of block 2500 a NaN."""
    log = writer().launch("k#1", (3000, 1, 1))
    for block in blocks:
        for thread in range(64):
            value = "nan" if (block, thread) == (2500, 7) else thread
            text = f"{form.format(block, thread)} = {' ' * padding}{value}"
            log.line(text, "k#1", block, thread)
    return log.close()


@pytest.mark.parametrize(
    ("form", "blocks", "padding", "origin", "shape"),
    [
        ("A[{0}][{1}]", range(2300, 2600), 250, [2500, 0], [1, 64]),  # One block is read.
        ("A[{0}][{1}]", range(2300, 2600), 0, [2500, 0], [1, 64]),  # All are, but are too many.
        ("A[{1}][{0}]", range(2300, 2600), 0, [0, 2500], [64, 1]),
        ("A[{0}][{1}]", range(2499, 2502), 0, [2499, 0], [3, 64]),
    ],
)
def test_the_empty_rows_before_a_block_are_not_drawn(writer, form, blocks, padding, origin, shape):
    data = sections(rows_of_blocks(writer, blocks, form, padding))
    (frame,) = data["frames"]
    tile = frame["tile"]
    assert (tile["origin"], tile["shape"], tile["nan"], tile["missing"]) == (origin, shape, 1, 0)
    assert frame["only_block"] == (None if len(blocks) == 3 else [2500, 0, 0])
    (search,) = data["array_search"]
    assert (search["skips_launches"], search["skips_blocks"]) == (False, padding > 0)


@pytest.mark.parametrize("nan", [0, 40, 63])
def test_of_a_block_with_far_indices_a_window_is_drawn(writer, nan):
    log = writer()
    for step in (1, 2):
        for thread in range(64):
            value = "nan" if (step, thread) == (2, nan) else thread
            log.line(f"A[{thread * 68000000}] = {value}", thread=thread)
    frames = sections(log.close())["frames"]
    assert [frame["is_window"] for frame in frames] == [True, True]
    for frame, (thread, value) in zip(frames, [(0, 0), (nan, "nan")]):
        tile = frame["tile"]
        assert tile["shape"][0] == tile["missing"] + 1 <= 65536
        assert tile["values"][thread * 68000000 - tile["origin"][0]] == value


@pytest.mark.parametrize(("blocks", "frames"), [(1, 0), (100, 1)])
def test_many_numbers_in_little_text_count_as_long(writer, blocks, frames):
    log = writer()
    for row in range(300):
        log.line(f"a[{row // blocks}] = " + "1," * 999 + "nan", block=row % blocks)
    data = sections(log.close())
    assert data["array_search"][0]["met_long_part"] == (not frames)
    assert ("tile" in data["nan"][0]) == bool(frames)
    shapes = [(each["only_block"], each["tile"]["shape"]) for each in data["frames"]]
    assert shapes == [([0, 0, 0], [3, 1000])] * frames


def test_a_block_that_is_too_long_is_not_read_for_arrays(writer):
    data = sections(writer().grid("k#1", 1, 1, 200000).close())
    assert (data["arrays"], data["array_search"][0]["met_long_part"]) == ([], True)


@pytest.mark.parametrize(
    ("text", "is_drawn"),
    [
        ("hello from block 3, thread 4", False),
        ("thread (1,2) is done", False),
        ("thread 3 has 0.5", True),
        ("thread 3: 7", True),
        ("n=7", True),
        ("a[3] is 7", True),
        ("7", True),
    ],
)
def test_integers_in_a_sentence_are_no_array(writer, text, is_drawn):
    assert len(sections(writer().line(text).close())["arrays"]) == is_drawn


@pytest.mark.parametrize("between", [0, 1, 70])
@pytest.mark.parametrize("twist", ["none", "late note", "block outside the grid"])
def test_the_last_launch_has_all_its_lines_whatever_came_between(writer, between, twist):
    log = writer()
    if twist != "late note":
        log.launch("k#1", (2, 2, 1))
    log.line("early", block=(0, 1, 0))
    for number in range(1, between + 1):
        log.launch(f"j#{number}").line("other", f"j#{number}").note("end", id=f"j#{number}")
    if twist == "late note":
        log.launch("k#1", (2, 2, 1))
    elif twist != "none":
        log.line("outside", block=5)
    (state,) = sections(log.line("late", block=(0, 1, 0)).close())["states"]
    assert re.search(r"b\(0,1,0\).*2 lines", state["text"])


@pytest.mark.parametrize("twist", ["none", "assert", "damage", "filter"])
def test_the_state_of_a_long_log_is_what_last_says(writer, twist):
    log = steps(writer().launch("stuck#1", (2, 1, 1)).line("waiting", "stuck#1", 1).flush())
    if twist == "assert":
        log.note("assert", id="stuck#1", block=(1, 0, 0), thread=(0, 0, 0), text="x")
    path = list_suspects(fail(log), "stuck#1").close()
    if twist == "damage":
        damage(path, 1 / 4)
    options = ["--launch", "step#2"] if twist == "filter" else []
    (state,) = sections(*options, path, status=None)["states"]
    whole = ["--all"] if twist == "damage" else []
    assert state["text"] == out("last", *options, *whole, path, status=None)
    assert ("earlier launches not read" in state["text"]) == (twist in ("none", "assert"))
    assert ("what they last printed" in state["text"]) == (twist == "assert")


def test_a_crash_in_a_very_long_launch_still_has_its_culprit(writer):
    path = list_suspects(fail(writer().grid("k#1", 500, 130, 32)), "k#1").close()
    (state,) = sections(path)["states"]
    assert (state["culprit"]["launch"], state["culprit"]["certain"]) == (1, True)
    assert state["text"].startswith("CUDA_ERROR_ILLEGAL_ADDRESS in k#1\n")
    assert "no output lines" not in state["text"]
