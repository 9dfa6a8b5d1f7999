"""Kernels that run side by side on stock CUDA do so under cuscribe."""

import pytest

from e2e.playing import READY, told

ROUNDS = 70  # Enough for every launch of a round to meet a checkpoint's turn.
PAIR = "gather 1 1 2"


@pytest.fixture(autouse=True, params=["plain", "blame", "core_after"])
def _mode(request, capture):
    modes = {"blame": {"blame": True}, "core_after": {"core_after": 60}}
    capture.defaults.update(modes.get(request.param, {}))


def assert_overlapped(play, *steps, quirks=""):
    run = play(*READY, *steps, "sync", "count_lonely", "count_writes", quirks=quirks)
    counts = [told(run, name) for name in ("lonely", "trailing writes", "splitting writes")]
    assert counts == [["0"]] * 3


@pytest.mark.parametrize("ending", ["", ";destroy_stream"], ids=["kept", "destroyed"])
def test_kernels_of_streams_that_share_a_queue_meet(play, ending):
    streams = f"repeat 16 stream;launch gather 1 1 16{ending}"
    assert_overlapped(play, streams, "sync", streams, quirks="one-queue")


def test_kernels_meet_after_every_number_of_launches(play):
    streams = ("stream", "keep_stream")
    meeting = f"kept_stream;launch {PAIR};stream;launch {PAIR};sync"
    assert_overlapped(play, *streams, f"repeat {ROUNDS} {meeting}", quirks="one-queue")


def test_replays_of_streams_that_share_a_queue_meet(play):
    graph = ("graph", f"node - {PAIR}", "instantiate", "stream", "keep_stream")
    meeting = f"kept_stream;replay;stream;launch {PAIR};sync"
    assert_overlapped(play, *graph, f"repeat {ROUNDS} {meeting}", quirks="one-queue")


def test_a_dependent_launch_starts_beside_its_primary(play):
    rounds = f"repeat {ROUNDS} launch quiet;launch {PAIR};launch_dependent {PAIR}"
    assert_overlapped(play, "stream", rounds)


@pytest.mark.parametrize("quirks", ["", "hidden-counter"])
def test_nothing_goes_ahead_of_a_dependent_launch_that_prints(play, quirks):
    chain = f"launch {PAIR};launch_dependent alpha 1 1;launch_dependent {PAIR}"
    assert_overlapped(play, "stream", "launch alpha", f"repeat {ROUNDS} {chain}", quirks=quirks)
