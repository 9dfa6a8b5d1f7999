"""Forks, ranks and deaths. Nothing is lost, and nothing of ours stays behind or is seen."""

import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from e2e.playing import (
    HELLO,
    PLAYER,
    READY,
    eventually,
    finish,
    meeting,
    recorder_of,
    shared_segments,
    state_of,
    suspend,
    told,
    wait_for_lines,
)
from gpu.expect import assert_captured, assert_logged, assert_tags, racing_tickets, said, said_by
from support.runs import BUILD, DEATH_STATUSES, verb


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("how", DEATH_STATUSES)
def test_death_with_a_backlog_loses_nothing(play, each_door, how):
    steps = ("meet ready", "launch alpha 50 100", "sync", "meet ended", f"die {how}")
    run = play.start(*READY, *steps, echo="off")
    with meeting(run, "ready") as pid:
        recorder = recorder_of(run)
        suspend(run, recorder)
    with meeting(run, "ended"):
        assert not run.log_so_far().lines
    eventually(lambda: has_ended(pid), "the application died")
    os.kill(recorder, signal.SIGCONT)
    finish(run, DEATH_STATUSES[how])
    assert_logged(run.log, said("alpha#1", 50, 100))
    assert run.log.note("close")["how"] == "died"
    eventually(lambda: has_ended(recorder) and not shared_segments(pid), "all was cleaned up")


def test_death_with_an_echo_that_nobody_takes(play):
    run = play.start(*READY, "stdout blocked", "launch hang 2 64 400", "meet launched")
    with meeting(run, "launched") as pid:
        run.wait_for(lambda: (log := run.log_so_far()) and log.lines, "lines came")
        os.kill(pid, signal.SIGKILL)
    log = finish(run, -signal.SIGKILL).log
    assert_tags(log)
    assert [(n["id"], n["why"], n["prints"]) for n in log.notes("inflight")] == [
        ("hang#1", "died", "1")
    ]


def test_a_killed_process_group_leaves_the_recorder_to_finish(play, each_door):
    run = play.start(*READY, "launch alpha", "sync", "meet ended")
    with meeting(run, "ended"):
        recorder = recorder_of(run)
        os.killpg(run.process.pid, signal.SIGKILL)
    eventually(lambda: has_ended(recorder), "the recorder ended")
    assert_logged(run.log, said("alpha#1"))


def test_with_everything_killed_the_log_reads_and_is_called_unfinished(play):
    run = play.start(*READY, "launch alpha", "meet launched")
    with meeting(run, "launched") as pid:
        wait_for_lines(run, 8)
        for victim in (recorder_of(run), pid):
            os.kill(victim, signal.SIGKILL)
    log = finish(run, -signal.SIGKILL).log_so_far()
    assert (log.texts, log.notes("close")) == (said("alpha#1"), [])
    assert verb("check", run.log_folder).returncode == 1
    assert "UNFINISHED" in run.stderr
    eventually(lambda: not shared_segments(pid), "the shared memory was freed")


@pytest.mark.parametrize("role", ["flush", "subreaper"], ids=["plain", "subreaper"])
def test_wait_sees_no_child_of_ours(play, each_door, role):
    run = play.start(role, *READY, "launch alpha", "sync", "children", "meet ended")
    with meeting(run, "ended") as pid:
        recorder = recorder_of(run)
        children = Path(f"/proc/{pid}/task/{pid}/children")
        helpers = [int(child) for child in children.read_text().split()]
    assert told(finish(run), "children") == ["none"]
    assert_captured(run, said("alpha#1"))
    eventually(lambda: all(map(has_ended, [recorder, *helpers])), "our processes ended")
    eventually(lambda: not shared_segments(pid), "the shared memory was freed")


def test_a_forked_child_writes_nothing(play, each_door):
    run = play(
        *READY, "launch alpha", "sync", "fork flush", "fork sync", "launch alpha", errors=[3]
    )
    assert_captured(run, said_by({"alpha": 2}))


def test_forks_while_other_threads_are_inside_hooks(play):
    run = play(*READY, "threads 4 repeat 10 launch alpha;sync;fork die _exit", echo="off")
    assert len(racing_tickets(run.log, "alpha")) == 40


def test_a_forked_child_that_lives_on_does_not_hold_the_log_open(play):
    run = play.start(*READY, "launch alpha", "sync", "fork meet child", door="preload")
    with meeting(run, "child"):
        recorder = recorder_of(run)
        run.process.kill()
        eventually(lambda: has_ended(recorder), "the recorder ended")
    assert_logged(run.log, said("alpha#1"))


def test_workers_forked_before_cuda_get_a_log_each(play, each_door):
    worker = "fork repeat 1 context;load;launch alpha"
    run = play(worker, worker, *READY, "launch alpha")
    assert len(run.logs) == 3
    for log in run.logs:
        assert_logged(log, said("alpha#1"))


def test_a_program_that_execs_another_gives_two_logs(play, each_door):
    run = play(*READY, "launch alpha", "sync", f"exec {PLAYER} repeat 1 context;load;launch beta")
    assert sorted(log.texts for log in run.logs) == [said("alpha#1"), said("beta#1")]
    assert sorted(log.note("close")["how"] for log in run.logs) == ["died", "exit"]


