import gzip
import random

import pytest

from cli.test_culprit import fail, fail_assert, list_suspects
from cli.writer import objects, out, run


def groups(path, *options):
    (report,) = objects("last", *options, path)
    return report["launches"][0]["groups"]


def odd_blocks(path):
    return [each["first"] for g in groups(path) if g["odd"] for each in g["blocks"]["runs"]]


@pytest.mark.parametrize(
    ("others", "stuck"),
    [
        (["enter {block}", "done {block}"], ["enter {block}"]),
        (["done {block}"], []),
        (["block {block} phase 9"], ["block {block} phase 4"]),
        (["tick {block}"] * 2, ["tick {block}"] * 50),
        (["x={block}.5e-07 at 0x7f{block}a"], ["x=nan at 0x7f0a"]),
    ],
    ids=["other text", "silent", "other number", "more lines", "nan"],
)
def test_names_the_stuck_block_while_it_runs(writer, others, stuck):
    log = writer().launch("spin#1", (1000, 1, 1))
    for block in range(1000):
        for text in stuck if block == 613 else others:
            log.line(text.format(block=block), "spin#1", block)
    path = log.flush().path
    assert odd_blocks(path) == [[613, 0, 0]]
    text = out("last", path)
    assert "still running" in text and "> 1 block: b(613,0,0)" in text
    assert "999 blocks: b(0-612,0,0) b(614-999,0,0)" in text


@pytest.mark.parametrize("warps", [2, 3, 32])
@pytest.mark.parametrize("odd_warp", [0, 1, -1])
@pytest.mark.parametrize("first", ["warp 0 code {code} sum {sum}", "loss {sum} code {code}"])
def test_an_odd_number_in_any_warp_is_found_and_shown(writer, warps, odd_warp, first):
    log = writer().note("launch", id="k#1", grid=(100, 1, 1), block=(32 * warps, 1, 1))
    for block in range(100):
        for warp in range(warps):
            text = "warp {warp} code {code} sum {sum}" if warp else first
            code = 9 if (block, warp) == (50, odd_warp % warps) else 7
            log.line(text.format(warp=warp, code=code, sum=block * warps), "k#1", block, 32 * warp)
    path = log.close()
    assert odd_blocks(path) == [[50, 0, 0]]
    assert [group["blocks"]["count"] for group in groups(path)] == [1, 99]
    assert "code 9" in out("last", path)


@pytest.mark.parametrize(("waiting", "odd"), [({0}, [[37, 0, 0]]), ({1, 2, 3}, [])])
def test_a_block_is_odd_by_how_many_of_its_warps_wait_and_not_by_which(writer, waiting, odd):
    log = writer().note("launch", id="k#1", grid=(64, 1, 1), block=(128, 1, 1))
    for block in range(64):
        for warp in range(4):
            waits = warp in (waiting if block == 37 else {0, 1, 2})
            log.line("awaits barrier" if waits else "done", "k#1", block, 32 * warp)
    assert odd_blocks(log.close()) == odd


def test_labels_with_a_pid_are_not_joined_into_a_range(writer):
    for pid in range(4):
        path = writer(f"p{pid}", rank=pid % 2, pid=pid).line("x" if pid < 2 else "y").close()
    assert "2 processes: rank0.pid0 rank1.pid1," in out("last", path.parent)


@pytest.mark.parametrize("form", ["08x", "x", "016X"])
def test_a_hash_is_a_number_whatever_it_starts_with(writer, form):
    log, hashes = writer().launch("k#1", (500, 1, 1)), random.Random(1)
    for block in range(500):
        text = "decade" if block == 77 else format(hashes.getrandbits(32), form)
        log.line(f"hash {text}", block=block)
    assert odd_blocks(log.close()) == [[77, 0, 0]]


