"""The verdict that `run` prints above its closing line."""

import os
import shlex
import signal

import pytest

from e2e.playing import HELLO, PLAYER, READY, finish, meeting
from support.runs import BUILD, scene, verb

FAULT = (*READY, "launch alpha", "sync", "launch fault 2 4 700", "sync")
HEADLINE = "CUDA_ERROR_ILLEGAL_ADDRESS in fault#1"


def verdict(run):
    """The lines from the headline to the closing line."""
    *rows, closing = run.stderr.splitlines()
    assert closing.startswith("cuscribe: ")
    return [row for row in rows if not row.startswith(("error ", "ready: "))]


def test_a_fault_is_explained_and_nothing_else_changes(play):
    run, quiet = (play(*FAULT, errors=[700], quiet=value) for value in ("off", "on"))
    assert verdict(run)[0] == HEADLINE
    assert verdict(run)[:-1] == verb("last", "--brief", run.log_folder).stdout.splitlines()[:-1]
    assert sorted(run.stdout.splitlines()) == sorted(quiet.stdout.splitlines())
    assert "fault#1" not in quiet.stderr
    assert list(run.log_folder.iterdir()) == run.log_paths


def test_a_sound_run_has_no_verdict(play):
    run = play(*HELLO)
    assert not verdict(run)
    assert verb("last", "--brief", run.log_folder).stdout.startswith("no GPU fault")


def test_the_applications_signal_is_still_passed_on(play):
    run = play(*FAULT, "die abort", errors=[700], status=-signal.SIGABRT)
    assert verdict(run)[0] == HEADLINE


def test_the_second_run_is_a_command_without_secrets(capture, tmp_path):
    (tmp_path / "job").write_text(f"{shlex.join([str(PLAYER), 'cudart12', *FAULT])}\n")
    words = "sh", "../job", "a b", "", "--token=hunter2"
    env = {"LD_LIBRARY_PATH": BUILD / "standin", "CUSCRIBE_RING_SIZE": "1M"}
    assert verdict(capture(*words, env=env, dir="l"))[-1] == (
        "  to learn more: cuscribe run --dir=l --blame --core -- sh ../job 'a b' '' '--token=***'"
    )


def test_a_flag_that_was_given_is_not_advised(play):
    advice = verdict(play(*FAULT, errors=[700], blame=True))[-1]
    assert " --core " in advice and " --blame --core " not in advice


def test_a_rank_advises_only_flags(play):
    run = play(*FAULT, errors=[700], env={"RANK": 0, "WORLD_SIZE": 2})
    assert verdict(run)[-1] == "  to learn more: cuscribe run --blame --core ..."


def test_many_suspects_fit_a_dozen_lines(play):
    launches = [f"launch quiet {blocks}" for blocks in range(1, 21)]
    run = play(*READY, *launches, "launch fault 2 4 700", "sync", errors=[700])
    assert len(verdict(run)) == 12
    assert verdict(run)[-2] == "  (`cuscribe last` has the rest)"


def test_a_hang_is_explained_after_a_kill(play):
    run = play.start(*READY, "launch hang", "sync")
    live = run.wait_for(lambda: (now := scene(run))["culprit"] and now, "the hang was seen")
    os.kill(live["pid"], signal.SIGKILL)
    rows = verdict(run.wait(-signal.SIGKILL))
    assert rows[0] == "Hang, probably in hang#1" and "--core-after=60" in rows[-1]


def test_of_many_ranks_the_first_to_fail_is_told_of(capture):
    player = shlex.join([str(PLAYER), "cudart12", *FAULT])
    script = f"for rank in 2 0 1; do RANK=$rank WORLD_SIZE=3 {player}; done"
    run = capture("sh", "-c", script, env={"LD_LIBRARY_PATH": BUILD / "standin"}, ring_size="1M")
    assert run.stderr.count(HEADLINE) == 1 and verdict(run)[0] == f"rank2: {HEADLINE}"
    assert "  2 other processes failed or hung too" in verdict(run)


@pytest.mark.parametrize("jobs", [("a", "a", "a"), ("a", "b", "c")], ids=["one job", "three"])
def test_ranks_with_a_run_each_tell_it_once(play, tmp_path, jobs):
    for _ in range(2):  # The same job id again is a new run.
        runs = [
            play.start(
                *FAULT,
                "meet ready",
                dir=tmp_path / "shared",
                env={"RANK": rank, "WORLD_SIZE": 3, "CUSCRIBE_RUN_ID": job},
            )
            for rank, job in enumerate(jobs)
        ]
        for run in runs:
            run.wait_for(lambda run=run: "ready: " in run.stderr, "the fault")
        for run in runs:
            with meeting(run, "ready"):
                pass
        told = sum(finish(run, errors=[700]).stderr.count(HEADLINE) for run in runs)
        assert told == len(set(jobs))
