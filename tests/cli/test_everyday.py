"""Parts of a log, lists of runs, and slips on the command line."""

import subprocess

import pytest

from cli.writer import objects, out, run, texts


@pytest.mark.parametrize("order", [[], ["--sort"], ["--fold"], ["-t", 1]])
def test_head_tail_and_count(sample, order):
    whole = texts(sample, *order)
    assert texts(sample, *order, "--tail", 3) == whole[-3:]
    assert texts(sample, *order, "--tail", 999) == whole
    assert texts(sample, *order, "--max-count", 2) == whole[:2]
    assert out("show", sample, *order, "--count") == f"{len(whole)}\n"


def test_stopping_early_is_not_an_unfinished_log(sample):
    assert run("show", "-m", 1, sample).stderr == ""


def test_follow_with_a_tail_or_a_limit(writer, sample):
    assert texts("-f", "--tail", 1, sample) == texts(sample)[-1:]
    assert texts("-f", "-m", 1, writer().line("one").flush().path) == ["one"]


def test_context_is_the_same_threads(writer):
    log = writer()
    for step in range(9):
        for thread in range(3):
            bad = (thread, step) in [(0, 8), (1, 0), (1, 3), (1, 7)]
            log.line(f"{thread}.{step}{'!' * bad}", thread=thread)
    path = log.close()
    expected = [
        "0.7",
        "0.8!",
        "--",
        "1.0!",
        "1.1",
        "1.2",
        "1.3!",
        "1.4",
        "--",
        "1.6",
        "1.7!",
        "1.8",
    ]
    assert texts(path, "-g", "!", "-C", 1) == expected
    assert texts(path, "-g", "!", "-C", 1, "-m", 2) == expected[:5]
    assert "needs --grep" in run("show", "-C", 1, path, status=2).stderr


def test_last_launch(sample):
    assert texts(sample, "-l", "last") == texts(sample, "-l", "scale#2")
    assert texts(sample, "-l", "ns::*#last") == texts(sample, "-l", "ns::reduce#1")
    assert texts(sample, "-l", "last", "-k", "none") == []


@pytest.mark.parametrize(
    ("repeated", "last"),
    [
        ("-k scale -k ns::*", "-k ns::*"),
        ("-l 1 -l 2", "-l 2"),
        ("-l last -l 1", "-l 1"),
        ("-l 1 -l last", "-l last"),
        ("-l scale#2 -l 1", "-l 1"),
        ("-k scale -l ns::*#1", "-l ns::*#1"),
        ("-k scale -l ns::*#1 -l 2", "-l scale#2"),
        ("-b 0,1 -b 1", "-b 1"),
        ("-g scale --grep reduce", "-g reduce"),
    ],
)
def test_the_last_value_of_a_flag_wins(sample, repeated, last):
    assert texts(sample, *repeated.split()) == texts(sample, *last.split()) != []


def test_a_harmless_repeat_is_taken(sample):
    assert texts(sample, "-l", 2, "-l", 2, "-s", "-s") == texts(sample, "-l", 2, "-s")


def test_runs(writer, tmp_path):
    for start, name, ranks in [(1, "old", 2), (3, "live", 1), (2, "dead", 1)]:
        for rank in range(ranks):
            log = writer(folder="cuscribe-logs", start=start, run=name, rank=rank, command="a b")
            log.line("x").flush()
            {"old": log.close, "dead": log.die, "live": log.flush}[name]()
    listed = objects("runs", cwd=tmp_path)
    assert [(row["run"], row["state"], row["logs"], row["lines"]) for row in listed] == [
        ("live", "running", 1, None),
        ("dead", "unfinished", 1, None),
        ("old", "ended", 2, 2),
    ]
    last = out("runs", cwd=tmp_path).splitlines()[-1]
    assert last.split()[:3] == ["old", "2026-01-02T03:04:01", "ended"]


@pytest.mark.parametrize("program", ["python", "sh"])
def test_a_program_in_place_of_a_verb(program):
    assert f"'cuscribe run {program} ...'" in run(program, "x.py", status=2).stderr


def test_lines_that_grep_coloured(sample):
    for pattern in ("scale#2", r"b(1,.*2\.0\|1\.0\.3"):
        command = ["zgrep", "-n", "--color=always", pattern, sample]
        coloured = subprocess.run(command, capture_output=True, check=True).stdout
        assert b"\33[" in coloured
        command.remove("--color=always")
        bare = subprocess.run(command, capture_output=True, check=True).stdout
        assert texts("-", input=coloured) == texts("-", input=bare) != []


def test_stock_check_admits_that_it_sees_no_types(sample):
    assert "argument types cannot be seen" in out("check", "--stock", sample, status=None)
