"""What ran before the culprit, and which node of a graph a dump blames.

The test writes the dump, as the driver would.
"""

import os
import signal

import pytest

from cli.dumps import KERNEL, Warp, dump
from e2e.playing import READY, driver_path, told
from support.blame import culprit_of
from support.runs import verb

FAULT = Warp((KERNEL + 0x80,), exception=14, error_pc=KERNEL + 0x20)
LAYER = "launch identify 64 128"
GRAPH = ("capture", "launch quiet", *[LAYER] * 3, "launch hang", "end_capture", "instantiate")


def ids(launches):
    return [f"{each['kernel']}#{each['launch']}" for each in launches]


def test_the_last_launches_ahead_of_the_culprit_are_listed(play):
    steps = (*["launch quiet", "launch alpha", "sync"] * 50, "launch fault 2 4 700", "sync")
    found = culprit_of(play(*READY, *steps, errors=[700], blame=True))
    assert ids(found["before"]) == [f"{k}#{n}" for n in range(47, 51) for k in ("quiet", "alpha")]
    assert culprit_of(play(*READY, *steps, errors=[700]))["before"] == []


def killed_with_dump(play, steps, make_dump, **options):
    """`make_dump` gets the grid ids of the launches of `identify`."""
    run = play.start(*READY, "stream", *steps, "sync", core=True, **options)
    log = run.wait_for(
        lambda: (now := run.log_so_far()) and "hang#" in "".join(now.texts) and now, "the hang"
    )
    pid = int(log.note("cuscribe")["pid"])
    driver_path(pid, "CUDA_COREDUMP_FILE").write_bytes(make_dump(list(map(int, told(run, "grid")))))
    os.kill(pid, signal.SIGKILL)
    return run.wait(-signal.SIGKILL)


def fault_in(layer):
    return lambda grids: dump(FAULT, symbol=b"identify", grid_id=grids[layer])


@pytest.mark.parametrize("layer", range(3))
def test_a_dumps_grid_id_names_the_node(play, layer):
    run = killed_with_dump(play, (*GRAPH, "replay"), fault_in(layer), blame=True)
    found = culprit_of(run)
    assert (found["kernel"], found["launch"], found["certain"]) == ("identify", layer + 1, True)
    assert ids(found["before"]) == ["quiet#1", "identify#1", "identify#2"][: layer + 1]
    assert found["stack"]


def test_a_node_is_named_past_those_that_every_replay_notes(play):
    steps = ("capture", *["launch quiet 1 1"] * 300, *GRAPH[2:], "replay")
    found = culprit_of(killed_with_dump(play, steps, fault_in(1), blame=True))
    assert (found["launch"], found["certain"], bool(found["stack"])) == (2, True, True)


@pytest.mark.parametrize(
    ("steps", "make_dump"),
    [
        (("replay", "replay"), fault_in(1)),
        (("replay",), lambda grids: dump(FAULT, symbol=b"identify", grid_id=grids[0] - 1)),
        (("replay",), lambda _: dump(sm_exception=14, sm_pc=KERNEL, symbol=b"identify")),
    ],
    ids=["two replays", "the id of another kernel's node", "no grid"],
)
def test_an_unproved_node_is_not_named_and_nor_is_an_innocent_one(play, steps, make_dump):
    run = killed_with_dump(play, (*GRAPH, *steps), make_dump)
    found = culprit_of(run)
    assert (found["kernel"], found["launch"], found["certain"]) == ("identify", None, False)
    text = verb("last", "--brief", run.log_folder).stdout
    assert "a graph of 5 kernels" in text and "hang#" not in text


def test_a_kernels_only_node_needs_no_grid_id(play):
    data = dump(sm_exception=14, sm_pc=KERNEL, symbol=b"quiet")
    found = culprit_of(killed_with_dump(play, (*GRAPH, "replay"), lambda _: data))
    assert (found["kernel"], found["launch"], found["certain"]) == ("quiet", 1, True)
