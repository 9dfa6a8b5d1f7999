"""Whom `last` names when copies, or graphs that hide their kernels, are in flight."""

import pytest

from e2e.playing import READY
from support.blame import culprit_of

HELD = (*READY, "allocate mapped", "stream", "launch busy")


@pytest.mark.parametrize("op", ["copy", "memset"])
def test_a_kernel_behind_a_faulting_transfer_is_not_the_culprit(play, op):
    steps = (*HELD, op, "launch quiet", "free", "release", "sync")
    culprit = culprit_of(play(*steps, errors=[700], blame="on"))
    assert (culprit["kernel"], culprit["certain"]) == (None, False) or culprit["op"] == op
    assert op in [each["op"] for each in culprit["suspects"]]


@pytest.mark.parametrize("op", ["copy", "memset"])
def test_a_transfer_fails_no_assert(play, op):
    culprit = culprit_of(play(*HELD, op, "launch asserts", op, "release", "sync", errors=[710]))
    assert (culprit["kernel"], culprit["launch"], culprit["certain"]) == ("asserts", 1, True)


def test_a_conditional_node_can_hold_any_assert(play):
    graph = ("graph", "node - quiet", "conditional_node", "instantiate")
    steps = (*READY, *graph, "stream", "launch busy", "replay", "launch asserts", "release", "sync")
    run = play(*steps, errors=[710], engine="fifo")
    assert {note["id"] for note in run.log.notes("assert")} == {"?#?"}
    assert not culprit_of(run)["certain"]


def test_a_write_of_a_value_is_a_suspect_and_a_callback_is_not(play):
    held = ("stream", "slow_callback 1000", "write_value", "stream", "launch crash 1 1 719")
    culprit = culprit_of(play(*READY, *held, "until_error allocate", errors=[719], blame="on"))
    assert [each["op"] for each in culprit["suspects"]] == ["memory operation", None]
    assert not culprit["certain"]


def test_a_destroyed_stream_is_not_the_one_that_gets_its_handle(play):
    streams = "repeat 8 stream;launch busy;destroy_stream"
    run = play(*READY, streams, "stream", "launch crash 1 1 700", "sync stream", errors=[700])
    notes = [note for note in run.log.notes("inflight") if note["why"] == "error"]
    assert [note["id"] for note in notes] == [*(f"busy#{n}" for n in range(1, 9)), "crash#1"]
    assert [note["stream"].endswith("-destroyed") for note in notes] == [True] * 8 + [False]


def test_a_fault_during_a_reset(play):
    run = play(*READY, "launch nap 1 1 600", "launch crash 1 1 700", "end reset", blame="on")
    assert (culprit_of(run)["kernel"], culprit_of(run)["certain"]) == ("crash", True)
