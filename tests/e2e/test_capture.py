"""Every line reaches the log and stdout with its tag, however the program gets to the driver."""

import pytest

from e2e.playing import READY, STOCK_FIFO_LINES, told, warnings
from gpu.expect import assert_captured, assert_logged, racing_tickets, said, said_by
from support.logs import assert_same
from support.runs import BUILD, verb

THREE_LAUNCHES = ("launch alpha", "launch_ex beta", "launch_cooperative alpha")


@pytest.mark.parametrize("streams", [(), ("per_thread",)], ids=["legacy", "per-thread"])
@pytest.mark.parametrize("via", ["linked", "dlsym", "cudart11", "cudart12"])
def test_each_way_to_the_driver(play, each_door, via, streams):
    run = play(*streams, *READY, *THREE_LAUNCHES, "sync stream", via=via)
    assert_captured(run, said_by({"alpha": 2, "beta": 1}))
    assert not warnings(run)
    assert "24 lines, none lost" in run.stderr


@pytest.mark.parametrize(
    "load",
    [
        *("ex", "file", "file zstd", "file ptx", "fatbinary fatbin"),
        *("data fatbin", "data lz4", "data zstd", "data wrapper", "data ptx"),
        *("library", "library wrapper", "library ptx", "library-file lz4"),
        *("library-functions zstd", "library-preserved wrapper"),
    ],
)
def test_each_load_call_and_image(play, load):
    run = play("context", f"load {load}", "launch alpha", "launch quiet", "sync")
    assert_captured(run, said("alpha#1"))


@pytest.mark.parametrize("ring_size", [None, "64K"])
def test_what_overflows_stock_arrives_whole(play, ring_size):
    steps = (*READY, "launch alpha 100,100 2,2", "sync")
    assert len(play(*steps, door="stock").stdout.splitlines()) == STOCK_FIFO_LINES
    run = play(*steps, ring_size=ring_size)
    assert_captured(run, said("alpha#1", (100, 100, 1), (2, 2, 1)))
    assert verb("check", run.log_folder).returncode == 0
    assert verb("check", "--stock", run.log_folder).returncode == 1


def test_the_demo(capture):
    run = capture(BUILD / "standin/demo", 100, env={"LD_LIBRARY_PATH": BUILD / "standin"})
    assert len(run.log.lines) == len(run.stdout.splitlines()) == 40000
    for line in run.log.lines:
        assert line.text == f"block {line.block[:-2]} thread {line.thread[:-2]}"


def test_three_dimensions_and_a_demangled_name(play):
    run = play(*READY, "stream", "launch gamma 2,3,2 5,3,7 2", "sync")
    assert_captured(run, said("ns::gamma#1", (2, 3, 2), (5, 3, 7), 2))
    note = run.log.note("launch")
    assert note["name"] == "void ns::gamma<int>(int)"
    assert (note["grid"], note["block"], note["device"]) == ("2,3,2", "5,3,7", "0")
    assert (note["engine"], note["origin"]) == ("ring", "host")


def test_silent_launches_count_and_the_drivers_own_kernels_do_not(play, tracking):
    steps = ("launch alpha 2 4 0", "memset", "launch quiet", "launch alpha", "memset")
    run = play(*READY, *steps, "launch beta", "launch alpha", "sync", quirks=tracking)
    assert_captured(run, said("alpha#2") + said("beta#1") + said("alpha#3"))
    assert run.log.total("launches") == 5


def test_markers_are_launched_only_where_the_grid_counter_cannot_be_read(play, tracking):
    steps = ("repeat 5 launch alpha;launch quiet", "sync", "count_markers")
    assert told(play(*READY, *steps, quirks=tracking), "markers") == ["5" if tracking else "0"]


def test_many_launches_without_a_sync(play, tracking):
    steps = "repeat 2000 launch alpha 1 1;launch quiet;launch beta 1 1"
    run = play(*READY, steps, "sync", quirks=tracking)
    assert_captured(run, said_by({"alpha": 2000, "beta": 2000}, grid=1, block=1))


@pytest.mark.parametrize("streams", ["per_thread", "flush"], ids=["per-thread", "legacy"])
def test_eight_host_threads_with_kernels_that_share_a_function(play, tracking, streams):
    steps = "threads 8 repeat 25 launch alpha;launch quiet;memset;launch beta"
    log = play(streams, *READY, steps, "sync", quirks=tracking).log
    assert len(racing_tickets(log, "alpha")) == len(racing_tickets(log, "beta")) == 200
    assert len(log.lines) == 400 * 8