def test_of_lines_in_one_microsecond_the_later_in_the_log_is_the_last(writer):
    log = writer().note("launch", id="k#1", grid=(1, 1, 1), block=(128, 1, 1))
    for thread, text in (96, "arrives"), (0, "arrives"), (32, "arrives"), (0, "passed"):
        log.time = 0
        log.line(text, thread=thread)
    (block,) = objects("last", "--each", log.close())[0]["launches"][0]["blocks"]
    assert block["text"] == "passed"


def test_all_names_every_block_of_a_group(writer):
    log, stuck = writer().launch("k#1", (3000, 1, 1)), range(3, 3000, 10)
    for block in range(3000):
        log.line("stuck" if block in stuck else "done", block=block)
    path = log.close()
    short, whole = groups(path)[0]["blocks"], groups(path, "--all")[0]["blocks"]
    assert (len(short["runs"]), short["unlisted"], whole["unlisted"]) == (4, 296, 0)
    assert [each["first"][0] for each in whole["runs"]] == list(stuck)
    assert " b(2993,0,0), after" in out("last", "--all", path)


def test_blocks_past_the_last_group_are_not_called_alike(writer):
    log = writer().launch("k#1", (5000, 1, 1))
    for block in range(5000):
        log.line(str(block).translate(str.maketrans("0123456789", "ghijklmnop")), block=block)
    path = log.close()
    *own, rest = groups(path)
    assert (rest["rest"], rest["blocks"]["count"], len(own)) == (True, 5000 - 4096, 4096)
    assert not any(each["odd"] or each["rest"] for each in own)
    assert "904 blocks: b(4096-4999,0,0), too varied to group" in out("last", path)


def test_the_suspects_are_shown_ahead_of_what_else_was_in_flight(writer):
    log, launches = writer(), [f"k#{number}" for number in range(1, 7)]
    for launch in launches:
        log.launch(launch).line("x", launch)
    list_suspects(log, "k#1", "k#2", why="waiting")
    path = list_suspects(log, *launches, why="died").close(how="died")
    (report,) = objects("last", path)
    assert [each["launch"] for each in report["culprit"]["suspects"]] == [1, 2]
    assert [each["launch"] for each in report["launches"]] == [6, 2, 1]
    assert "3 other unfinished launches printed too" in out("last", path)
    assert "printed too" not in out("last", "--all", path)


def test_threads_that_do_not_fill_their_range_are_among_it(writer):
    text = out("last", fail_assert(writer(), "k#1", threads=(5, 90)).close())
    assert "by 2 threads of k#1 among b(3,0,0) t(5-90,0,0)" in text


def test_text_with_a_line_taken_out_proves_no_culprit(writer, tmp_path):
    log = list_suspects(fail(writer().line("kept").line("gone")), "k#1").close()
    whole, edited = tmp_path / "whole.log", tmp_path / "edited.log"
    rows = gzip.decompress(log.read_bytes()).splitlines(keepends=True)
    whole.write_bytes(b"".join(rows))
    edited.write_bytes(b"".join(row for row in rows if b"gone" not in row))
    for path, is_whole in (whole, True), (edited, False):
        assert objects("last", path)[0]["culprit"]["certain"] == is_whole
        for verb in "last", "last --brief", "show --grep kept", "stats", "report -o -":
            assert ("lines were taken out" in run(*verb.split(), path).stderr) != is_whole


def test_blocks_that_agree_are_one_group(sample):
    (group,) = groups(sample)
    assert (group["blocks"]["count"], group["odd"], group["last_line"]["launch"]) == (6, False, 2)
    assert groups(sample, "-k", "ns*")[0]["last_line"]["text"] == "ns::reduce#1 0.0.3"
    each = objects("last", "--each", sample)[0]["launches"][0]["blocks"]
    assert [line["text"] for line in each] == [f"scale#2 {x}.{y}.3" for y in "01" for x in "012"]


def test_stuck_launch_outlasts_another_streams(writer):
    log = writer().launch("stuck#1").line("waiting", "stuck#1")
    for number in range(1, 200):
        log.grid(f"busy#{number}", 1, 1, 1)
    (report,) = objects("last", log.flush().path)
    assert [(x["kernel"], x["launch"]) for x in report["launches"]] == [("busy", 199), ("stuck", 1)]


