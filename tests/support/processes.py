"""Finds and measures processes."""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from pathlib import Path


def recorders(folder: Path) -> list[int]:
    """The recorder processes that have a log open in `folder`."""
    found = []
    for process in Path("/proc").iterdir():
        with contextlib.suppress(OSError):  # Not a process, or one that has just ended.
            if b"\0--recorder\0" in (process / "cmdline").read_bytes() and any(
                file.readlink().parent == folder for file in (process / "fd").iterdir()
            ):
                found.append(int(process.name))
    return found


def kibibytes(pid: int, file: str, field: str) -> int:
    """A figure from a file such as `status`, or 0 once the process has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for row in Path(f"/proc/{pid}/{file}").read_text().splitlines():
            if row.startswith(f"{field}:"):
                return int(row.split()[1])
    return 0


def cpu_seconds(pid: int) -> float:
    """The CPU time of all a process's threads, which /proc gives only in whole ticks."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)
