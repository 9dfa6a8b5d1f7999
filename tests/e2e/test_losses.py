"""When output cannot be kept, the application carries on and the loss is counted."""

import os
import signal

import pytest

from e2e.playing import (
    READY,
    assert_sum,
    eventually,
    finish,
    meeting,
    reasons,
    recorder_of,
    suspend,
    wait_for_lines,
    warnings,
)
from gpu.expect import assert_tags, said
from support.logs import CUT_MARK
from support.processes import kibibytes
from support.runs import verb

RING_DATA_OFFSET = 65536


def with_recorder_stopped(play, *steps, after=(), **settings):
    """Takes the steps while the recorder stands still, after one launch that it has taken."""
    first = (*READY, "launch alpha", "meet ready")
    run = play.start(*first, *steps, "meet done", *after, echo="off", ring_size="64K", **settings)
    with meeting(run, "ready"):
        wait_for_lines(run, 8)
        recorder = recorder_of(run)
        suspend(run, recorder)
    with meeting(run, "done"):
        os.kill(recorder, signal.SIGCONT)
    return run


def test_dropped_calls_are_counted_against_their_launch(play):
    steps = ("launch beta 100 100", "sync", "launch gamma", "sync")
    run = with_recorder_stopped(play, *steps, on_full="drop", error_exitcode=9, quiet=True)
    log = finish(run, 9).log
    assert_tags(log)
    assert_sum(log, 10016)
    assert reasons(log) == {"ring-full"}
    lost = sum(int(note["calls"]) for note in log.notes("lost") if note["id"] == "beta#1")
    assert lost == 10000 - sum(line.id == "beta#1" for line in log.lines) > 0
    assert "LOST" in run.stderr
    assert verb("check", run.log_folder).returncode == 1


def test_error_exitcode_yields_to_the_applications_own_failure(play):
    steps = (*READY, "launch long_string 1 1 65500", "sync")
    log = play(*steps, ring_size="64K", error_exitcode=9, status=9).log
    assert reasons(log) == {"too-large"}
    assert_sum(log, 1)
    play(*steps, "die abort", ring_size="64K", error_exitcode=9, status=-signal.SIGABRT)


def test_overwritten_records_are_counted_and_the_rest_arrive(play):
    steps = ("launch beta 20 32", "sync", f"scribble {RING_DATA_OFFSET + 4096} 8192 1")
    log = finish(with_recorder_stopped(play, *steps, after=("launch gamma", "sync"))).log
    assert reasons(log) == {"overwritten"}
    assert_sum(log, 8 + 640 + 8)
    assert log.texts[-8:] == said("ns::gamma#1")


def test_a_ring_overwritten_to_its_last_record_is_no_complete_log(play):
    steps = ("launch beta 20 32", "sync", f"scribble {RING_DATA_OFFSET} 65536 1")
    log = finish(with_recorder_stopped(play, *steps)).log
    assert log.texts == said("alpha#1")
    assert_sum(log, 8 + 640)


@pytest.mark.parametrize("seed", range(6))
def test_noise_anywhere_in_pinned_memory_stops_neither_side(play, seed):
    start = 0 if seed % 2 else RING_DATA_OFFSET + 40 * seed
    size = 2 * RING_DATA_OFFSET - start if seed < 2 else 300 * seed
    rounds = f"repeat 5 launch alpha 20 32;scribble {start} {size} {seed};launch beta;sync"
    run = play(*READY, rounds, "print alive", ring_size="64K")
    assert "alive\n" in run.stdout
    assert run.log.note("close")["how"] == "exit"
    assert run.log.total("lost_calls") <= 5 * (640 + 8)


def test_a_string_past_the_limit_is_cut_with_a_mark(play):
    run = play(*READY, "launch long_string 1 1 65536", "launch long_string 1 1 70000", "sync")
    whole = "<" + "s" * 65536
    assert run.log.texts == run.stdout.splitlines() == [f"{whole}>", f"{whole}{CUT_MARK}>"]
    assert (run.log.note("cut")["id"], run.log.total("cut")) == ("long_string#2", 1)
    assert verb("check", run.log_folder).returncode == 1


def test_a_huge_width_is_cut(play):
    log = play(*READY, "format %2000000000u %.2000000000u\n", "launch custom 1 1", "sync").log
    (text,) = log.texts
    assert CUT_MARK in text and len(text) < 10000


def test_endless_unterminated_lines_take_bounded_memory(play):
    steps = ("stdout /dev/null", "format %4000u", "launch custom 1 32 2500", "sync", "meet ended")
    asan = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    run = play.start(*READY, *steps, env={"ASAN_OPTIONS": asan})
    with meeting(run, "ended"):
        kib = kibibytes(recorder_of(run), "status", "VmHWM")
    finish(run)
    assert kib < 200 << 10  # The text is 305 MiB.
    assert "none lost" in run.stderr


def test_a_full_disk(play):
    run = play("file_limit 100000", *READY, "repeat 20 launch noise 1 1 2000;sync", echo="off")
    assert len(warnings(run)) == 1
    log = run.log_so_far()
    assert f"{len(log.lines):,} lines, {40000 - len(log.lines):,} LOST" in run.stderr
    assert verb("check", run.log_folder).returncode == 1


def test_an_unwritable_folder(play, each_door, tmp_path):
    (tmp_path / "file").touch()
    run = play(*READY, "launch alpha", "sync", dir=tmp_path / "file/logs")
    assert run.stdout.splitlines() == said("alpha#1")
    eventually(lambda: "No log could be written" in run.stderr, "the closing line came")
    (warning,) = warnings(run)
    assert "file/logs" in warning
    assert "8 LOST" in run.stderr


def test_a_deleted_log(play):
    run = play.start(*READY, "launch alpha", "meet launched", "launch beta", "sync")
    with meeting(run, "launched"):
        wait_for_lines(run, 8).path.unlink()
    finish(run)
    assert len(warnings(run)) == 1
    assert run.stdout.splitlines() == said("alpha#1") + said("beta#1")
    assert run.log.texts[-8:] == said("beta#1")
    assert len(run.log.lines) + run.log.total("lost_lines") == 16