def test_lines_have_their_source_line_where_the_image_tells_it(play):
    log = play(*READY, "launch alpha 1 1 2", "format x\n", "launch custom 1 1", "sync").log
    assert [line.source for line in log.lines] == ["fake.cu:10", "fake.cu:11", "fake.cu:30"]
    log = play("context", "load data ptx", "launch alpha 1 1", "sync").log
    assert [line.source for line in log.lines] == [None]


def test_fragments_are_joined_for_each_thread(play):
    log = play(*READY, "launch spell 2 512", "sync").log
    assert_same(log.texts, [f"{b},{t}" for b in range(2) for t in range(512)], "joined lines")
    for line in log.lines:
        assert (line.text, line.separator) == (f"{line.block[:-4]},{line.thread[:-4]}", "|")


def test_a_fragment_ends_with_its_launch(play):
    log = play(*READY, "format one\ntwo %u", "repeat 2 launch custom 1 1", "sync").log
    lines = sorted(log.lines, key=lambda line: line.id)
    assert [(line.id, line.separator, line.text) for line in lines] == [
        (f"custom#{n}", *rest) for n in (1, 2) for rest in (("|", "one"), ("+", "two 0"))
    ]


def test_a_fragment_is_written_when_no_newline_comes(play):
    run = play.start(*READY, "format half", "launch custom 1 1", "launch hang 2 1 0", "sync")
    line = run.wait_for(lambda: (log := run.log_so_far()) and log.lines, "the fragment came")[0]
    assert (line.separator, line.text) == ("+", "half")


def test_printed_text_cannot_pass_for_a_note_or_a_tag(play):
    forged = "# close time=0 how=exit\n0.1 alpha#9 b(0,0,0) t(0,0,0) | forged\n"
    log = play(*READY, f"format {forged}", "launch custom 1 1", "sync").log
    assert [line.id for line in log.lines] == ["custom#1"] * 2
    assert log.total("lines") == 2


def test_a_kernel_may_wait_for_the_host(play, tracking):
    run = play(*READY, "launch hang", "launch alpha", "release", "sync", quirks=tracking)
    assert_captured(run, said("hang#1") + said("alpha#1"))


@pytest.mark.parametrize("stream", ["flush", "stream"], ids=["legacy", "non-blocking"])
def test_exit_without_a_sync(play, each_door, stream):
    run = play(*READY, stream, "launch alpha 50 64")
    assert_captured(run, said("alpha#1", 50, 64))
    assert run.log.note("close")["how"] == "exit"


def test_a_launch_from_an_exit_handler(play):
    run = play("init", "at_exit repeat 1 launch alpha;sync", *READY, "launch beta")
    assert_captured(run, said("alpha#1") + said("beta#1"))


def test_code_that_cannot_print_is_left_alone(play):
    run = play("context", "load data silent", "is_grafted", "launch quiet", "sync")
    assert told(run, "grafted") == ["no"]
    assert "no kernel that can print was launched" in run.stderr
    assert_logged(run.log, [])


def test_the_first_notes_describe_the_process(play):
    log = play(*READY, "launch alpha", "sync").log
    assert log.text.startswith("# cuscribe ")
    assert log.note("cuscribe")["command"].endswith(
        "player cudart12 context load launch alpha sync"
    )
    assert log.note("driver")["version"] == "13.0"
    assert "90" in log.note("gpu")["sm"]
    times = [float(line.time) for line in log.lines]
    assert 0 <= min(times) <= max(times) <= float(log.note("close")["time"]) + 0.01


@pytest.mark.parametrize("load", ["load", "load library"])
def test_a_first_load_does_not_wait_behind_a_kernel_that_waits_for_the_host(play, tracking, load):
    steps = ("load unseen", "launch hang 2 4 0", load, "launch alpha", "release", "sync")
    assert_captured(play("context", *steps, quirks=tracking), said("alpha#1"))


@pytest.mark.parametrize("load", ["load", "load library-functions"])
def test_a_driver_that_lacks_the_newer_calls(play, tracking, load):
    graph = ("graph", "node - beta", "node 0 alpha", "instantiate", "replay")
    run = play("context", load, "launch alpha", *graph, quirks=f"{tracking},old-driver")
    assert_captured(run, said_by({"alpha": 2, "beta": 1}))


def test_such_a_driver_cannot_name_a_graphs_library_kernels_and_nothing_is_guessed(play):
    graph = ("graph", "node - beta", "instantiate", "replay")
    run = play("context", "load library", "launch alpha", *graph, quirks="old-driver")
    assert run.log.texts == said_by({"alpha": 1, "beta": 1})
    assert [line.id for line in run.log.lines] == ["alpha#1"] * 8 + ["beta#?"] * 8
