"""A launch is called ended, and a line is given a number, only on proof."""

import signal

import pytest

from e2e.playing import READY, finish, has_false_tag, meeting, told, warnings
from gpu.expect import assert_captured, said
from support.runs import verb

KILLED = -signal.SIGKILL


def suspects(log):
    return [note["id"] for note in log.notes("inflight") if note["why"] != "waiting"]


def test_a_running_kernel_is_not_ended_by_much_work_in_another_stream(play):
    graph = ("graph", *["node - quiet 1 1"] * 16, "instantiate")
    elsewhere = ("stream", *graph, "repeat 17000 replay", "sync stream")
    run = play(*READY, "stream", "launch hang", *elsewhere, "die kill", status=KILLED)
    assert run.log.total("launches") > 1 << 18
    assert suspects(run.log) == ["hang#1"]
    assert verb("check", run.log_folder).returncode == 1


@pytest.mark.parametrize("before", [0, 31, 32, 100])
def test_the_suspects_are_the_launches_between_two_checkpoints(play, before):
    steps = (f"repeat {before} launch quiet", "launch fault 2 4 700", "repeat 200 launch quiet")
    gate = ("launch busy 1 1",)
    run = play(*READY, *gate, *steps, "release", "sync", errors=[700])
    named = suspects(run.log)
    assert len(named) == 32
    assert named.index("fault#1") == (1 + before) % 32
    left_out = run.log.note("left-out")
    assert int(left_out["queued"]) == 202 + before - 32 * ((1 + before) // 32 + 1)
    assert left_out["unlisted"] == "0"


def test_a_hang_is_found_after_a_kill_with_no_wait(play):
    steps = ("repeat 70 launch quiet", "launch hang", "repeat 100 launch quiet", "meet queued")
    run = play.start(*READY, *steps, "die kill")
    with meeting(run, "queued"):
        run.wait_for(lambda: (log := run.log_so_far()) and log.lines, "the kernel printed")
    named = suspects(finish(run, KILLED).log)
    assert named == [*(f"quiet#{n}" for n in range(65, 71)), "hang#1", *named[7:]]
    assert len(named) == 32


def test_without_checkpoints_the_unlisted_are_counted(play):
    steps = ("launch busy 1 1", "repeat 2115 launch quiet", "die kill")
    log = play(*READY, *steps, quirks="no-stream-writes", status=KILLED).log
    assert len(suspects(log)) == 2048
    assert (log.note("left-out")["queued"], log.note("left-out")["unlisted"]) == ("0", "68")


def test_a_destroyed_stream_is_ended_by_its_end_event(play):
    steps = ("repeat 50 stream;launch alpha 1 1;destroy_stream", "meet destroyed", "die kill")
    run = play.start(*READY, *steps)
    with meeting(run, "destroyed"):
        run.wait_for(lambda: (log := run.log_so_far()) and len(log.notes("end")) == 50, "the ends")
    assert not suspects(finish(run, KILLED).log)


def test_a_checkpoint_does_not_make_the_filtered_count_exact(play):
    steps = ("repeat 32 launch alpha", "launch busy", "meet launched", "die kill")
    run = play.start(*READY, *steps, thread="0")
    with meeting(run, "launched"):
        run.wait_for(lambda: (log := run.log_so_far()) and len(log.notes("end")) == 32, "the ends")
    assert finish(run, KILLED).log.note("close")["filtered_more"] == "1"


def test_fifo_text_is_not_given_to_the_launch_that_a_checkpoint_left(play):
    steps = ("launch alpha 1 1", "repeat 40 launch quiet", "sleep 200", "launch beta 1 1", "sync")
    run = play(*READY, *steps, engine="fifo", sync="off")
    assert [line.id for line in run.log.lines] == ["?#?", "?#?"]


@pytest.mark.parametrize("quirks", ["", "no-stream-ids", "shared-stream-ids", "hidden-counter"])
@pytest.mark.parametrize("streams", ["in_own_stream ", ""], ids=["own streams", "one stream"])
def test_many_threads_get_a_number_for_each_launch(play, streams, quirks):
    steps = (f"threads 32 {streams}repeat 20 launch alpha 1 1;launch quiet 1 1", "sync")
    log = play(*READY, *steps, quirks=quirks).log
    numbered = [line.id for line in log.lines if line.id != "alpha#?"]
    assert len(log.lines) == 640
    assert len(set(numbered)) == len(numbered)
    assert len(numbered) == 640 if streams and not quirks else len(numbered) > 600
    assert not log.notes("markers")


def test_a_streams_grid_id_is_found_by_its_own_link_and_not_by_a_neighbours(play):
    run = play(*READY, env={"CUSCRIBE_DEBUG": 1})
    assert "a stream's grid id is at word 6 behind its word 201\n" in run.stderr


def test_a_count_that_goes_wrong_is_given_up_aloud(play):
    run = play(*READY, "repeat 30 launch alpha 1 1;sync", "count_markers", quirks="skewed-counter")
    ids = [line.id for line in run.log.lines]
    assert not any(map(has_false_tag, run.log.lines))
    assert (len(ids), ids.count("alpha#?"), ids[-1]) == (30, 1, "alpha#30")
    assert run.log.note("markers")
    assert len(warnings(run)) == 1
    assert int(told(run, "markers")[0]) == 29 - ids.index("alpha#?")


def test_a_slow_warp_is_waited_for_however_long(play):
    """It files its call site, on which every later line depends."""
    steps = ("launch slow 2 64 1500", "repeat 3 launch slow 2 64 0", "sync")
    run = play(*READY, *steps, haste=5)
    assert_captured(run, [text for n in range(4) for text in said(f"slow#{n + 1}", 2, 64)])


def test_a_wait_in_one_stream_does_not_hang_behind_a_slow_warp_in_another(play):
    steps = ("stream", "launch slow 1 1 3000", "sleep 200", "stream", "launch beta", "sync stream")
    run = play(*READY, *steps, "print went on", "sync", haste=5)
    assert run.stdout.splitlines() == ["went on", *said("slow#1", 1, 1), *said("beta#1")]
    assert not any(map(has_false_tag, run.log.lines))
    assert {line.id for line in run.log.lines} == {"slow#1", "beta#1"}
