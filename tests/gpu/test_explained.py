"""The verdict of `run`, inline chains, the node that a dump blames, and what came before."""

import signal
import sys

import pytest

from gpu.programs import FRAMEWORKS, PACKAGE, PROGRAMS, SOURCES, needs_module
from support.blame import culprit_of, line_of, places_in
from support.runs import verb

EXPLAINED = PROGRAMS / "explained"
SOURCE = SOURCES / "explained.cu"

# A core dump stops the whole GPU.
exclusive = pytest.mark.exclusive


def sites(*comments):
    return [f"{SOURCE.name}:{line_of(SOURCE, comment)}" for comment in comments]


def ids(launches):
    return [f"{each['kernel']}#{each['launch']}" for each in launches]


def shown(run):
    """`last`'s text, which pytest also prints if the test fails."""
    text = verb("last", run.log_folder).stdout
    print(text, *run.log.note_rows[-60:], sep="\n")
    return text


def test_run_tells_the_verdict(capture):
    run = capture(EXPLAINED, "inlined", blame=True)
    shown(run)
    assert "\nCUDA_ERROR_ILLEGAL_ADDRESS" in run.stderr and " in announce#1" in run.stderr
    assert ids(culprit_of(run)["before"])[-1] == "lookup#1"


@exclusive
def test_the_faulting_block_shows_its_own_line(capture):
    text = shown(capture(EXPLAINED, "inlined", blame=True, core=True, status=-signal.SIGABRT))
    assert f"  at:     {sites('fetch')[0]} (in " in text
    assert "> the faulting block: b(37,0,0)" in text and "| row 37\n" in text


@exclusive
def test_a_dump_names_the_node_and_its_layer(capture):
    run = capture(EXPLAINED, "graph", blame=True, core=True, status=-signal.SIGABRT)
    shown(run)
    culprit = culprit_of(run)
    assert culprit["sites"][-2:] == sites("fetch", "lookup")
    assert (ids([culprit]), culprit["certain"]) == (["lookup#6"], True)
    assert culprit["ranges"] == ["step 23", "layer 5"]
    assert line_of(SOURCE, "node") in places_in(culprit, SOURCE)
    assert ids(culprit["before"])[-2:] == ["lookup#5", "announce#6"]


@exclusive
def test_a_dump_tells_equal_launches_apart(capture):
    run = capture(EXPLAINED, "repeated", core=True, status=-signal.SIGABRT)
    assert "> the faulting block: b(37,0,0)" in shown(run)
    assert ids([culprit_of(run)]) == ["announce#4"]


@exclusive
@needs_module("triton")
def test_a_dump_names_the_node_in_a_program_that_cannot_print(capture):
    command = (sys.executable, FRAMEWORKS / "buffers.py", "bad_layer")
    run = capture(*command, env=PACKAGE, blame=True, core=True, status=-signal.SIGABRT, limit=180)
    shown(run)
    culprit = culprit_of(run)
    assert (ids([culprit]), culprit["ranges"]) == (["lookup#7"], ["layer 5"])


@exclusive
def test_two_call_sites_of_one_wait_get_a_row_each(capture):
    run = capture(EXPLAINED, "hang", core_after=1, status=None, limit=15)
    shown(run)
    rows = [(each["count"], each["sites"][-2:]) for each in culprit_of(run)["core"]["warps"]]
    assert rows == [(1, sites("spin", "producer")), (3, sites("spin", "consumer"))]
