"""Ranks and run ids under the real launchers, on the stand-in driver."""

import shlex
from pathlib import Path

import pytest

from cli.writer import objects, out, run
from launchers.cluster import installed
from support.runs import BUILD, SHIM, TOOL

RUN = [TOOL, "run", "--echo=off"]
PRELOAD = ["env", f"LD_PRELOAD={SHIM}", "CUSCRIBE_ECHO=off"]
WORKERS = Path(__file__).with_name("workers.py")
DEMO = [BUILD / "standin/demo", 1]  # Prints four lines.
ON_ONE_NODE = ["open_mpi", "mpich", "intel_mpi", "torchrun"]
ON_TWO_NODES = ["slurm", "slurm_with_pmi", "mpich_on_two_nodes", "intel_mpi_on_two_nodes"]
LAUNCHERS = ON_ONE_NODE + ON_TWO_NODES


def assert_whole_job(ranks):
    """The newest run has every line of each rank, once."""
    assert sorted(line["rank"] for line in objects("show")) == sorted([*range(ranks)] * 4)
    assert out("check").endswith(f"\n{ranks} of {ranks} logs complete\n")


def assert_two_jobs_are_two_runs(cluster, *command):
    for count in (1, 2):
        cluster.call(*command)
        assert [each["logs"] for each in objects("runs")] == [3] * count
        assert_whole_job(3)


@pytest.mark.parametrize("door", [RUN, PRELOAD], ids=["run", "bare"])
@pytest.mark.parametrize("name", LAUNCHERS)
def test_cuscribe_in_each_rank(cluster, name, door):
    assert_two_jobs_are_two_runs(cluster, *getattr(cluster, name)(3), *door, *DEMO)


@pytest.mark.parametrize("name", ON_ONE_NODE)
def test_cuscribe_around_the_launcher(cluster, name):
    assert_two_jobs_are_two_runs(cluster, *RUN, *getattr(cluster, name)(3), *DEMO)


@pytest.mark.parametrize("name", LAUNCHERS)
def test_an_inherited_rank_does_not_count(cluster, name):
    pod = ["env", "RANK=0", "WORLD_SIZE=8", "LOCAL_RANK=0", "NODE_RANK=0"]
    cluster.call(*pod, *getattr(cluster, name)(3), *RUN, *DEMO)
    assert_whole_job(3)


@pytest.mark.parametrize("name", ["mpich", "intel_mpi"])
def test_a_rank_whose_parent_has_ended_stays_in_its_run(cluster, name):
    # The pipe keeps the rank alive until the orphan has ended.
    orphan = """sh -c '(while [ -e /proc/$$ ]; do sleep 0.05; done; "$@") &' sh "$@" | cat"""
    cluster.call(*getattr(cluster, name)(3), "sh", "-c", orphan, "sh", *RUN, *DEMO)
    assert [each["logs"] for each in objects("runs")] == [3]
    assert_whole_job(3)


def script(*commands):
    """A shell that runs the commands. It also keeps an outer mpirun from reading their options."""
    return ["sh", "-ec", "; ".join(shlex.join(map(str, command)) for command in commands)]


def launcher_inside(cluster, name, ranks):
    # Without --overlap, a step waits for the CPUs of the step that started it.
    return [*getattr(cluster, name)(ranks), *["--overlap"] * name.startswith("slurm")]


def allocation(cluster, *names):
    """Two nodes for the steps of nested sruns, which cannot outgrow their job."""
    if not all(name.startswith("slurm") for name in names):
        return []
    cluster.start_slurm()
    return ["salloc", "--nodes=2", "--ntasks=8"]


# Nothing tells apart the jobs of Intel MPI on several nodes inside Intel MPI; see docs/clusters.md.
PAIRS = [
    (outer, inner)
    for outer in ["slurm", "slurm_with_pmi", *ON_ONE_NODE]
    for inner in LAUNCHERS
    if (outer, inner) != ("intel_mpi", "intel_mpi_on_two_nodes")
]


@pytest.mark.parametrize(("outer", "inner"), PAIRS)
def test_the_innermost_launcher_decides(cluster, outer, inner):
    job = [*launcher_inside(cluster, inner, 3), *RUN, *DEMO]
    task = [*allocation(cluster, outer, inner), *getattr(cluster, outer)(1)]
    cluster.call(*task, *script(job, job))
    assert [each["logs"] for each in objects("runs")] == [3, 3]
    assert_whole_job(3)


