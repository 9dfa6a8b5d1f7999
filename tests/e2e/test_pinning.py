"""Only the start of a ring takes memory, until a kernel that can print is about to run."""

import os
import signal

import pytest

from e2e.playing import (
    assert_sum,
    finish,
    meeting,
    reasons,
    recorder_of,
    shared_segments,
    suspend,
    warnings,
)
from gpu.expect import assert_tags
from support.runs import verb

LOADED = ("context", "load library")
RING_SIZE = 32 << 20
FLOOD = ("launch alpha 256 256", "sync")  # More than the ring's start holds.
FLOOD_LINES = 256 * 256


def resident_ring_bytes(pid):
    (ring,) = (row for row in map(str.split, shared_segments(pid)) if int(row[3]) > RING_SIZE)
    return int(ring[14])


def test_code_that_is_loaded_and_never_run_costs_no_whole_ring(play):
    run = play.start(*LOADED, "sync", "meet loaded", *FLOOD, "meet ran", ring_size=RING_SIZE)
    with meeting(run, "loaded") as pid:
        assert resident_ring_bytes(pid) < 2 << 20
    with meeting(run, "ran") as pid:
        assert resident_ring_bytes(pid) >= RING_SIZE
    assert len(finish(run).log.lines) == FLOOD_LINES
    assert not warnings(run)


@pytest.mark.parametrize("load", ["load", "load library"])
@pytest.mark.slow
def test_the_start_serves_alone_if_the_rest_cannot_be_pinned(play, load):
    run = play("context", load, *FLOOD, *FLOOD, quirks="scarce-pins", ring_size=RING_SIZE)
    (warning,) = warnings(run)
    assert "no pinned memory for a ring of 32" in warning
    assert len(run.log.lines) == len(run.stdout.splitlines()) == 2 * FLOOD_LINES
    assert_tags(run.log)
    assert verb("check", run.log_folder).returncode == 0


def test_no_record_is_written_to_a_ring_whose_size_the_recorder_has_not_learnt(play):
    play.haste = 10
    steps = (*LOADED, "meet loaded", "launch alpha", "meet ran", "sync")
    run = play.start(*steps, quirks="scarce-pins", ring_size=RING_SIZE)
    with meeting(run, "loaded"):
        recorder = recorder_of(run)
        suspend(run, recorder)
    with meeting(run, "ran"):
        os.kill(recorder, signal.SIGCONT)
    log = finish(run).log
    assert not log.lines
    assert reasons(log) == {"no-ring"}
    assert_sum(log, 8)
