"""After a run that left no log, the run before does not pass for the latest."""

import signal
import subprocess

import pytest

from cli.writer import objects, run
from e2e.playing import HELLO
from support.runs import TOOL

NO_LOG = "the latest run has left no log"


@pytest.fixture
def folder(play, tmp_path):
    """Holds one good run."""
    play(*HELLO, dir=tmp_path / "cuscribe-logs")
    return tmp_path / "cuscribe-logs"


@pytest.mark.parametrize(
    ("command", "status"),
    [(["true"], 0), (["./absent"], 127), (["sh", "-c", "kill -9 $PPID"], -signal.SIGKILL)],
)
def test_the_verbs_say_so(capture, folder, command, status):
    capture(*command, dir=folder, status=status)
    for words in ("check", "check --stock", "show", "last", "stats", "diff", "report -o -"):
        result = run(*words.split(), cwd=folder.parent, status=2)
        assert NO_LOG in result.stderr
        assert result.stdout == ""
    assert NO_LOG in run("runs", cwd=folder.parent).stderr


def test_the_earlier_run_can_still_be_read(capture, folder):
    capture("true", dir=folder)
    (log,) = folder.glob("*.log.gz")
    lines = run("show", log).stdout
    assert run("show", "--run=previous", folder).stdout == lines != ""
    assert run("check", log).stderr == ""
    whole = run("show", folder)
    assert whole.stdout == lines
    assert NO_LOG in whole.stderr
    assert NO_LOG in run("check", folder, status=1).stderr


@pytest.mark.parametrize("door", ["run", "preload"])
def test_a_later_log_ends_it(play, capture, folder, door):
    for _ in range(3):
        capture("true", dir=folder)
    assert len(list(folder.glob(".*"))) == 1
    play(*HELLO, dir=folder, door=door)
    assert run("diff", folder).stderr == ""
    assert NO_LOG not in run("check", folder, status=None).stderr
    assert len(list(folder.glob(".*"))) == (door == "preload")


def test_a_rank_that_uses_no_gpu_is_no_run_of_its_own(play, capture, folder):
    job = {"CUSCRIBE_RUN_ID": "job"}
    play(*HELLO, dir=folder, env=job)
    capture("true", dir=folder, env=job)
    assert run("check", "--run=newest", folder).stderr == ""


def test_following_waits_for_the_next_log(play, capture, folder):
    capture("true", dir=folder)
    command = ["timeout", "60", TOOL, "show", "-f", "--run=newest", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        assert NO_LOG.encode() in follower.stderr.readline()
        play("context", "load", "launch beta", "sync", dir=folder)
        shown = follower.stdout.read()
    assert b"beta#1" in shown and b"alpha" not in shown


@pytest.mark.parametrize("failing", ['CUSCRIBE_DIR=/dev/null/x "$@"', '(ulimit -f 0; "$@") 2>&-'])
def test_a_process_that_could_write_no_log_is_told_of_beside_those_that_could(play, failing):
    job = "export CUSCRIBE_RUN_ID=job WORLD_SIZE=2"
    script = f'{job}; export RANK=1; {failing}; RANK=0 "$@"'
    result = play(*HELLO, before=("sh", "-c", script, "-"), echo="off")
    written, unwritten = objects("check", "--run=newest", result.log_folder, status=1)
    assert (written["status"], unwritten["status"], unwritten["rank"]) == ("complete", "lost", 1)
    assert unwritten["lost_lines"] == written["lines"] > 0
    assert unwritten["why_empty"] is None


def test_an_empty_file_that_is_newer_than_a_log_fails_the_check(folder):
    (folder / "full.log.gz").touch()
    assert "1 could not be read" in run("check", "--run=newest", folder, status=2).stdout


def test_the_closing_line_does_not_pass_for_that_of_an_inner_run(play):
    result = play(*HELLO, before=("sh", "-c", f'"$@"; "$@"; {TOOL} run --quiet "$@"', "-"))
    assert "1 inner `cuscribe run` not counted, in 2 logs" in result.stderr
    assert "--run=newest" not in result.stderr
