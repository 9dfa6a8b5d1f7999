"""What ran before the culprit, and which node of a graph a dump blames.

The test writes the dump, as the driver would.
"""

import os
import signal

import pytest

from cli.dumps import KERNEL, Warp, dump
from e2e.playing import READY, driver_path
from support.blame import culprit_of
from support.runs import verb

FAULT = Warp((KERNEL + 0x80,), exception=14, error_pc=KERNEL + 0x20)
DUMPED, OTHER_SIZE = "launch quiet 64 128", "launch quiet 2 4"


def ids(launches):
    return [f"{each['kernel']}#{each['launch']}" for each in launches]


def test_the_last_launches_ahead_of_the_culprit_are_listed(play):
    steps = (*["launch quiet", "launch alpha", "sync"] * 50, "launch fault 2 4 700", "sync")
    found = culprit_of(play(*READY, *steps, errors=[700], blame=True))
    assert ids(found["before"]) == [f"{k}#{n}" for n in range(47, 51) for k in ("quiet", "alpha")]
    assert culprit_of(play(*READY, *steps, errors=[700]))["before"] == []


def killed_with_dump(play, nodes, data, replays=1, **options):
    graph = ("capture", *nodes, "launch hang", "end_capture", "instantiate")
    run = play.start(*READY, "stream", *graph, *["replay"] * replays, "sync", core=True, **options)
    log = run.wait_for(
        lambda: (now := run.log_so_far()) and "hang#" in "".join(now.texts) and now, "the hang"
    )
    pid = int(log.note("cuscribe")["pid"])
    driver_path(pid, "CUDA_COREDUMP_FILE").write_bytes(data)
    os.kill(pid, signal.SIGKILL)
    return run.wait(-signal.SIGKILL)


WITH_GRID = dump(FAULT, symbol=b"quiet")
WITHOUT_GRID = dump(sm_exception=14, sm_pc=KERNEL, symbol=b"quiet")


@pytest.mark.parametrize("ahead", [0, 2, 300])
def test_a_dumps_kernel_and_sizes_name_the_node(play, ahead):
    nodes = (*[OTHER_SIZE] * ahead, DUMPED, OTHER_SIZE)
    found = culprit_of(killed_with_dump(play, nodes, WITH_GRID, blame=True))
    assert (found["kernel"], found["launch"], found["certain"]) == ("quiet", ahead + 1, True)
    assert ids(found["before"]) == [f"quiet#{n + 1}" for n in range(ahead)][-8:]
    assert found["stack"]


@pytest.mark.parametrize(
    ("nodes", "data", "replays"),
    [
        ((DUMPED, OTHER_SIZE), WITH_GRID, 2),
        ((DUMPED, DUMPED), WITH_GRID, 1),
        ((DUMPED, OTHER_SIZE), WITHOUT_GRID, 1),
    ],
    ids=["two replays", "two equal nodes", "no grid"],
)
def test_an_unproved_node_is_not_named_and_nor_is_an_innocent_one(play, nodes, data, replays):
    run = killed_with_dump(play, nodes, data, replays)
    found = culprit_of(run)
    assert (found["kernel"], found["launch"], found["certain"]) == ("quiet", None, False)
    text = verb("last", "--brief", run.log_folder).stdout
    assert "a graph of 3 kernels" in text and "hang#" not in text


def test_a_kernels_only_node_needs_no_grid(play):
    found = culprit_of(killed_with_dump(play, (DUMPED,), WITHOUT_GRID))
    assert (found["kernel"], found["launch"], found["certain"]) == ("quiet", 1, True)
