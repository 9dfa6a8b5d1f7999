"""The ranks of one run share an id that no other run has. tests/launchers has real launchers."""

import pytest

from cli.launcher.front import BUILD, CUSCRIBE, LIBRARY, call

DESCRIBE = BUILD / "launcher/describe"
RUN = [CUSCRIBE, "run", "--quiet"]
PRELOAD = ["env", "ASAN_OPTIONS=verify_asan_link_order=0", f"LD_PRELOAD={LIBRARY}"]

# As torchrun does on one node: the same variables every time.
AGENT = """for rank in 0 1; do
    TORCHELASTIC_RUN_ID=none MASTER_ADDR=localhost MASTER_PORT=29500 RANK=$rank WORLD_SIZE=2 \
    LOCAL_WORLD_SIZE=2 "$@"
done"""


def described(*command, **how):
    result = call(*command, **how)
    assert result.returncode == 0, result.stderr
    return sorted((int(rank), run) for rank, run in map(str.split, result.stdout.splitlines()))


@pytest.mark.parametrize(
    ("outside", "inside"), [(RUN, []), ([], RUN), (PRELOAD, [])], ids=["outside", "inside", "bare"]
)
def test_under_a_launcher(outside, inside):
    launcher = ["sh", "-c", AGENT, "agent"]
    runs = [described(*outside, *launcher, *inside, DESCRIBE) for _ in range(2)]
    for ranks in runs:
        assert ranks == [(0, ranks[0][1]), (1, ranks[0][1])]
    assert runs[0] != runs[1]


def test_each_restart_of_torchrun_on_one_node_has_its_own_id():
    agent = f"for count in 0 1 2; do export TORCHELASTIC_RESTART_COUNT=$count; {AGENT}; done"
    ranks = described("sh", "-c", agent, "agent", *RUN, DESCRIBE)
    ids = [{run for rank, run in ranks if rank == wanted} for wanted in (0, 1)]
    assert len(ids[0]) == 3 and ids[0] == ids[1]


def slurm(rank, run):
    return f"SLURM_JOB_ID=77 SLURM_STEP_ID={run} SLURM_STEP_NUM_TASKS=2 SLURM_PROCID={rank}"


def torchrun(rank, run):
    world = "WORLD_SIZE=2 LOCAL_WORLD_SIZE=1 MASTER_ADDR=head MASTER_PORT=29500"
    return f"TORCHELASTIC_RUN_ID=job{run} RANK={rank} {world}"


def torchrun_in_slurm(rank, run):
    return f"{slurm(1 - rank, run)} {torchrun(rank, 0)}"


def open_mpi_in_slurm(rank, run):
    """mpirun reaches other nodes through srun, so only the ranks there are in a step."""
    own = f"PMIX_NAMESPACE=prterun-head-{run}@1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK={rank}"
    return f"{own} {slurm(0, run) if rank else ''}"


def intel_mpi(rank, run):
    return f"I_MPI_HYDRA_UUID=b96f0000-{run} PMI_SIZE=2 PMI_RANK={rank}"


def named_by_the_user(rank, run):
    return f"CUSCRIBE_RUN_ID=secret{run} {slurm(rank, rank)}"


@pytest.mark.parametrize(
    "node", [slurm, torchrun, torchrun_in_slurm, open_mpi_in_slurm, intel_mpi, named_by_the_user]
)
def test_across_nodes_that_share_only_variables(node):
    def start(rank, run, wrapper):
        return described("env", *node(rank, run).split(), *wrapper, DESCRIBE)[0]

    _, run = start(0, 1, RUN)
    assert [start(0, 1, []), start(1, 1, RUN)] == [(0, run), (1, run)]
    assert start(0, 2, RUN)[1] != run
    assert len(bytes.fromhex(run)) == 8


@pytest.mark.parametrize(
    "shell",
    [
        "SLURM_JOB_ID=77 SLURM_PROCID=0",
        "SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_STEP_ID=4294967290",
        "SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_PTY_PORT=40000",
        "RANK=captain WORLD_SIZE=2",
    ],
    ids=["sbatch", "salloc", "srun --pty", "no launcher"],
)
def test_commands_in_one_allocation_are_separate_runs(shell):
    first, second = (described("env", *shell.split(), *RUN, DESCRIBE)[0] for _ in range(2))
    assert first[0] == second[0] == -1
    assert first[1] != second[1]


