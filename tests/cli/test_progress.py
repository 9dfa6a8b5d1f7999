"""The progress line. A verb is kept waiting on its standard input until the line has appeared."""

import contextlib
import os
import pty
import select
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.writer import out
from support.runs import HASTY_TOOL

ERASE = "\r\x1b[K"


def read_terminal(terminal):
    seen = b""
    with contextlib.suppress(OSError):  # EIO is how a terminal ends.
        while more := os.read(terminal, 1 << 16):
            seen += more
    return seen


def on_terminal(arguments, log, stdout=None):
    """Returns all that the terminal got, and what a pipe for stdout got."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [HASTY_TOOL, *arguments, "-"],
        stdin=subprocess.PIPE,
        stdout=stdout or theirs,
        stderr=theirs,
        env={
            **os.environ,
            "CUSCRIBE_TEST_HASTE": "100",
            "TERM": "xterm",
            "NO_COLOR": "1",
            "LC_ALL": "C",
        },
    )
    os.close(theirs)
    assert select.select([ours], [], [], 60)[0], "no progress was shown"
    # A terminal that nobody reads fills up, and would block the verb.
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_terminal, ours)
        try:
            piped = process.communicate(log.read_bytes(), timeout=60)[0]
        finally:
            process.kill()
    seen = reading.result()
    os.close(ours)
    assert process.returncode == 0
    return seen.decode().replace("\r\n", "\n"), piped


def left_on_screen(seen):
    return "\n".join(row.rpartition(ERASE)[2] for row in seen.split("\n"))


@pytest.mark.parametrize("verb", ["stats", "map", "last", "check"])
def test_progress_appears_and_leaves_no_trace(sample, verb):
    seen, _ = on_terminal([verb], sample)
    assert seen.startswith(ERASE + "cuscribe: reading (")
    assert left_on_screen(seen) == out(verb, "-", input=sample.read_bytes(), env=os.environ)


def test_a_pipe_and_a_file_get_only_the_output(sample, tmp_path):
    seen, piped = on_terminal(["show"], sample, stdout=subprocess.PIPE)
    assert (left_on_screen(seen), piped.decode()) == ("", out("show", sample))
    seen, _ = on_terminal(["export", "-o", tmp_path / "lines.csv"], sample)
    assert left_on_screen(seen) == ""
    assert (tmp_path / "lines.csv").read_text() == out("export", "--format=csv", sample)


def test_a_message_takes_the_place_of_the_progress_line(sample, tmp_path):
    seen, _ = on_terminal(["report", "-o", tmp_path / "page.html"], sample)
    assert left_on_screen(seen) == f"cuscribe: wrote {tmp_path}/page.html\n"
