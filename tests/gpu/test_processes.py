"""Forks, descriptors and the tools that share a process with cuscribe."""

import re

import pytest

from gpu.expect import assert_captured, assert_logged, said, said_by
from gpu.programs import PRINTING, PROGRAMS, launches, needs_command
from support.logs import assert_same
from support.runs import TOOL


@pytest.mark.usefixtures("each_door")
def test_forked_child_writes_nothing_and_wait_sees_no_other(capture):
    assert_captured(capture(PRINTING, "fork-after"), said_by({"talk": 2}))


@pytest.mark.parametrize("scenario", ["fork-before", "exec"])
def test_each_cuda_process_has_its_own_log(capture, scenario):
    run = capture(PRINTING, scenario)
    assert len(run.logs) == 2
    for log in run.logs:
        assert_logged(log, said("talk#1"))
    assert len({log.note("cuscribe")["run"] for log in run.logs}) == 1
    assert_same(run.stdout.splitlines(), said("talk#1") * 2, "lines on stdout")


def test_echo_follows_dup2(capture):
    run = capture(PRINTING, "redirect")
    assert_logged(run.log, said_by({"talk": 3}))
    assert sorted((run.folder / "redirected").read_text().splitlines()) == said("talk#2")
    assert sorted(run.stdout.splitlines()) == said("talk#1") + said("talk#3")


def test_closed_stdout_costs_the_log_nothing(capture):
    assert_logged(capture(PRINTING, "close-stdout").log, said_by({"talk": 2}))


def test_host_program_built_with_asan(capture):
    # CUDA maps memory into ASan's shadow gap, with or without cuscribe.
    run = capture(launches("asan"), "cooperative", env={"ASAN_OPTIONS": "protect_shadow_gap=0"})
    assert_captured(run, said_by({"ping": 3}))


def assert_worked_under_tool(run):
    expected = said_by({"ping": 3})
    assert_logged(run.log, expected)
    assert_same(re.findall(r"ping#.*", run.stdout), expected, "lines on stdout")


@pytest.mark.slow
@needs_command("compute-sanitizer")
def test_under_compute_sanitizer(capture):
    run = capture("compute-sanitizer", launches("lineinfo"), "cooperative")
    assert "ERROR SUMMARY: 0 errors" in run.stdout, run.stdout[:1500]
    assert_worked_under_tool(run)


@pytest.mark.exclusive
@needs_command("ncu")
@pytest.mark.parametrize("metrics", [("--metrics", "gpu__time_duration.sum"), ("--set", "basic")])
def test_under_ncu(capture, metrics):
    """One metric takes one pass. For a set, ncu runs each kernel several times."""
    run = capture("ncu", "--clock-control", "none", *metrics, launches(), "cooperative")
    assert run.stdout.count('Profiling "ping') == 3, run.stdout[-1500:]
    assert_worked_under_tool(run)


@pytest.mark.exclusive
@needs_command("ncu")
def test_a_launch_that_faults_under_ncu_is_listed(capture):
    ncu = ("ncu", "--clock-control", "none", "--metrics", "gpu__time_duration.sum")
    run = capture(*ncu, PROGRAMS / "fault_sites", "store", status=None)
    assert run.log.notes("inflight")[-1]["id"] == "store#1"


@pytest.mark.exclusive
@needs_command("ncu")
def test_with_ncu_outermost(capture):
    inner = (TOOL, "run", "--dir=logs", "--", launches(), "cooperative")
    assert_worked_under_tool(capture("ncu", "--clock-control", "none", *inner, door="stock"))


@pytest.mark.exclusive
@needs_command("cuda-gdb")
def test_under_cuda_gdb_with_a_stop_in_the_kernel(capture):
    steps = ("-ex", "break ping", "-ex", "run", "-ex", "delete", "-ex", "continue")
    run = capture("cuda-gdb", "-batch", *steps, "--args", launches("debug"), "cooperative")
    assert re.search(r"Breakpoint 1.*ping.*<<<", run.stdout), run.stdout[-1500:]
    assert_worked_under_tool(run)
