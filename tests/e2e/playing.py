"""Runs the player (see player/player.h) on the stand-in driver."""

import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from support.processes import recorders
from support.runs import BUILD, HASTY_TOOL, SANITIZER_REPORT

PLAYER = BUILD / "e2e/player"
READY = ("context", "load")
HELLO = (*READY, "launch alpha", "sync")
TWO_DEVICES = {"STANDIN_DEVICES": "90,90"}
STOCK_FIFO_LINES = 33792


class Player:
    """play(STEP..., OPTION=VALUE...) runs to the end; .start() does not wait.

    `via` is how the program reaches the driver. `errors` are the codes that its calls must return.
    `haste` divides the long time limits, and takes the test build.
    """

    def __init__(self, runner, haste=None):
        self.runner = runner
        self.haste = haste

    def start(self, *steps, via="cudart12", quirks="", env=None, before=(), **settings):
        program = f"{PLAYER}-linked" if via == "linked" else PLAYER
        usual = {"LD_LIBRARY_PATH": BUILD / "standin", "STANDIN_QUIRKS": quirks}
        env = {**usual, **(env or {})}
        if haste := settings.pop("haste", self.haste):
            env["CUSCRIBE_TEST_HASTE"] = haste
            settings.setdefault("tool", HASTY_TOOL)
        # Creating the default ring would take most of a short test's time.
        settings = {"ring_size": "1M", **settings}
        settings = {name: value for name, value in settings.items() if value is not None}
        return self.runner.start(*before, program, via, *steps, env=env, **settings)

    def __call__(self, *steps, status=0, errors=(), **settings):
        return finish(self.start(*steps, **settings), status, errors)


def finish(run, status=0, errors=()):
    run.wait(status)
    assert not SANITIZER_REPORT.search(run.stderr), run.stderr
    codes = [int(code) for code in re.findall(r"^error (\d+) in", run.stderr, re.MULTILINE)]
    assert codes == list(errors)
    assert not told(run, "errno")
    return run


def told(run, name):
    """What the player reported on stderr as `NAME: VALUE`."""
    return re.findall(rf"^{name}: (.*)\n", run.stderr, re.MULTILINE)


def warnings(run):
    """Our messages, but for the closing line."""
    return [row for row in told(run, "cuscribe") if not re.search(r"\. (Next:|No log)", row)]


def eventually(condition, what):
    """Like Run.wait_for, for what may come after the command's end."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"30 s passed before {what}"
        time.sleep(0.005)


@contextmanager
def meeting(run, name):
    """Holds the player at its step `meet NAME`, and gives its pid."""
    yield int(run.wait_for(lambda: told(run, name), f"the step `meet {name}`")[0])
    (run.folder / name).touch()


def recorder_of(run):
    return run.wait_for(lambda: recorders(run.log_folder), "a recorder started")[0]


def driver_path(pid, variable):
    """The file that the driver would make, by one of its variables for core dumps."""
    rows = Path(f"/proc/{pid}/environ").read_text().split("\0")
    (template,) = (row.partition("=")[2] for row in rows if row.startswith(f"{variable}="))
    return Path(template.replace("%h", os.uname().nodename).replace("%p", str(pid)))


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def suspend(run, pid):
    os.kill(pid, signal.SIGSTOP)
    run.wait_for(lambda: state_of(pid) == "T", "the process stopped")


def wait_for_lines(run, count):
    def enough():
        log = run.log_so_far()
        return log if log and len(log.lines) >= count else None

    return run.wait_for(enough, f"{count} lines were in the file")


def assert_sum(log, calls):
    """Calls made = delivered + filtered + reported lost."""
    assert log.total("calls") + log.total("filtered") + log.total("lost_calls") == calls
    assert sum(int(note.get("calls", 0)) for note in log.notes("lost")) == log.total("lost_calls")


def has_false_tag(line):
    """For lines that start with their true tag. To say `?` is not false."""
    given = (*line.id.rsplit("#", 1), line.block, line.thread)
    true = re.match(r"(\S+)#(\d+) b\((\S+)\) t\((\S+)\)", line.text)
    return not true or any(part not in ("?", fact) for part, fact in zip(given, true.groups()))


def reasons(log):
    return {note["why"] for note in log.notes("lost")}


def shared_segments(pid):
    """The System V segments that this process created and that still exist."""
    rows = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return [row for row in rows if int(row.split()[4]) == pid]