@pytest.mark.parametrize("wrapper", [RUN, PRELOAD], ids=["run", "bare"])
def test_a_program_and_its_children_are_one_run(wrapper):
    script = ["sh", "-c", '"$0"; sh -c "$0; :"; :', DESCRIBE]
    first, second = (described(*wrapper, *script) for _ in range(2))
    assert first[0] == first[1]
    assert first != second


def test_commands_of_a_preloaded_shell_with_job_control_are_separate_runs():
    first, second = described(*PRELOAD, "bash", "-c", 'set -m; "$0"; "$0"; :', DESCRIBE)
    assert first != second


TASK = "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"
TASK_5 = "SLURM_STEP_ID=0 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8"
HYDRA_2 = "PMI_RANK=2 PMI_SIZE=3"
POD = "RANK=0 WORLD_SIZE=8"


@pytest.mark.parametrize(
    ("outer", "inner", "rank"),
    [
        (POD, HYDRA_2, 2),
        (HYDRA_2, POD, 0),
        ("", f"{POD} {HYDRA_2}", 2),
        ("", f"{POD} {TASK_5}", 5),
        ("", f"RANK=3 WORLD_SIZE=4 {TASK}", 3),
        ("OMPI_COMM_WORLD_RANK=1", HYDRA_2, 2),
        (HYDRA_2, TASK_5, 5),
        (f"{POD} {TASK_5}", "TORCHELASTIC_RUN_ID=none", 0),
        (TASK, "LOCAL_RANK=2 NODE_RANK=0 WORLD_SIZE=3", 2),
        (TASK, "LOCAL_RANK=2", 2),
        (POD, "LOCAL_RANK=2 NODE_RANK=0", 2),
        ("", "LOCAL_RANK=2 NODE_RANK=1 WORLD_SIZE=8", -1),
        (TASK_5, "LOCAL_RANK=1 NODE_RANK=0", 5),
        ("RANK=5 WORLD_SIZE=8", "LOCAL_RANK=1", 5),
        ("LOCAL_RANK=2", TASK, 0),
    ],
)
def test_the_launcher_that_set_its_variables_last_gives_the_rank(outer, inner, rank):
    launcher = ["sh", "-c", f'{inner} "$@"; :', "launcher"]
    for wrapper in [], RUN:
        assert described("env", *outer.split(), *launcher, *wrapper, DESCRIBE)[0][0] == rank


def nested(*levels):
    """The rank and run id below a process for each of `levels` that sets its variables."""
    shells = [word for level in levels for word in ("sh", "-c", f'{level} "$@"; :', "launcher")]
    return described(*shells, *RUN, DESCRIBE)[0]


@pytest.mark.parametrize("inner", [slurm, torchrun, open_mpi_in_slurm, intel_mpi])
@pytest.mark.parametrize("outer", [slurm, torchrun, open_mpi_in_slurm, intel_mpi])
def test_the_innermost_launcher_gives_the_run_id(outer, inner):
    first, second, other = (nested(outer(0, 1), inner(*job)) for job in [(0, 2), (1, 2), (0, 3)])
    assert (first[0], second) == (0, (1, first[1]))
    assert other[1] != first[1]


@pytest.mark.parametrize(
    "outer",
    [
        [slurm(0, 1)],
        [slurm(0, 1), "RANK=0 WORLD_SIZE=2"],
        [slurm(0, 1), torchrun(0, 1)],
        ["RANK=0", slurm(1, 1)],
        ["RANK=0 WORLD_SIZE=1", slurm(1, 1)],
    ],
)
def test_workers_are_one_run_though_one_has_a_rank_that_it_inherited(outer):
    first, second = (nested(*outer, f"RANK={rank} WORLD_SIZE=3") for rank in (0, 1))
    assert (first[0], second) == (0, (1, first[1]))


def test_workers_are_a_run_for_each_port_but_a_copied_rank_is_not():
    def run_id(variables):
        return nested(slurm(0, 1), variables)[1]

    workers = [run_id(f"RANK=0 WORLD_SIZE=3 MASTER_PORT={port}") for port in (1, 2)]
    assert len({run_id(""), *workers}) == 3
    assert run_id("RANK=0 WORLD_SIZE=2 MASTER_PORT=1") == run_id("")
