"""Two ranks give two logs of one run, with cuscribe outside the launcher or inside it."""

import socket
import sys

import pytest

from gpu.expect import assert_logged, said
from gpu.programs import PRINTING, needs_command, needs_module
from support.logs import assert_same
from support.runs import TOOL, verb

APPLICATION = (PRINTING, "many", 2, 4, 1)
PER_RANK = (TOOL, "run", "--dir=logs", "--name=rank%r", "--")


def torchrun():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ("--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}")
    module = (sys.executable, "-m", "torch.distributed.run")
    return (*module, *address, "--nproc-per-node=2", "--no-python")


def mpirun():
    return (
        "env",
        "OMPI_ALLOW_RUN_AS_ROOT=1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
        "mpirun",
        "-n",
        2,
    )


def assert_one_run_of_two_ranks(logs):
    headers = [log.note("cuscribe") for log in logs]
    assert sorted(header["rank"] for header in headers) == ["0", "1"]
    assert headers[0]["run"] == headers[1]["run"]
    for log in logs:
        assert_logged(log, said("talk#1"))
    assert verb("show", logs[0].path.parent).stdout.count("| talk#1") == 16


@pytest.mark.parametrize("place", ["outside", "inside"])
@pytest.mark.parametrize(
    "launcher",
    [
        pytest.param(torchrun, marks=needs_module("torch")),
        pytest.param(mpirun, marks=needs_command("mpirun")),
    ],
)
def test_launcher(capture, launcher, place):
    # mpirun gives each rank a terminal, on which the echo would be tagged.
    env = {"CUSCRIBE_ECHO": "plain"}
    if place == "outside":
        run = capture(*launcher(), *APPLICATION, env=env)
    else:
        run = capture(*launcher(), *PER_RANK, *APPLICATION, door="stock", env=env)
    assert_one_run_of_two_ranks(run.logs)
    assert_same(run.stdout.splitlines(), said("talk#1") * 2, "lines on stdout")


def test_variables_of_a_slurm_step(capture):
    step = "export SLURM_JOB_ID=41 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2"
    ranks = f'{step}; SLURM_PROCID=0 "$@" && SLURM_PROCID=1 "$@"'
    run = capture("sh", "-c", ranks, "sh", *PER_RANK, *APPLICATION, door="stock")
    assert [path.name for path in run.log_paths] == ["rank0.log.gz", "rank1.log.gz"]
    assert_one_run_of_two_ranks(run.logs)
