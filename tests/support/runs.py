"""Runs a command under cuscribe, with a time limit and a folder of its own."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from support.logs import Log
from support.processes import recorders

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("CUSCRIBE_BUILD", "build")
TOOL = BUILD / "cuscribe"
SHIM = BUILD / "libcuscribe.so"
# Only this build, and the library beside it, divide their time limits by CUSCRIBE_TEST_HASTE.
HASTY_TOOL = BUILD / "hasty/cuscribe"
SANITIZER_REPORT = re.compile("Sanitizer|runtime error")

Command = Sequence[object]
T = TypeVar("T")

# How a test program can be told to die, and the status that each way gives.
DEATH_STATUSES = {
    "kill": -signal.SIGKILL,
    "segv": -signal.SIGSEGV,
    "abort": -signal.SIGABRT,
    "_exit": 0,
    "exec": 0,
}


def verb(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs a reading verb, as in verb("check", run.log_folder)."""
    command = [str(part) for part in (TOOL, *arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def scene(run: Run) -> Any:
    """What `last --json` says of the run so far."""
    report = verb("last", "--json", run.log_folder).stdout
    return json.loads(report) if report else {"culprit": None}


def flag(name: str, value: object) -> str:
    return "--" + name.replace("_", "-") + ("" if value is True else f"={value}")


def telling_lines(stderr: str) -> list[str]:
    """The last lines, or the first of a sanitizer's report, whose last are only a legend."""
    lines = stderr.splitlines()
    start = next((at for at, line in enumerate(lines) if SANITIZER_REPORT.search(line)), None)
    return lines[-12:] if start is None else lines[start : start + 24]


class Run:
    """A started command.

    `door` is "run", "preload", or "stock" for no cuscribe at all. `options` are capture options
    by their flags' names, as in ring_size="1M" or sync=True.
    """

    def __init__(
        self,
        folder: Path,
        command: Command,
        *,
        door: str = "run",
        limit: float = 60,
        env: Mapping[str, object] | None = None,
        tool: Path = TOOL,
        **options: object,
    ) -> None:
        self.folder = folder
        self.log_folder = folder / "logs"
        self.door = door
        self.limit = limit
        self.deadline = time.monotonic() + limit
        environment = {k: v for k, v in os.environ.items() if not k.startswith("CUSCRIBE_")}
        environment |= {name: str(value) for name, value in (env or {}).items()}
        options = {"dir": self.log_folder, **options}
        if door == "run":
            command = [tool, "run", *(flag(*option) for option in options.items()), "--", *command]
        elif door == "preload":
            shim = tool.with_name(SHIM.name)
            environment["LD_PRELOAD"] = f"{environment.get('LD_PRELOAD', '')} {shim}".strip()
            for name, value in options.items():
                environment[f"CUSCRIBE_{name.upper()}"] = "1" if value is True else str(value)
        self.command = [str(part) for part in command]
        # Files, since a pipe would stay open for as long as a recorder outlives its application.
        with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as err:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )

    @property
    def stdout(self) -> str:
        return (self.folder / "stdout").read_bytes().decode(errors="surrogateescape")

    @property
    def stderr(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")

    @property
    def log_paths(self) -> list[Path]:
        return sorted(self.log_folder.glob("*.log.gz"))

    @cached_property
    def logs(self) -> list[Log]:
        return [Log(path) for path in self.log_paths]

    @property
    def log(self) -> Log:
        """The finished run's only log."""
        assert len(self.logs) == 1, f"{len(self.logs)} logs, not 1"
        return self.logs[0]

    def log_so_far(self) -> Log | None:
        return next((Log(path, unfinished=True) for path in self.log_paths), None)

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        """Polls while the command runs, and returns the condition's first true value."""
        while True:
            running = self.process.poll() is None
            if value := condition():
                return value
            assert running, f"ended with status {self.process.returncode} before {what}"
            assert time.monotonic() < self.deadline, f"{self.limit} s passed before {what}"
            time.sleep(0.005)

    def wait(self, status: int | None = 0) -> Run:
        """Waits for the end and checks the status: -N for signal N, None for any."""
        try:
            actual = self.process.wait(max(self.deadline - time.monotonic(), 1))
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {self.limit} s") from None
        # `run` waits for its recorders. Under bare preload they can outlive the application.
        while self.door == "preload" and recorders(self.log_folder):
            assert time.monotonic() < self.deadline + 5, "the recorder did not end"
            time.sleep(0.02)
        assert status is None or actual == status, f"status {actual}, not {status}"
        return self

    def stop(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            for pid in recorders(self.log_folder):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def describe(self) -> str:
        """What to read first when a test fails."""
        rows = [f"$ ({self.door}) {' '.join(self.command)} -> {self.process.poll()}"]
        rows += telling_lines(self.stderr)
        for path in self.log_paths[:2]:
            if path.stat().st_size < 32 << 20:
                notes = Log(path, unfinished=True).note_rows
                rows += notes[1:7] + notes[7:][-6:]
        return "\n".join(row[:240] for row in rows)


class Runner:
    """Starts the runs of one test, and leaves none of them behind."""

    def __init__(self, folder: Path, **defaults: Any) -> None:
        self.folder = folder.resolve()
        self.defaults = defaults
        self.runs: list[Run] = []

    def start(self, *command: object, **settings: Any) -> Run:
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=self.folder))
        run = Run(folder, command, **(self.defaults | settings))
        self.runs.append(run)
        return run

    def __call__(self, *command: object, status: int | None = 0, **settings: Any) -> Run:
        return self.start(*command, **settings).wait(status)

    def stop(self) -> None:
        for run in self.runs:
            run.stop()