@pytest.mark.parametrize(
    "variables",
    [
        "RANK=$rank WORLD_SIZE=2 TORCHELASTIC_RUN_ID=$job MASTER_ADDR=node MASTER_PORT=1",
        "OMPI_COMM_WORLD_RANK=$rank OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=$job",
        "SLURM_PROCID=$rank SLURM_JOB_ID=$job SLURM_STEP_ID=0",
    ],
    ids=["torchrun", "mpirun", "slurm"],
)
def test_each_job_of_a_launcher_is_one_run_of_its_ranks(play, each_door, variables):
    # These processes are one family, so only the launcher's variables can part them into two runs.
    loop = f'for job in 5 6; do for rank in 0 1; do JOB=$job {variables} "$@" & done; done; wait'
    steps = (*READY, "launch alpha", "sync")
    run = play(*steps, before=("sh", "-c", loop, "sh"), name="%q{JOB}.%p")
    runs = {}
    for log in run.logs:
        head, job = log.note("cuscribe"), log.path.name.partition(".")[0]
        runs.setdefault(head["run"], set()).add(f"job {job} rank {head['rank']}")
    expected = [[f"job {job} rank {rank}" for rank in (0, 1)] for job in (5, 6)]
    assert sorted(map(sorted, runs.values())) == expected


def test_our_threads_block_every_signal_and_we_handle_none(play):
    def masks(run, field):
        with meeting(run, "ready") as pid:
            rows = {
                (task / "comm").read_text().strip(): (task / "status").read_text()
                for task in Path(f"/proc/{pid}/task").iterdir()
            }
        return {name: int(row.split(field)[1].split()[0], 16) for name, row in rows.items()}

    steps = (*READY, "launch alpha", "sync", "meet ready")
    for field in ("SigCgt:", "SigIgn:", "SigBlk:"):
        ours = masks(play.start(*steps, door="preload"), field)
        stock = masks(play.start(*steps, door="stock"), field)
        assert {name: ours.pop(name) for name in stock} == stock
    assert ours
    for mask in ours.values():
        unblocked = {number for number in signal.valid_signals() if not mask >> number - 1 & 1}
        assert unblocked == {signal.SIGKILL, signal.SIGSTOP}


def test_the_application_may_close_every_descriptor_and_reuse_its_number(play, each_door):
    run = play(*READY, "launch alpha", "take_descriptors own", "launch beta", "sync")
    assert_captured(run, said("alpha#1") + said("beta#1"))
    assert (run.folder / "own").read_bytes() == b""


def test_neither_side_holds_a_descriptor_of_the_others(play):
    def targets(pid):
        return {fd.readlink().name for fd in Path(f"/proc/{pid}/fd").iterdir()}

    run = play.start("take_descriptors own", *READY, "launch alpha", "sync", "meet ready")
    with meeting(run, "ready") as pid:
        assert targets(pid) == {"null", "stdout", "stderr", "own"}
        assert not targets(recorder_of(run)) & {"stdout", "own"}
    finish(run)


@pytest.mark.parametrize("seed", range(5))
def test_a_kill_at_a_random_moment_leaves_a_truthful_log(play, seed):
    run = play.start(*READY, "meet ready", "repeat 100000 launch alpha 2 40 3;sync", echo="off")
    with meeting(run, "ready") as pid:
        pass
    wait_for_lines(run, 1)
    time.sleep(random.Random(seed).uniform(0, 0.05))
    os.kill(pid, signal.SIGKILL)
    log = finish(run, -signal.SIGKILL).log
    assert_tags(log)
    whole_launches, rest = divmod(len(log.lines), 2 * 40 * 3)
    assert set(said_by({"alpha": whole_launches}, block=40, lines=3)) <= set(log.texts)
    verdict = verb("check", run.log_folder)
    if rest or log.notes("lost"):
        assert verdict.returncode == 1
    if rest:
        assert f"alpha#{whole_launches + 1} could still print" in verdict.stdout


@pytest.mark.parametrize("microseconds", range(1000, 9000, 1000))
def test_exit_from_a_signal_handler_does_not_hang(play, microseconds):
    # The leak check at exit would deadlock if the signal came inside ASan's own allocator.
    env = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
    steps = ("launch alpha", "launch quiet", "sync", f"exit_on_alarm {microseconds}", "storm")
    run = play.start(*READY, *steps, env=env).wait(0)
    assert run.log.texts == said("alpha#1") and run.log.notes("close")


def test_syncs_behind_a_flood_in_another_stream_do_not_pile_up(play):
    flood = ("format %400u\n", "stream", "launch custom 1 32 2000", "stream")
    waits = "repeat 40 launch alpha 1 1;sync stream"
    log = play(*READY, *flood, waits, "sync", echo="off", ring_size="64K").log
    rows = log.text.splitlines()
    last_end = next(at for at, row in enumerate(rows) if re.match("# end .* id=alpha#40 ", row))
    last_line = next(at for at, row in enumerate(rows) if row[0] != "#" and " alpha#40 " in row)
    calls_in_a_lap = (64 << 10) // 288 * 32
    assert last_end - last_line < 3 * calls_in_a_lap


def test_the_drivers_release_is_taken_from_the_name_of_its_file(play, tmp_path):
    assert "release" not in play(*HELLO).log.notes("driver")[0]
    shutil.copy(BUILD / "standin/libcuda.so.1", tmp_path / "libcuda.so.580.1.02")
    (tmp_path / "libcuda.so.1").symlink_to("libcuda.so.580.1.02")
    run = play(*HELLO, env={"LD_LIBRARY_PATH": tmp_path})
    assert run.log.notes("driver")[0]["release"] == "580.1.02"
