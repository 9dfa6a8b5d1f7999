"""Exit, and the end of contexts and libraries, beside threads that are at work. These also run
under TSan. CUSCRIBE_TEST_EXITS sets how often each race with exit is run."""

import os
import re
from functools import partial

import pytest

from e2e.playing import READY, Player, assert_sum, warnings
from support.runs import SANITIZER_REPORT, verb

EXITS = int(os.environ.get("CUSCRIBE_TEST_EXITS", "6"))
DEINITIALIZED = "4"
INVALID_CONTEXT = "201"
ILLEGAL_ADDRESS = "700"

# What the main thread does first, and what each other thread then repeats.
RACES = {
    "contexts": (["context"], ["brief_context"] * 4),
    "faults": (["context"], ["brief_faulting_context", "brief_context"] * 2),
    "libraries": (["context"], ["brief_library", "brief_library ptx"] * 2),
    "libraries and contexts": (["context"], ["brief_library", "brief_context"] * 2),
    "primary": (["init"], ["brief_primary", "brief_primary green"] * 2),
    "graphs with no context": (["init"], ["brief_graph", "brief_context"] * 2),
    "launches": (READY, ["launch alpha 1 1;launch quiet 1 1;sync"] * 3),
}
PROVOKED = {"faults": ILLEGAL_ADDRESS, "graphs with no context": INVALID_CONTEXT}


@pytest.fixture
def play(play):
    return partial(play, ring_size="64K")


@pytest.fixture
def start(capture):
    """What a thread has allocated when the process ends is no leak. TSan would sleep for 1 s."""
    env = {
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0",
        "TSAN_OPTIONS": os.environ.get("TSAN_OPTIONS", "") + ":atexit_sleep_ms=5",
    }
    return partial(Player(capture).start, ring_size="64K", env=env)


@pytest.mark.parametrize("race", RACES)
def test_exit_beside_other_threads(start, race):
    first, chores = RACES[race]
    expected = {DEINITIALIZED, PROVOKED.get(race)}
    for attempt in range(EXITS):
        threads = (f"until_exit {chore}" for chore in chores)
        run = start(*first, *threads, f"sleep {attempt % 7}").wait(0)
        assert not SANITIZER_REPORT.search(run.stderr), run.stderr
        assert set(re.findall(r"^error (\d+) in", run.stderr, re.MULTILINE)) <= expected
        assert not warnings(run) and not run.log.notes("fifo-module")
        assert run.log.notes("close") and len(run.log.lines) >= 2
        assert run.stdout.splitlines() == run.log.texts


@pytest.mark.parametrize(
    ("first", "steps", "lines"),
    [
        ("context", "brief_context", 1),
        ("context", "brief_library;brief_context", 2),
        ("context", "brief_graph;brief_context", 1),
        ("init", "brief_primary;brief_primary green", 2),
    ],
)
def test_no_line_is_lost_while_other_threads_end_what_they_used(play, first, steps, lines):
    run = play(first, f"threads 6 repeat 10 {steps}")
    assert_sum(run.log, 60 * lines)
    assert len(run.stdout.splitlines()) == len(run.log.lines) == 60 * lines
    assert not warnings(run)


def test_exit_does_not_wait_for_an_endless_kernel_to_count_lost_calls(capture):
    """The library is grafted, its context gets no ring, and `busy` is in the way of any copy."""
    steps = ("init", "load library", "context", "launch alpha 1 1", "sync", "launch busy 1 1")
    run = Player(capture)(*steps, quirks="no-pinning", limit=20)
    assert "may lack output" in warnings(run)[-1]
    assert verb("check", run.log_folder).returncode == 1
