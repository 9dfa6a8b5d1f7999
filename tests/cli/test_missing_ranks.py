"""A job with ranks missing is never complete."""

import os
from pathlib import Path

import pytest

from cli.test_report import sections
from cli.writer import objects, out, run
from support.runs import TOOL


@pytest.fixture
def job(writer):
    """job(RANK..., ranks=N) writes those ranks' logs, and returns their paths."""

    def write(*numbers, **head):
        return [writer(f"rank{rank}", rank=rank, **head).line("x").close() for rank in numbers]

    return write


def gaps(*arguments):
    rows = objects("check", *arguments, status=None)
    return {row["run"]: row["missing"] for row in rows if row["status"] == "ranks-missing"}


def test_every_verdict_names_them(job):
    folder = job(1, 3, 4, ranks=8)[0].parent
    rows = out("check", folder, status=1).splitlines()
    assert "run r1: ranks missing, no log of ranks 0,2,5-7 of 8" in rows
    assert rows[-1] == "incomplete: 5 ranks missing; 3 of 3 logs complete"
    *logs, last = objects("check", folder, status=1)
    assert [log["status"] for log in logs] == ["complete"] * 3
    assert (last["ranks"], last["missing"]) == (8, [[0, 0], [2, 2], [5, 7]])
    assert last.keys() > logs[0].keys() and last["lines"] == 0
    warning = "cuscribe: run r1: no log of ranks 0,2,5-7 of 8; see `cuscribe check`\n"
    assert run("show", folder).stderr == warning
    assert run("check", "--stock", folder, status=1).stderr == warning
    assert sections(folder)["about"]["missing_ranks"] == 5


def test_a_whole_job_gets_no_remark(job):
    folder = job(0, 1, 1, 2, ranks=3)[0].parent
    assert out("check", folder).endswith("\n4 of 4 logs complete\n")
    assert run("show", folder).stderr == ""


def test_one_named_log_is_judged_alone_but_its_folder_is_not(job):
    (path,) = job(1, ranks=3)
    assert out("check", path).endswith("the job has 3 ranks; name its folder to check the others\n")
    assert run("show", path).stderr == ""
    assert gaps(path.parent) == {"r1": [[0, 0], [2, 2]]}


def test_logs_named_by_a_glob_or_concatenated_are_a_job(job):
    paths = job(0, 1, ranks=3)
    assert gaps(*paths) == {"r1": [[2, 2]]}
    assert "rank 2 of 3" in out("check", "-", input=b"".join(map(Path.read_bytes, paths)), status=1)


@pytest.mark.parametrize(
    ("wanted", "missing"),
    [("1,3", None), ("1-3", [[2, 2]]), ("6-,0-1,5", [[0, 0], [5, 5], [6, 7]]), ("3,90", None)],
)
def test_rank_says_which_are_expected(job, wanted, missing):
    assert gaps("--rank", wanted, job(1, 3, ranks=8)[0].parent).get("r1") == missing


def test_another_run_fills_no_gap(job):
    job(0, ranks=2, run="a")
    assert gaps(job(1, ranks=2, run="b")[0].parent) == {"a": [[1, 1]], "b": [[0, 0]]}


def test_of_an_outer_launcher_only_a_lone_task_is_a_rank_of_the_job(job):
    job(0, ranks=1)
    job(1, ranks=2)
    assert gaps(job(2, 3, ranks=4)[0].parent) == {"r1": [[1, 1]]}


def test_logs_with_no_rank_are_mentioned(job, writer):
    writer().close()
    assert "also has 1 log with no rank" in out("check", job(1, ranks=2)[0].parent, status=1)


def test_a_huge_count_and_a_long_list(job):
    folder = job(*range(10**9, 10**9 + 80, 10), ranks=2**31 - 1)[0].parent
    assert ",... of 2147483647\n" in out("check", folder, status=1)
    assert sum(last - first + 1 for first, last in gaps(folder)["r1"]) == 2**31 - 1 - 8


