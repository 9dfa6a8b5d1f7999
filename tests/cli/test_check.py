import gzip
import re

import pytest

from cli.writer import objects, out


def verdict(path, status=1, **options):
    (only,) = objects("check", path, status=status, **options)
    return only


def statuses(report):
    return {f"{each['kernel']}#{each['launch']}": each["status"] for each in report["launches"]}


def members(path):
    return re.split(rb"(?=\x1f\x8b\x08\x04\0\0\0\0)", path.read_bytes())[1:]


def test_complete(sample):
    assert "complete, 72 lines\n  3 launches with output: 3 complete" in out("check", sample)
    assert "ns::reduce#1: complete, 24 lines" in out("check", "--all", sample)


def test_launches_are_told_apart(writer):
    log = writer().line("a", "fine#1").line("b", "lossy#1").line("c[cuscribe: cut]", "long#1")
    log.launch("old#1", engine="fifo").note("cut", id="long#1", calls=1).note("future", id="x#1")
    log.note("lost", id="lossy#1", why="ring-full", calls=1200)
    path = log.note("lost", id="lossy#1", why="ring-full", calls=34).close(lost_calls=1234, cut=1)
    report = verdict(path)
    assert report["findings"] == ["lost", "cut", "unverifiable"]
    assert statuses(report) == {
        "fine#1": "complete",
        "lossy#1": "lost",
        "long#1": "cut",
        "old#1": "unverifiable",
    }
    text = out("check", path, status=1)
    assert "lossy#1: output lost, 1 line\n    lost 1,234 printf calls (ring-full)" in text
    assert "old#1: cannot be verified, 0 lines, through the driver's FIFO" in text


@pytest.mark.parametrize(
    ("total", "status"),
    [("lost_calls", "lost"), ("cut", "cut"), ("fifo_launches", "unverifiable")],
)
def test_closing_totals_count_without_their_notes(writer, total, status):
    assert verdict(writer().line("a").close(**{total: 1}))["status"] == status


def test_loss_of_no_known_launch_clears_none(writer):
    path = writer().line("a").note("lost", id="?#?", why="overwritten", calls=1).close()
    assert statuses(verdict(path)) == {"k#1": "uncertain"}


def test_running_and_then_dead(writer):
    log = writer().line("a").note("end", id="k#1").line("b", "k#2").flush()
    for state in ("running", "writer-died"):
        report = verdict(log.path)
        assert report["findings"] == [state]
        assert statuses(report) == {"k#1": "complete", "k#2": state}
        if state == "running":
            log.die()


def test_killed_application_with_a_completed_log(writer):
    path = writer().line("a").note("inflight", id="k#1", why="died", prints=1).close(how="died")
    text = out("check", path, status=1)
    assert "ended while k#1 could still print" in text and "was killed" in text
    report = verdict(path)
    assert (report["ended"], report["findings"]) == ("died", ["interrupted"])
    assert statuses(report) == {"k#1": "interrupted"}


def test_an_interrupted_replay_is_not_laid_on_its_first_node(writer):
    log, nodes = writer(), {192: 10, **dict.fromkeys(range(193, 199), 20)}
    for number, replayed in nodes.items():
        log.send("note", "launch", replayed, "id", f"k#{number}", "stream", 1, "origin", "graph")
        log.line("a", f"k#{number}")
    log.note("inflight", id="k#193", stream=1, why="died", prints=1, nodes=24)
    for number in nodes:
        log.note("end", id=f"k#{number}")
    path = log.close(how="died")
    assert statuses(verdict(path)) == {
        "k#192": "complete",
        **{f"k#{number}": "uncertain" for number in range(193, 198)},
        "k#198": "interrupted",
    }
    text = out("check", path, status=1)
    assert "while a graph's replay could still print" in text and "k#193" not in text
    assert [each["launch"] for each in objects("last", path)[0]["launches"]] == [198]
    assert "a graph of 24 kernels, such as k#193" in out("last", path)


def test_killed_application_whose_launches_had_ended(writer):
    path = writer().line("a").note("end", id="k#1").close(how="died")
    assert verdict(path, 0)["ended"] == "died"


def test_a_wait_is_not_the_end_of_the_process(writer):
    path = writer().line("a").note("inflight", id="k#1", why="waiting", prints=1).close()
    assert verdict(path, 0)["unfinished"] == []


