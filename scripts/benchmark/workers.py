"""Starts the workloads' processes, on stock CUDA or under a build of cuscribe."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmark.rows import STOCK
from support.processes import recorders

STOCK_FIFO = str(512 << 20)
TIME_LIMIT = 120


class BenchError(Exception):
    pass


class Timing(NamedTuple):
    start: float
    end: float
    measured: float  # The GPU's time, or the part that a workload times by itself.


class Worker:
    """A workload's process, which launches on request. Its stdout is /dev/null."""

    def __init__(self, command: Sequence[str], arguments: Sequence[str], logs: Path) -> None:
        self.logs = logs
        reading, writing = os.pipe()
        self.replies = os.fdopen(reading)
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            [*command, str(writing), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[writing],
            bufsize=0,
            start_new_session=True,
        )
        os.close(writing)

    def run(self, name: str, count: int = 1) -> Timing:
        self.request(name, count)
        return self.reply(name)

    def request(self, name: str, count: int = 1) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{name} {count}\n".encode())

    def reply(self, name: str) -> Timing:
        ready, _, _ = select.select([self.replies], [], [], TIME_LIMIT)
        reply = self.replies.readline() if ready else ""
        if not reply:
            raise BenchError(f"{name} {'failed' if ready else 'ran past its time limit'}")
        return Timing(*map(float, reply.split()))

    def seconds_each(self, name: str, count: int) -> float:
        timing = self.run(name, count)
        return (timing.end - timing.start) / count

    def log(self) -> Path:
        for path in self.logs.glob("*.log.gz"):
            return path
        raise BenchError("cuscribe wrote no log")

    def pids(self) -> list[int]:
        """The workload, and under cuscribe the launcher and the recorder too."""
        if not self.logs.exists():
            return [self.process.pid]
        return [self.process.pid, int(self.log().name.split(".")[-3]), *recorders(self.logs)]

    def pin(self, cores: Sequence[int]) -> None:
        """The workload's threads only. Cores differ by more than the costs that are measured."""
        workload = self.pids()[1] if self.logs.exists() else self.process.pid
        for thread in Path(f"/proc/{workload}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)

    def close_input(self) -> None:
        """The workload then begins to exit."""
        assert self.process.stdin
        self.process.stdin.close()

    def finish(self) -> None:
        self.close_input()
        if self.process.wait(TIME_LIMIT):
            raise BenchError("a workload failed or lost lines, so its figures do not count")


@contextmanager
def worker(
    tool: Path | None, command: Sequence[str], *arguments: str, flags: Sequence[str] = ()
) -> Iterator[Worker]:
    """Runs under `tool run` with `flags`, or on stock CUDA if there is no tool."""
    with tempfile.TemporaryDirectory(prefix="cuscribe-bench-") as folder:
        logs = Path(folder).resolve() / "logs"
        if tool:
            launcher = [str(tool), "run", f"--dir={logs}", "--quiet", "--error-exitcode=1"]
            command = [*launcher, *flags, "--", *command]
        started = Worker(command, arguments, logs)
        try:
            yield started
            started.finish()
        finally:
            started.replies.close()
            if started.process.poll() is None:
                os.killpg(started.process.pid, signal.SIGKILL)


@contextmanager
def side_by_side(
    tools: Mapping[str, Path],
    command: Sequence[str],
    first: str,
    large_fifo: bool = True,
    flags: Sequence[str] = (),
) -> Iterator[dict[str, Worker]]:
    """Stock and each tool, once they have run the workload `first`."""
    with ExitStack() as stack:
        fifo = [STOCK_FIFO] if large_fifo else []
        sides = {STOCK: stack.enter_context(worker(None, command, *fifo))}
        for side, tool in tools.items():
            sides[side] = stack.enter_context(worker(tool, command, flags=flags))
        for each in sides.values():
            each.run(first)
        yield sides
