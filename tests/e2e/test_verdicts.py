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