@pytest.mark.parametrize(("outer", "inner"), PAIRS)
def test_a_job_in_each_rank_of_another_fills_no_gap_of_its_sibling(cluster, outer, inner):
    job = [*launcher_inside(cluster, inner, 3), *RUN, *DEMO]
    tasks = [*allocation(cluster, outer, inner), *getattr(cluster, outer)(2)]
    if outer.startswith("slurm") and inner == "open_mpi":
        tasks += ["--nodes=1", "--nodelist=near"]  # mpirun knows its node by the host's name.
    cluster.call(*tasks, *script(job))
    assert [each["logs"] for each in objects("runs")] == [3, 3]
    logs = objects("check", "cuscribe-logs")
    assert sorted(log["rank"] for log in logs) == [0, 0, 1, 1, 2, 2]
    if inner in ON_ONE_NODE:
        assert out("check").endswith("\n6 of 6 logs complete\n")
    Path(next(log["path"] for log in logs if log["rank"] == 1)).unlink()
    assert "no log of rank 1 of 3\n" in out("check", "cuscribe-logs", status=1)


def test_intel_mpi_on_two_nodes_inside_itself_without_the_inherited_id(cluster):
    job = ["env", "-u", "I_MPI_HYDRA_UUID", *cluster.intel_mpi_on_two_nodes(3), *RUN, *DEMO]
    cluster.call(*cluster.intel_mpi(1), *script(job, job))
    assert [each["logs"] for each in objects("runs")] == [3, 3]


@pytest.mark.parametrize("place", ["around", "between"])
def test_cuscribe_outside_the_inner_launcher_has_all_jobs_in_the_newest_run(cluster, place):
    outer, job = cluster.open_mpi(2), [*cluster.mpich(3), *DEMO]
    if place == "around":
        cluster.call(*RUN, *script(*[[*outer, *script(job)]] * 2))
    else:
        cluster.call(*outer, *script([*RUN, *script(job, job)]))
    assert [each["logs"] for each in objects("runs")] == [3] * 4
    assert out("check").endswith("\n12 of 12 logs complete\n")


def test_torchrun_on_two_nodes_is_one_run_for_each_step(cluster):
    torchrun = f"{cluster.torchrun(2)[0]} --nnodes=2 --node-rank=$SLURM_PROCID --nproc-per-node=2"
    node = ["sh", "-c", f'{torchrun} --master-addr=127.0.0.1 --no-python "$@"', "sh", *RUN, *DEMO]
    step = [*cluster.slurm(2), *node]
    cluster.call("salloc", "--nodes=2", "--ntasks=2", *script(step, step))
    assert [each["logs"] for each in objects("runs")] == [4, 4]
    assert_whole_job(4)


@pytest.mark.parametrize(("outside", "inside"), [(RUN, []), ([], RUN)], ids=["outside", "inside"])
def test_no_log_of_an_earlier_attempt_stands_in_after_a_restart(cluster, outside, inside):
    """The first attempt fails once both ranks have printed. In the second, only rank 0 prints."""
    rank = """case $TORCHELASTIC_RESTART_COUNT$RANK in
        0?) "$@"; touch done$RANK; until [ -e done0 -a -e done1 ]; do sleep 0.1; done; exit 1;;
        10) "$@";;
    esac"""
    torchrun, *options = cluster.torchrun(2)
    cluster.call(
        *outside, torchrun, "--max-restarts=1", *options, "sh", "-c", rank, "sh", *inside, *DEMO
    )
    assert out("check", status=1).endswith("incomplete: 1 rank missing; 3 of 3 logs complete\n")


def test_each_step_of_a_batch_job_is_a_run(cluster):
    step = shlex.join(map(str, [*cluster.slurm(3), *RUN, *DEMO]))
    alone = shlex.join(map(str, [*RUN, *DEMO]))
    cluster.call("sbatch", "--wait", "--nodes=2", "--ntasks=3", f"--wrap={alone}; {step}; {step}")
    assert [each["logs"] for each in objects("runs")] == [3, 3, 1]
    assert objects("check", "cuscribe-logs")[0]["rank"] is None
    assert_whole_job(3)


