"""Several devices and contexts, and their ends."""

import pytest

from e2e.playing import READY, TWO_DEVICES, meeting, shared_segments
from gpu.expect import assert_captured, said, said_by

TAKING_TURNS = "repeat 10 use 0;launch alpha;use 1;launch beta"
SYNC_BOTH = ("use 0", "sync", "use 1", "sync")


def test_two_devices(play, tracking):
    steps = (*READY, "context primary 1", "load", TAKING_TURNS, *SYNC_BOTH)
    run = play(*steps, env=TWO_DEVICES, quirks=tracking)
    assert_captured(run, said_by({"alpha": 10, "beta": 10}))
    assert [note["device"] for note in run.log.notes("gpu")] == ["0", "1"]
    places = {(note["id"].split("#")[0], note["device"]) for note in run.log.notes("launch")}
    assert places == {("alpha", "0"), ("beta", "1")}


@pytest.mark.parametrize("load", ["load data zstd", "load library wrapper", "load data ptx"])
@pytest.mark.parametrize("sm", [75, 120])
def test_another_architecture(play, sm, load):
    run = play("context", load, "launch alpha", "sync", env={"STANDIN_DEVICES": sm})
    assert_captured(run, said("alpha#1"))


def test_modules_on_devices_of_two_architectures(play):
    steps = ("context", "load data lz4", "context primary 1", "load data lz4", TAKING_TURNS)
    run = play(*steps, env={"STANDIN_DEVICES": "75,120"})
    assert_captured(run, said_by({"alpha": 10, "beta": 10}))


def test_a_library_for_devices_of_two_architectures_runs_on_both(play):
    steps = ("context", "load library wrapper", "context primary 1", TAKING_TURNS, *SYNC_BOTH)
    run = play(*steps, env={"STANDIN_DEVICES": "75,120"})
    assert sorted(run.log.texts) == sorted(said_by({"alpha": 10, "beta": 10}))


def test_two_contexts_share_their_devices_grid_ids(play, tracking):
    run = play("context v2", "load", "context v2", "load", TAKING_TURNS, quirks=tracking)
    assert_captured(run, said_by({"alpha": 10, "beta": 10}))


@pytest.mark.parametrize("load", ["library", "library-functions", "library ptx"])
def test_a_library_loaded_before_any_context_serves_each(play, load):
    steps = ("init", f"load {load}", "context", "context primary 1", TAKING_TURNS, *SYNC_BOTH)
    assert_captured(play(*steps, env=TWO_DEVICES), said_by({"alpha": 10, "beta": 10}))


@pytest.mark.parametrize("how", ["stream", "current"])
@pytest.mark.parametrize("load", ["load", "load library"])
def test_a_green_context(play, tracking, load, how):
    green = (f"green {how}", "launch beta", "sync stream", "use 0", "end green")
    run = play("context", load, "launch alpha", *green, "launch alpha", "sync", quirks=tracking)
    assert_captured(run, said_by({"alpha": 2, "beta": 1}))


@pytest.mark.parametrize("how", ["reset", "reset-v1", "release", "release-v1", "destroy"])
def test_a_context_ends_with_output_pending_and_its_address_is_used_again(play, tracking, how):
    kind = "v2" if how == "destroy" else "primary"
    life = f"repeat 3 context {kind};load;launch alpha;end {how};print ended"
    run = play(life, quirks=tracking)
    rows = [row for n in (1, 2, 3) for row in (*said(f"alpha#{n}"), "ended")]
    assert run.stdout.splitlines() == rows
    assert [line.tag + " 0" for line in run.log.lines] == said_by({"alpha": 3})


def test_a_release_that_is_not_the_last_ends_nothing(play):
    run = play("context", *READY, "launch alpha", "end release", "launch alpha", "sync")
    assert_captured(run, said_by({"alpha": 2}))


def test_a_library_outlives_a_reset(play):
    steps = ("load library-preserved", "launch alpha", "end reset", "context", "launch alpha")
    assert_captured(play("context", *steps, "sync"), said_by({"alpha": 2}))


@pytest.mark.parametrize("load", ["load", "load library"])
def test_unload_and_reload(play, load):
    cycle = f"{load};launch alpha;unload;{load};launch beta;unload;load data silent;launch quiet"
    run = play("context", f"repeat 100 {cycle};unload")
    assert_captured(run, said_by({"alpha": 100, "beta": 100}))


def test_a_ring_is_taken_only_for_code_that_can_print_and_is_given_back(play):
    steps = ("context", "load data silent", "meet silent", "load", "launch alpha", "meet printing")
    run = play.start(*steps, "end reset", "meet reset")
    with meeting(run, "silent") as pid:
        count = len(shared_segments(pid))
    with meeting(run, "printing"):
        assert len(shared_segments(pid)) == count + 1
    with meeting(run, "reset"):
        run.wait_for(lambda: len(shared_segments(pid)) == count, "the ring was given back")
    run.wait()


def test_the_last_detach_ends_a_context(play):
    steps = ("context v2", "load", "launch alpha", "end detach")
    assert_captured(play(*steps, *steps), said_by({"alpha": 2}))
