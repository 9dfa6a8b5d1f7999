"""The main job, through `cuscribe run` and through bare LD_PRELOAD."""

import re
import subprocess

import pytest

from gpu.expect import assert_captured, said, said_by, tickets
from gpu.programs import CUBIN, DRIVER, GRID, HELLO, PRINTING, launches
from support.logs import assert_same, parse_line

pytestmark = pytest.mark.usefixtures("each_door")


def test_hello_gives_ten_tagged_lines_to_zcat(capture):
    run = capture(HELLO)
    text = subprocess.check_output(["zcat", run.log.path], text=True, timeout=10)
    lines = [parse_line(row) for row in text.splitlines() if not row.startswith("#")]
    expected = [
        (f"hello#1 b(0,0,0) t({thread},0,0)", text)
        for thread in range(5)
        for text in (f"hello from thread {thread}", f"thread {thread} has {thread * 1.5:.2f}")
    ]
    assert sorted((line.tag, line.text) for line in lines) == expected
    assert sorted(run.stdout.splitlines()) == sorted(text for _, text in expected)
    assert run.log.path.name in run.stderr
    run.log.assert_complete()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"ring_size": "1M"}], ids=["default", "1M-ring"])
def test_grid_keeps_every_line(capture, options):
    run = capture(GRID, **options)
    expected = [
        f"block {x},{y} thread {thread}"
        for x in range(600)
        for y in range(600)
        for thread in ("0,0", "0,1", "1,0", "1,1")
    ]
    assert_same(run.stdout.splitlines(), expected, "lines on stdout")
    rightly_tagged = r" grid#1 b\((\d+,\d+),0\) t\((\d,\d),0\) \| (block \1 thread \2)\n"
    texts = (match[3] for match in re.finditer(rightly_tagged, run.log.text))
    assert_same(texts, expected, "rightly tagged lines in the log")
    assert run.log.text.count("\n") - len(run.log.note_rows) == 1_440_000
    run.log.assert_complete()


def test_driver_program_with_a_tiny_fifo_loses_nothing(capture):
    run = capture(DRIVER, "load", CUBIN, "cuModuleLoad", 400, 256)
    assert_captured(run, said("loaded#1", 400, 256))


@pytest.mark.parametrize("cudart", ["static", "shared"])
@pytest.mark.parametrize("variant", ["sass", "ptx", "debug", "rdc", "ptds"])
def test_eight_host_threads_get_right_tags(capture, variant, cudart):
    run = capture(launches(variant, cudart), "threads")
    grid_of = {ticket: (ticket - 1) // 50 + 1 for ticket in range(1, 401)}
    expected = [
        text
        for kernel in ("ping", "pong")
        for ticket, grid in grid_of.items()
        for text in said(f"{kernel}#{ticket}", grid)
    ]
    assert_same(run.log.texts, expected, "lines in the log")
    assert_same(run.stdout.splitlines(), expected, "lines on stdout")
    noted_grids = {note["id"]: note["grid"] for note in run.log.notes("launch")}
    for kernel in ("ping", "pong"):
        ticket_of = tickets(run.log, kernel)
        for launch, ticket in ticket_of.items():
            assert noted_grids[launch] == f"{grid_of[ticket]},1,1", launch
        in_launch_order = [ticket_of[f"{kernel}#{n}"] for n in range(1, 401)]
        assert sorted(in_launch_order, key=grid_of.get) == list(grid_of), "a host thread's order"


def test_lanes_of_one_warp_use_different_formats(capture):
    log = capture(PRINTING, "lanes").log
    for n in range(64):
        first = (f"int {n}", f"float {n}.5 {n}", f"string {'abcdefgh'[n % 8 :]}")[n % 3]
        second = f"odd {n}" if n % 2 else f"even {n} {2 * n} {3 * n}"
        tag = f"diverge#1 b(0,0,0) t({n},0,0)"
        assert [line.text for line in log.lines if line.tag == tag] == [first, second]
    assert len(log.lines) == 128


def test_single_characters_are_joined_for_each_thread(capture):
    run = capture(PRINTING, "characters")
    expected = [f"spell#1 b(0,0,0) t({n},0,0) | thread {n:04}" for n in range(1024)]
    assert_same((f"{x.tag} {x.separator} {x.text}" for x in run.log.lines), expected, "lines")
    assert_same(run.stdout, "".join(f"thread {n:04}\n" for n in range(1024)), "echoed characters")


def test_large_stack_frame_keeps_its_data(capture):
    assert_captured(capture(PRINTING, "frame"), said("deep#1", 8, 1024, lines=2))


def test_kernel_that_waits_for_the_host_does_not_deadlock(capture):
    assert_captured(capture(PRINTING, "flag"), said("await_host#1", 1, 4, lines=2))


def test_exit_without_a_sync_keeps_the_lines(capture):
    assert_captured(capture(PRINTING, "no-sync"), said_by({"dawdle": 1}))