def test_mpich_that_reaches_its_nodes_through_srun(cluster):
    cluster.start_slurm()
    mpiexec = [cluster.mpich(3)[0], "-launcher", "slurm", "-localhost", "127.0.0.1", "-n", 3]
    cluster.call("salloc", "--nodes=2", "--ntasks=3", *mpiexec, *RUN, *DEMO)
    assert_whole_job(3)


def test_children_with_a_local_rank_under_one_task(cluster):
    loop = 'for rank in 0 1 2; do LOCAL_RANK=$rank NODE_RANK=0 WORLD_SIZE=3 "$@"; done'
    cluster.call(*cluster.slurm(1), *RUN, "sh", "-c", loop, "sh", *DEMO)
    assert_whole_job(3)


@pytest.mark.parametrize(
    "way", ["lightning ddp", "lightning ddp_spawn", "spawn RANK", "spawn LOCAL_RANK"]
)
def test_workers_of_pytorch_under_one_task(cluster, way):
    python = installed("torch", "bin/python")
    # In a job with any other name, Lightning leaves it to Slurm to start the workers.
    task = [*cluster.slurm(1), "--job-name=interactive"]
    cluster.call(*task, *RUN, python, WORKERS, *way.split())
    own_ranks = {int(path.stem): int(path.read_text()) for path in Path().glob("*.rank")}
    assert sorted(own_ranks.values()) == [0, 1, 2]
    assert {log["pid"]: log["rank"] for log in objects("check")} == own_ranks


def spawn(cluster, launcher, tasks, way):
    """Runs mp.spawn in each task, and returns the logs of the newest run, which is complete."""
    python = installed("torch", "bin/python")
    start = getattr(cluster, launcher)(tasks) if launcher else []
    cluster.call(*start, *RUN, python, WORKERS, "spawn", way, "after-cuda")
    logs = objects("check")
    assert len(logs) == 4 * tasks
    return logs


@pytest.mark.parametrize(
    ("launcher", "tasks", "ranks"),
    [(None, 1, [None] * 4), ("slurm", 1, [0] * 4), ("open_mpi", 2, [0] * 4 + [1] * 4)],
)
def test_workers_that_set_nothing_have_the_rank_of_their_task(cluster, launcher, tasks, ranks):
    assert [log["rank"] for log in spawn(cluster, launcher, tasks, "nothing")] == ranks


@pytest.mark.parametrize(
    ("launcher", "tasks", "way", "missing"),
    [
        (None, 1, "RANK", "0 of 3"),
        ("slurm", 1, "RANK", "0 of 3"),
        ("open_mpi", 2, "RANK", "0 of 3"),
        ("open_mpi", 2, "global-RANK", "0 of 6"),
    ],
)
def test_no_other_process_stands_in_for_a_worker(cluster, launcher, tasks, way, missing):
    logs = {log["pid"]: log for log in spawn(cluster, launcher, tasks, way)}
    own_ranks = {int(path.stem): int(path.read_text()) for path in Path().glob("*.rank")}
    assert {pid: logs[pid]["rank"] for pid in own_ranks} == own_ranks
    Path(logs[min(own_ranks, key=own_ranks.get)]["path"]).unlink()
    assert f"no log of rank {missing}\n" in out("check", status=1)


@pytest.mark.parametrize("name", LAUNCHERS)
def test_a_rank_whose_log_is_gone(cluster, name):
    cluster.call(*getattr(cluster, name)(3), *RUN, "--name=%r", *DEMO)
    Path("cuscribe-logs/2.log.gz").unlink()
    assert ": ranks missing, no log of rank 2 of 3\n" in out("check", status=1)
    assert "no log of rank 2 of 3" in run("show").stderr


@pytest.mark.parametrize("name", LAUNCHERS)
def test_ranks_that_never_use_the_gpu(cluster, name):
    only_the_first = ["sh", "-c", 'if mkdir taken; then "$@"; fi', "sh"]
    cluster.call(*getattr(cluster, name)(3), *RUN, *only_the_first, *DEMO)
    logs = objects("check")
    assert [log["rank"] for log in logs] == [0, 1, 2]
    assert sorted(log["lines"] for log in logs) == [0, 0, 4]
