"""Threads that race in the shim, and the recorder's workers. These also run under TSan, which
cannot follow the stand-in's lanes, so every block has one thread."""

from functools import partial

import pytest

from e2e.playing import READY, assert_sum, has_false_tag

ONE = "launch alpha 1 1"


@pytest.fixture
def play(play):
    """The GPU reaches a ring of up to 1 MiB through a second mapping. TSan goes by address, so it
    would miss the order that a word of that ring sets between two streams."""
    return partial(play, ring_size="2M")


@pytest.mark.parametrize("streams", ["in_own_stream ", ""], ids=["own streams", "one stream"])
@pytest.mark.parametrize("wait", ["stream", "event", "query", "v2"])
def test_threads_launch_and_wait(play, tracking, streams, wait):
    rounds = f"repeat 40 {ONE};launch quiet 1 1;sync {wait}"
    run = play("context", "load library", f"threads 6 {streams}{rounds}", quirks=tracking)
    assert_sum(run.log, 240)
    assert len(run.stdout.splitlines()) == len(run.log.lines) == 240


def test_threads_load_and_unload_while_others_bind_every_library(play):
    run = play("context", "threads 6 repeat 30 brief_library")
    assert_sum(run.log, 180)
    assert len(run.log.lines) == 180


def test_threads_end_their_contexts_while_others_meet_errors(play):
    steps = ("context", "threads 4 repeat 8 brief_faulting_context")
    run = play(*steps, errors=[700] * 32)
    assert len(run.log.notes("error")) == 32
    assert_sum(run.log, 64)


def test_the_workers_keep_the_order(play):
    run = play(*READY, "launch alpha 1 1 60000", "sync")
    assert run.log.texts == [f"alpha#1 b(0,0,0) t(0,0,0) {n}" for n in range(60000)]
    assert run.stdout.splitlines() == run.log.texts
    assert not any(map(has_false_tag, run.log.lines))