def run_rank(folder, rank, ranks, *command, status=0):
    variables = {"RANK": str(rank), "WORLD_SIZE": str(ranks), "CUSCRIBE_RUN_ID": "job"}
    return run("run", "--dir", folder, "--name=%e%r", *command, env=variables, status=status)


def test_a_rank_that_never_used_cuda_leaves_a_log_unless_it_failed(tmp_path):
    folder = tmp_path / "logs"
    run_rank(folder, 0, 2, "/bin/true")
    run_rank(folder, 1, 2, "false", status=1)
    log, missing = objects("check", folder, status=1)
    assert (log["path"], log["status"]) == (f"{folder}/true0.log.gz", "complete")
    assert log["why_empty"] == "no process of this rank created a CUDA context in our sight"
    assert missing["missing"] == [[0, 1]]  # No rank was seen to use CUDA.
    run_rank(folder, 1, 2, "true")
    assert "no GPU use seen of ranks 0-1 of 2" in out("check", folder, status=1)


def test_an_idle_rank_beside_a_recorded_one_is_not_missing(job):
    job(0, ranks=2)
    folder = job(1, ranks=2, engine="none")[0].parent
    assert out("check", folder).endswith("\n2 of 2 logs complete; no GPU use seen in 1 rank\n")


def test_a_rank_that_an_inner_run_records_elsewhere_is_not_idle(tmp_path):
    result = run_rank(tmp_path / "logs", 1, 2, TOOL, "run", "--dir", tmp_path / "inner", "true")
    assert os.listdir(tmp_path) == ["inner"]
    assert result.stderr.endswith("no GPU output seen, other than by an inner `cuscribe run`\n")


def test_a_job_of_one_rank_that_never_used_cuda_leaves_nothing(tmp_path):
    run_rank(tmp_path / "logs", 0, 1, "true")
    assert os.listdir(tmp_path) == []


def test_the_jobs_under_one_cuscribe_run_are_the_newest_run(writer):
    def log(name, run, outer, rank):
        start = 1.0 if run == "old" else 2.0
        return (
            writer(name, start=start, run=run, outer_run=outer, rank=rank, ranks=2)
            .line(name)
            .close()
        )

    folder = log("old0", "old", "a", 0).parent
    log("old1", "old", "b", 1)
    log("first0", "first", "suite", 0)
    log("second0", "second", "suite", 0)
    log("second1", "second", "suite", 1)
    shown = {
        run: sorted(out("show", "--text", f"--run={run}", folder).split())
        for run in ("newest", "previous", "second")
    }
    assert shown == {
        "newest": ["first0", "second0", "second1"],
        "previous": ["old0", "old1"],
        "second": ["second0", "second1"],
    }
    assert gaps("--run=newest", folder) == {"first": [[1, 1]]}


def test_a_job_in_which_no_rank_was_seen_to_use_cuda_is_not_complete(job):
    assert gaps(job(0, 1, ranks=2, engine="none")[0].parent) == {"r1": [[0, 1]]}


def test_cuda_in_an_inner_job_counts_as_use_by_the_outer(job, writer):
    writer("inner", run="inner", outer_run="r1", rank=0, ranks=1).line("x").close()
    folder = job(1, ranks=2, engine="none")[0].parent
    assert "run r1: ranks missing, no log of rank 0 of 2\n" in out("check", folder, status=1)


def test_diff_pairs_ranks_though_one_has_an_extra_process(writer):
    folder = None
    for run_id, ranks in (("a", (0, 1)), ("b", (0, 0, 1))):
        for at, rank in enumerate(ranks):
            folder = (
                writer(f"{run_id}{at}", run=run_id, rank=rank).line(f"of {rank}").close().parent
            )
    told = out("diff", folder, status=1)
    assert "first difference: rank0" in told and "of 1" not in told
