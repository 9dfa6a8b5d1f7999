"""The application's own output stays what it would be without us."""

import os
import pty

import pytest

from e2e.playing import HELLO, READY
from gpu.expect import assert_logged, said
from support.logs import parse_line


def test_plain_echo_is_stocks_byte_for_byte(play):
    steps = ("launch kinds", "launch spell 2 40", "launch long_string 1 2 4999", "launch alpha")
    steps = (*READY, "print before", "flush", *steps, "sync", "print after")
    assert play(*steps).stdout == play(*steps, door="stock").stdout


@pytest.mark.parametrize("streams", ["flush", "per_thread"], ids=["legacy", "per-thread"])
@pytest.mark.parametrize("sync", ["", "v2", "stream", "event", "copy", "query"])
def test_output_is_there_when_a_synchronising_call_returns(play, sync, streams):
    rounds = f"repeat 20 print before;launch alpha 1 1;sync {sync};print after"
    expected = [f"before\nalpha#{n + 1} b(0,0,0) t(0,0,0) 0\nafter\n" for n in range(20)]
    assert play(streams, *READY, rounds).stdout == "".join(expected)


@pytest.mark.parametrize("engine", ["auto", "fifo"])
@pytest.mark.parametrize("streams", ["flush", "per_thread", "stream"])
@pytest.mark.parametrize("call", ["host_function", "callback"])
def test_output_is_there_before_a_host_callback_runs(play, call, streams, engine):
    steps = (*READY, streams, f"repeat 20 launch alpha 1 1;{call}", "sync")
    expected = "".join(f"alpha#{n + 1} b(0,0,0) t(0,0,0) 0\ncalled\n" for n in range(20))
    assert play(*steps, engine=engine, sync="off").stdout == expected


def test_a_host_function_can_be_captured_while_a_launch_is_in_flight(play):
    capture = ("stream", "capture", "host_function", "end_capture", "instantiate")
    run = play(*READY, "launch alpha", *capture, "sync", "replay", "sync")
    assert run.stdout.splitlines() == [*said("alpha#1"), "called"]


def test_tagged(play):
    run = play(*HELLO, echo="tagged")
    assert [parse_line(row) for row in run.stdout.splitlines()] == run.log.lines


def test_off(play):
    run = play(*HELLO, "print host", echo="off")
    assert run.stdout == "host\n"
    assert_logged(run.log, said("alpha#1"))


def test_to_stderr(play):
    run = play(*HELLO, echo_to="stderr", quiet=True)
    assert (run.stdout, run.stderr.splitlines()) == ("", said("alpha#1"))


def test_auto_is_tagged_on_a_terminal(play):
    master, terminal = pty.openpty()
    with open(master, "rb", buffering=0) as screen, open(terminal, "rb"):
        run = play(f"stdout {os.ttyname(terminal)}", *HELLO)
        rows = [screen.readline().decode().rstrip() for _ in range(8)]
    assert [parse_line(row) for row in rows] == run.log.lines


def test_stdout_may_be_redirected_with_dup2(play):
    run = play(*HELLO, "stdout other", "launch beta", "sync")
    assert run.stdout.splitlines() == said("alpha#1")
    assert (run.folder / "other").read_text().splitlines() == said("beta#1")


@pytest.mark.parametrize("how", ["closed", "broken"])
def test_a_stdout_that_takes_nothing_harms_neither_program_nor_log(play, how):
    run = play(*READY, f"stdout {how}", "launch alpha", "sync")
    assert_logged(run.log, said("alpha#1"))
    unechoed = sum(int(note["bytes"]) for note in run.log.notes("unechoed"))
    assert unechoed == sum(len(text) + 1 for text in said("alpha#1"))


def test_a_stdout_closed_from_the_start_does_not_become_the_log(play, each_door):
    assert_logged(play("stdout closed", *HELLO).log, said("alpha#1"))


def test_a_program_may_hold_stdouts_lock_while_it_waits(play):
    run = play(*READY, "locked repeat 1 launch alpha 20 64;sync;print after")
    assert run.stdout.splitlines() == [*said("alpha#1", 20, 64), "after"]