def test_error_with_flights_and_folded_asserts(writer):
    log = writer().launch("k#1", (2, 1, 1)).line("earlier", "other#1", 1, 3)
    for thread in range(64):
        log.line("old", "k#1", 1, thread).line(f"i={thread}", "k#1", 1, thread)
    for thread in range(3, 40):
        place = {"block": (1, 0, 0), "thread": (thread, 0, 0), "file": "a.cu", "line": 7}
        log.note("assert", id="k#1", text="i < n", **place)
    log.note("error", code=710, name="CUDA_ERROR_ASSERT", call="cuCtxSynchronize")
    log.note("inflight", id="k#1", why="error").note("inflight", id="innocent#1", why="error")
    path = log.note("inflight", id="late#1", why="died").close(how="died")

    (report,) = objects("last", path)
    assert (report["state"], report["failures"][0]["code"]) == ("died", 710)
    assert [each["kernel"] for each in report["in_flight"]] == ["k", "innocent"]
    (folded,) = report["asserts"]
    assert [line["text"] for line in folded["last_prints"]] == [f"i={i}" for i in range(3, 40)]
    text = out("last", path)
    assert text.count("failed: i < n") == 1 and "by 37 threads of k#1 b(1,0,0) t(3-39,0,0)" in text
    assert "CUDA_ERROR_ASSERT (710), reported by cuCtxSynchronize" in text


def test_of_many_in_flight_both_ends_show(writer):
    log = writer()
    for number in range(1, 21):
        log.note("inflight", id=f"k#{number}", why="died")
    assert "k#4\n    (12 more; --all lists them)\n    k#17\n" in out("last", log.close(how="died"))


def test_a_wait_that_is_over_is_forgotten(writer):
    log = writer().note("inflight", id="slow#1", why="waiting").flush()
    assert out("last", log.path).startswith("Hang, perhaps in slow#1\n")
    assert "slow#1" not in out("last", log.note("resumed").close())


def test_long_and_untagged_lines(writer):
    path = (
        writer().line("é" * 500, site="d/" * 99 + "a.cu:1").line("fifo", "k#1", None, None).close()
    )
    text = out("last", path)
    assert "/d/a.cu:1 | ééé" in text and "é...\n" in text and "b(?) t(?) | fifo" in text


def test_more_blocks_than_fit_in_memory(writer):
    log = writer().grid("k#1", 300, 700, 1)
    assert odd_blocks(log.line("again", "k#1", (7, 9, 0)).close()) == [[7, 9, 0]]


@pytest.mark.parametrize(
    ("early", "late", "counts"),
    [("4", "9", [1100, 4900]), ("{block}", "9", [1100, 4900]), ("4", "{block}", [6000])],
    ids=["another majority", "none at first", "none in the end"],
)
def test_the_majority_is_that_of_all_blocks_and_not_of_the_first(writer, early, late, counts):
    log = writer().launch("k#1", (6000, 1, 1))
    for block in range(6000):
        phase = (early if block < 1100 else late).format(block=block + 10)
        log.line(f"phase {phase}", block=block)
    assert [group["blocks"]["count"] for group in groups(log.close())] == counts


def barrier_hang(log, stuck_blocks):
    """Warp 2 of those blocks never reaches the barrier at which the others wait."""
    log.note("launch", id="k#1", grid=(64, 1, 1), block=(16, 8, 1))
    for block in range(64):
        for warp in (2, 0, 1, 3):
            texts = [f"warp {warp} awaits data", f"warp {warp} at barrier", f"warp {warp} done"]
            for text in texts[: 3 if block not in stuck_blocks else 1 if warp == 2 else 2]:
                log.line(text, "k#1", block, (0, 2 * warp, 0))
    return log.flush().path


