"""The driver's FIFO: its size, and the path that output takes when the ring cannot be used."""

import signal

import pytest

from e2e.playing import READY, told, warnings
from gpu.expect import assert_captured, said
from support.runs import verb

MIB = 1 << 20
TWO_LAUNCHES = ("launch alpha", "sync", "print host", "launch beta", "sync")


def limits(run):
    return [int(size) for size in told(run, "limit")]


@pytest.mark.parametrize("how", ["v1", "v2", "v3", "v4", "primary"])
def test_a_new_context_gets_a_larger_fifo(play, how):
    run = play(f"context {how}", "limit", "load", "launch alpha", "sync")
    assert limits(run) == [64 * MIB]
    assert run.log.note("context")["fifo"] == str(64 * MIB)
    assert_captured(run, said("alpha#1"))


def test_the_floor_follows_the_options(play):
    assert limits(play("context", "limit", engine="fifo")) == [512 * MIB]
    assert limits(play("context", "limit", fifo_size="100M")) == [100 * MIB]


def test_the_application_can_raise_the_size_but_not_lower_it(play):
    run = play("context", "limit 4096", f"limit {128 * MIB}", "load file", "launch alpha 9 99")
    assert limits(run) == [64 * MIB, 128 * MIB]
    assert_captured(run, said("alpha#1", 9, 99))


def test_our_own_kernels_do_not_lock_the_size(play):
    run = play("context", "load data silent", "launch quiet", "load", f"limit {128 * MIB}")
    assert limits(run) == [128 * MIB]


def test_a_reset_context_gets_it_again(play):
    assert limits(play("context", "end reset", "context", "limit")) == [64 * MIB]


def assert_through_fifo(run):
    assert run.stdout.splitlines() == [*said("alpha#1"), "host", *said("beta#1")]
    assert run.log.texts == said("alpha#1") + said("beta#1")
    for line in run.log.lines:
        assert (line.id, line.block, line.thread) == (line.text.split()[0], "?", "?")
    assert run.log.total("fifo_lines") == 16
    assert "cannot be verified" in run.stderr
    assert verb("check", run.log_folder).returncode == 1


def test_the_fifo_engine_leaves_device_code_untouched(play, each_door):
    run = play(*READY, "is_grafted", *TWO_LAUNCHES, engine="fifo")
    assert told(run, "grafted") == ["no"]
    assert_through_fifo(run)


def test_the_fifo_engine_names_each_launch_and_holds_more_than_stock(play):
    run = play(*READY, "launch alpha 400 100", "launch beta", "launch alpha", engine="fifo")
    assert run.log.texts == said("alpha#1", 400, 100) + said("beta#1") + said("alpha#2")
    assert all(line.id == line.text.split()[0] for line in run.log.lines)


def test_a_module_that_we_never_saw_load(play):
    assert_through_fifo(play("context", "load unseen", *TWO_LAUNCHES))


@pytest.mark.parametrize("load", ["load", "load library wrapper", "load file", "load data ptx"])
@pytest.mark.parametrize("quirk", ["no-pinning", "no-linker", "no-grafts"])
def test_a_failure_of_ours_falls_back_and_says_why(play, quirk, load):
    run = play("context", load, *TWO_LAUNCHES, quirks=quirk)
    assert_through_fifo(run)
    assert run.log.notes("fifo-module")[0]["why"]


def test_a_kernel_is_named_only_where_that_is_certain(play):
    log = play("context", "load unseen", "launch alpha", "launch beta", "sync").log
    assert log.texts == said("alpha#1") + said("beta#1")
    assert {line.id for line in log.lines} == {"?#?"}


def test_ring_and_fifo_side_by_side(play):
    run = play(*READY, "launch alpha", "load unseen", "launch beta", "sync")
    assert sorted(run.stdout.splitlines()) == said("alpha#1") + said("beta#1")
    assert sorted((line.id, line.block == "?") for line in run.log.lines) == (
        [("alpha#1", False)] * 8 + [("beta#1", True)] * 8
    )


def test_an_exit_without_a_sync_flushes_the_fifo(play):
    run = play("context", "load unseen", "launch alpha")
    assert run.log.texts == run.stdout.splitlines() == said("alpha#1")


@pytest.mark.parametrize("quirk", ["no-pinning", "no-linker", "no-grafts"])
def test_a_failure_after_a_library_was_loaded_without_a_context_is_never_silent(play, quirk):
    run = play("init", "load library", "context", *TWO_LAUNCHES, quirks=quirk)
    assert len(run.log.lines) + run.log.total("lost_calls") == 16
    assert verb("check", run.log_folder).returncode == 1


@pytest.mark.parametrize("load", ["load", "load library"])
def test_no_pinned_memory_gets_one_warning(play, load):
    (warning,) = warnings(play("context", load, load, *TWO_LAUNCHES, quirks="no-pinning"))
    assert "pin" in warning


@pytest.mark.parametrize("order", [1, -1], ids=["context-first", "library-first"])
def test_an_untried_architecture_whose_driver_refuses_the_graft_late(play, order):
    steps = ("init", *("context", "load library wrapper")[::order], *TWO_LAUNCHES)
    run = play(*steps, quirks="no-grafts,lazy-libraries", env={"STANDIN_DEVICES": 120})
    assert_through_fifo(run)
    assert "refused" in run.log.note("fifo-module")["why"]


def test_a_death_with_an_unseen_module_in_flight_is_not_called_complete(play):
    run = play("context", "load unseen", "launch alpha", "die abort", status=-signal.SIGABRT)
    assert run.log.note("inflight")["prints"] == "1"
    assert verb("check", run.log_folder).returncode == 1
