"""Graphs, other ways to launch, and contexts."""

import re

import pytest

from gpu.expect import assert_captured, said, said_by, tickets
from gpu.programs import CUBIN, DRIVER, HELLO, PROGRAMS, capability, launches
from support.logs import assert_same


@pytest.mark.parametrize("variant", ["sass", "debug", "rdc", "ptds"])
def test_branching_graph_replayed_between_plain_launches(capture, variant):
    run = capture(launches(variant), "captured")
    assert_captured(run, said_by({"root": 3, "left": 6, "right": 6, "leaf": 3}))
    origins = {note["id"]: note["origin"] for note in run.log.notes("launch")}
    assert [origins[f"left#{n + 1}"] for n in range(6)] == ["graph", "host"] * 3


@pytest.mark.parametrize(
    ("scenario", "counts"),
    [
        ("built", {"root": 3, "left": 9, "right": 6, "leaf": 3}),
        ("nested", {"root": 3, "left": 6, "right": 6, "leaf": 3}),
        ("updated", {"root": 12, "left": 15, "right": 15, "leaf": 3}),
    ],
    ids=["built", "nested", "updated"],
)
def test_graph(capture, scenario, counts):
    assert_captured(capture(launches(), scenario), said_by(counts))


def test_one_kernel_in_both_branches_of_a_graph(capture):
    assert_captured(capture(launches(), "layers", "forked"), said_by({"seldom": 18}))


def test_one_printing_node_among_silent_ones_of_its_kernel(capture):
    expected = [text for number in (4, 10, 16) for text in said(f"seldom#{number}")]
    assert_captured(capture(launches(), "layers", "line"), expected)


def test_conditional_body_has_its_kernel_but_no_number(capture):
    log = capture(launches(), "conditional").log
    assert_same(log.texts, said_by({"left": 3}), "lines in the log")
    assert {line.id for line in log.lines} == {"left#?"}
    log.assert_complete()


def test_a_streams_grid_id_is_found_in_the_same_place_by_every_process(capture):
    """A place that varied would be a chance of the heap's layout, and wrong for other streams."""
    runs = [capture(HELLO, env={"CUSCRIBE_DEBUG": 1}) for _ in range(10)]
    first, *others = (re.findall("a stream's grid id is at .*", run.stderr) for run in runs)
    assert first and others == [first] * 9


@pytest.mark.parametrize("process", range(3))
def test_threads_that_launch_at_once_in_their_own_streams(capture, process):
    log = capture(launches(), "crowd", echo="off").log
    grids = {note["id"]: note["grid"] for note in log.notes("launch")}
    ticket_of = tickets(log, "ping")
    assert len(ticket_of) == 8000
    assert grids == {name: f"{(n - 1) // 1000 + 1},1,1" for name, n in ticket_of.items()}


def test_markers_stand_in_for_the_drivers_counter(capture):
    env = {"LD_PRELOAD": PROGRAMS / "no_peeking.so"}
    run = capture(launches("rdc"), "captured", env=env)
    assert_captured(run, said_by({"root": 3, "left": 6, "right": 6, "leaf": 3}))
    log = capture(launches("rdc"), "threads", env=env).log
    assert len(tickets(log, "ping")) == len(tickets(log, "pong")) == 400
    # A marker ahead of a dependent launch would make it wait, so its number stays unknown.
    log = capture(launches(), "dependent", env=env).log
    assert_same(log.texts, said_by({"overlap": 5}, grid=4, lines=2), "lines in the log")
    assert {line.id for line in log.lines} == {"overlap#?"}


def test_link_time_optimised_program(capture):
    if not launches("lto").exists():
        pytest.skip("this toolkit cannot link with -dlto")
    run = capture(launches("lto"), "captured")
    assert_captured(run, said_by({"root": 3, "left": 6, "right": 6, "leaf": 3}))


def test_child_grids_are_told_apart(capture):
    log = capture(PROGRAMS / "children").log
    expected = said_by({"parent": 2}, grid=3, block=1) + said_by({"child": 6})
    assert_same(log.texts, expected, "lines in the log")
    assert tickets(log, "parent") == {"parent#1": 1, "parent#2": 2}
    from_device = {note["id"] for note in log.notes("launch") if note["origin"] == "device"}
    assert from_device == set(tickets(log, "child"))


@pytest.mark.parametrize("scenario", ["cluster", "dependent"])
def test_launch_attribute(capture, scenario):
    if capability() < (9, 0):
        pytest.skip("needs sm_90")
    assert_captured(capture(launches(), scenario), said_by({"overlap": 5}, grid=4, lines=2))


def test_cooperative_launch(capture):
    assert_captured(capture(launches(), "cooperative"), said_by({"ping": 3}))


def test_blocking_launches(capture):
    run = capture(launches(), "captured", env={"CUDA_LAUNCH_BLOCKING": 1})
    assert_captured(run, said_by({"root": 3, "left": 6, "right": 6, "leaf": 3}))


@pytest.mark.parametrize("loading", ["EAGER", "LAZY"])
def test_several_contexts(capture, loading):
    run = capture(DRIVER, "contexts", CUBIN, env={"CUDA_MODULE_LOADING": loading})
    assert_captured(run, said_by({"loaded": 12}))
    assert len(run.log.notes("context")) == 3


def test_green_context(capture):
    assert_captured(capture(DRIVER, "green", CUBIN), said_by({"loaded": 6}))
