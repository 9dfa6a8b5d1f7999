"""Threads that race in the shim, and the recorder's workers. These also run under TSan, which
cannot follow the stand-in's lanes, so every block has one thread."""

from functools import partial

import pytest

from e2e.playing import READY, assert_sum, has_false_tag
from gpu.expect import assert_captured, racing_tickets, said, said_by
from support.logs import assert_same

ONE = "launch alpha 1 1"


@pytest.fixture(params=["64K", "2M"])
def play(play, request):
    """The GPU reaches a ring of up to 1 MiB through a second mapping, and can fill a small one."""
    return partial(play, ring_size=request.param)


def assert_one_line_each(run, launches):
    """Kernels in several streams count themselves in another order than their launches'."""
    assert_sum(run.log, launches)
    run.log.assert_complete()
    assert_same(run.log.texts, said_by({"alpha": launches}, grid=1, block=1), "lines in the log")
    assert_same(run.stdout.splitlines(), run.log.texts, "lines on stdout")
    assert len(racing_tickets(run.log, "alpha")) == launches


@pytest.mark.parametrize("streams", ["in_own_stream ", ""], ids=["own streams", "one stream"])
@pytest.mark.parametrize("wait", ["stream", "event", "query", "v2"])
def test_threads_launch_and_wait(play, tracking, streams, wait):
    rounds = f"repeat 40 {ONE};launch quiet 1 1;sync {wait}"
    run = play("context", "load library", f"threads 6 {streams}{rounds}", quirks=tracking)
    assert_one_line_each(run, 240)
    if not streams:
        assert not any(map(has_false_tag, run.log.lines))


def test_threads_load_and_unload_while_others_bind_every_library(play):
    run = play("context", "threads 6 repeat 30 brief_library")
    assert_one_line_each(run, 180)
    assert not any(map(has_false_tag, run.log.lines))


def test_threads_end_their_contexts_while_others_meet_errors(play):
    steps = ("context", "threads 4 repeat 8 brief_faulting_context")
    run = play(*steps, errors=[700] * 32)
    errors = run.log.notes("error")
    assert {error["code"] for error in errors} == {"700"}
    assert len({error["context"] for error in errors}) == len(errors) == 32
    assert_sum(run.log, 64)
    assert_same(run.log.texts, said_by({"fault": 32}, block=1), "lines in the log")
    assert_same(run.stdout.splitlines(), run.log.texts, "lines on stdout")
    assert len(racing_tickets(run.log, "fault")) == 32


def test_the_workers_keep_the_order(play):
    run = play(*READY, "launch alpha 1 1 60000", "sync")
    expected = said("alpha#1", grid=1, block=1, lines=60000)
    assert run.log.texts == run.stdout.splitlines() == expected
    assert_captured(run, expected)