@pytest.mark.parametrize("order", [[0, 1, 3, 4], [1, 2, 3, 4], [0, 1, 2, 2, 3, 4], [0, 2, 1, 3, 4]])
def test_missing_repeated_or_swapped_members_are_damage(sample, order):
    parts = members(sample)
    assert len(parts) == 5
    assert verdict("-", input=b"".join(parts[i] for i in order))["findings"] == ["damaged"]


def test_damage_is_placed_and_counted(sample):
    parts = members(sample)
    parts[2] = bytes(len(parts[2]))
    text = out("check", "-", input=b"".join(parts), status=1)
    assert "1 member of the file corrupt or missing, first after 0.000024 s; 24 lines" in text


@pytest.mark.parametrize("dropped", [b"2.1.3", b"# cuscribe", b"# "])
def test_log_cut_down_with_grep_is_not_complete(sample, dropped):
    rows = gzip.decompress(sample.read_bytes()).splitlines(keepends=True)
    kept = b"".join(row for row in rows if dropped not in row)
    assert verdict("-", input=kept)["findings"] == ["edited"]


@pytest.mark.parametrize("unpack", [bytes, gzip.decompress], ids=["gzip", "text"])
def test_no_cut_passes_for_complete(writer, unpack):
    data = unpack(writer().line("a").close().read_bytes()).rstrip(b"\n")
    for size in [*range(30, len(data), 11), len(data) - 1]:
        assert verdict("-", input=data[:size])["status"] != "complete", size


@pytest.mark.parametrize(
    ("note", "totals", "cause"),
    [
        ("driver", {"launches": 0}, "never got a GPU context"),
        ("gpu", {"launches": 0}, "no kernel was launched"),
        ("gpu", {"launches": 9}, "none of the kernels that were launched has a printf"),
        ("gpu", {"printing_launches": 1}, "no thread reached a printf"),
        ("gpu", {"filtered": 7}, "capture filters"),
        ("load-failed", {}, "refused to load an image"),
        ("launch-failed", {}, "refused a launch"),
        ("error", {}, "a CUDA error came before"),
    ],
)
def test_empty_log_is_explained(writer, note, totals, cause):
    assert cause in out("check", writer().note(note).close(**totals))


def test_failed_load_names_both_architectures(writer):
    fields = {"error": "CUDA_ERROR_NO_BINARY_FOR_GPU", "targets": "sm_75", "gpu": "sm_90"}
    text = out("check", writer().note("load-failed", code=209, **fields).close())
    assert all(value in text for value in fields.values())


def stock_log(writer, *launches):
    log = writer()
    for number, (slots, window) in enumerate(launches, 1):
        log.note(
            "end", id=f"k#{number}", calls=slots, slots=slots, window=window, stock_fifo=8650752
        )
    return log


def test_stock_counts_between_flush_points(writer):
    fits = stock_log(writer, (33792, 1), (33792, 2)).close()
    assert "nothing would overflow" in out("check", "--stock", fits)
    shared = stock_log(writer, (33792, 1), (5, 2), (1, 1)).close()
    (report,) = objects("check", "--stock", shared, status=1)
    assert [each["launch"] for each in report["overflows"]] == [1, 3]
    assert (report["needed_fifo"], report["recommended_fifo"]) == (33793 * 256, 16 << 20)


@pytest.mark.parametrize(
    ("slots", "advice"),
    [
        (1_440_000, "cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 536870912);"),
        (1 << 23, "cudaLimitPrintfFifoSize, 2147483648"),
        ((1 << 23) + 1, "No size would do"),
    ],
)
def test_stock_recommends_a_size(writer, slots, advice):
    assert advice in out("check", "--stock", stock_log(writer, (slots, 1)).close(), status=1)


def test_stock_lists_formats_and_admits_doubt(writer):
    path = writer().note("format", id="k#1", text='"%zu"\n', fault="%zu is garbled").close()
    assert r'k#1 would garble "\"%zu\"\n": %zu is' in out("check", "--stock", path, status=1)
    assert "cannot be judged" in out("check", "--stock", writer().close(fifo_lines=1), status=1)


def test_more_launches_than_fit_in_memory(writer):
    log = writer()
    for _ in range(2):
        for number in range(1, 30_001):
            log.line("a", f"k#{number}")
    path = log.close()
    assert "30,000 launches with output: 30,000 complete" in out("check", path)
    assert {each["lines"] for each in verdict(path, 0)["launches"]} == {2}