@pytest.mark.parametrize("stuck_blocks", [[37], range(64)], ids=["one block", "every block"])
def test_names_the_stuck_warp(writer, stuck_blocks):
    path = barrier_hang(writer(), stuck_blocks)
    warps = groups(path)[0]["warp_groups"]
    assert [(each["warps"], each["odd"]) for each in warps] == [([2], True), ([0, 1, 3], False)]
    assert warps[0]["last_line"]["text"] == "warp 2 awaits data"
    text = out("last", path)
    assert text.index("    > warp 2:\n") < text.index("      warps 0-1,3:\n")


def test_blocks_that_a_filter_leaves_out_are_not_called_silent(writer):
    path = barrier_hang(writer(), [37])
    assert [each["blocks"]["count"] for each in groups(path, "--block", "30-39")] == [1, 9]


def test_in_a_chain_that_fills_the_gpu_the_stuck_are_marked_and_not_the_finished(writer):
    log, started = writer().launch("k#1", (4000, 1, 1)), 1094
    for block in range(started):
        log.line(f"tile {block} waits", "k#1", block)
        if block < 38:
            log.line(f"tile {block} published", "k#1", block)
    first, *others = groups(log.flush().path)
    assert first["blocks"]["runs"] == [{"first": [38, 0, 0], "last": [started - 1, 0, 0]}]
    assert first["odd"] and not any(each["odd"] for each in others)


@pytest.mark.parametrize("word", ["ready=0", "done=0", "exit"])
@pytest.mark.parametrize(("grid", "stuck"), [(64, 3), (70, 3), (70, 0)])
def test_no_word_tells_that_a_block_has_left(writer, word, grid, stuck):
    log = writer().launch("k#1", (grid, 1, 1))
    for block in range(64):
        for text in [f"iter {n} {word}" for n in range(5)] if block == stuck else ["stored"]:
            log.line(text, "k#1", block)
    found = groups(log.close(how="died"))
    marked = [each["last_line"]["text"] for each in found if each["odd"] and each["last_line"]]
    assert marked == [f"iter 4 {word}"]


def test_blocks_that_a_capture_filter_left_out_are_not_called_silent(writer):
    path = writer(block="0").launch("k#1", (64, 1, 1)).line("a").close()
    assert [each["blocks"]["count"] for each in groups(path)] == [1]


def test_a_block_with_one_more_thing_to_say_is_still_the_odd_one(writer):
    log = writer().launch("k#1", (200, 1, 1))
    for block in range(200):
        log.line("entering", "k#1", block)
    assert odd_blocks(log.line("waiting until 6 is done", "k#1", 7).flush().path) == [[7, 0, 0]]


def test_ranks_in_one_state_are_grouped_and_the_odd_one_is_first(writer):
    for rank in range(8):
        launch = "compute#9" if rank == 5 else "allreduce#9"
        log = writer(f"r{rank}", rank=rank).launch(launch).line(f"rank {rank} enters", launch)
        log.note("inflight", id=launch, why="waiting").note("left-out", why="waiting", listed=1)
        folder = log.flush().path.parent
    text = out("last", folder)
    assert text.startswith("> 1 process: rank5\nHang, probably in compute#9\n")
    assert "\n7 processes: rank0-4 rank6-7, at the same point with different values" in text
    assert text.count("Hang") == 2
    assert out("last", "--all", folder).count("Hang") == len(objects("last", folder)) == 8


def test_ranks_are_alike_only_if_every_line_is(writer):
    for folder, loss in ("same", 0.5), ("other", 9.5):
        for rank in range(2):
            log = writer(f"r{rank}", folder=folder, rank=rank).launch("k#1", (8, 1, 1))
            for block in range(8):
                log.line(f"loss {loss if (rank, block) == (1, 5) else 0.5}", "k#1", block)
                log.line("done", "k#1", block)
            path = log.close()
        assert ("rank0-1, alike" in out("last", path.parent)) == (folder == "same")
