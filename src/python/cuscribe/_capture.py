"""capture(): the lines of the launches that are made in a `with` block."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import tempfile
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, overload

from cuscribe import _library, _tool
from cuscribe._errors import Error, GpuError, LinesLostError, LogWarning
from cuscribe._log import Line, View
from cuscribe._marks import MarkOwner

FIFO_WARNING = (
    "lines came through the driver's FIFO, so they have no block or thread, and some may be missing"
)


class Excerpt:
    """A temporary copy, as text, of what the launches with certain marks wrote to the log."""

    def __init__(self, begin: _library.LogEnd, log: str, marks: set[int]) -> None:
        self.create_file(b"")
        where = _tool.flags({"member": begin.members, "offset": begin.size, "output": self.path})
        with tempfile.TemporaryFile() as listed:
            listed.write("".join(f"{mark}\n" for mark in marks).encode())
            listed.seek(0)
            answer = _tool.run(["--excerpt", *where, "--", log], stdin=listed)
        self.counts: dict[str, Any] = json.loads(answer)

    def create_file(self, text: bytes) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="cuscribe-", suffix=".log")
        weakref.finalize(self, remove_if_owner, self.path, os.getpid())
        with open(descriptor, "wb") as file:
            file.write(text)

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        """Pickles the text itself, since a pickle outlasts the temporary file."""
        with open(self.path, "rb") as file:
            return file.read(), self.counts

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        text, self.counts = state
        self.create_file(text)


def remove_if_owner(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child runs finalizers too; the parent needs the file.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


class Lines(View, Sequence[Line]):
    """A capture's lines, in order of arrival. They can be read after its `with` block."""

    _warns = False  # An excerpt has no closing note, so the tool would call it unfinished.

    def __init__(self) -> None:
        super().__init__()
        self._is_open = True
        self._excerpt: Excerpt | None = None

    def _inputs(self) -> list[str]:
        if self._is_open:
            raise Error("a capture's lines can be read only after its `with` block")
        return [self._excerpt.path] if self._excerpt else []

    @functools.cached_property
    def _lines(self) -> list[Line]:
        return list(super().__iter__())

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached lines: filter() copies the object, and needs other lines."""
        return {name: value for name, value in vars(self).items() if name != "_lines"}

    def __len__(self) -> int:
        if self._inputs() and self._excerpt and not self._stages:
            return int(self._excerpt.counts["lines"])
        return len(self._lines)

    def __iter__(self) -> Iterator[Line]:
        return iter(self._lines)

    @overload
    def __getitem__(self, index: int) -> Line: ...
    @overload
    def __getitem__(self, index: slice) -> list[Line]: ...
    def __getitem__(self, index: int | slice) -> Line | list[Line]:
        return self._lines[index]

    __hash__ = None  # type: ignore[assignment]

    def __eq__(self, other: object) -> bool:
        return self._lines == list(other) if isinstance(other, (Lines, list)) else NotImplemented

    def __repr__(self) -> str:
        return "<cuscribe.Lines, still open>" if self._is_open else self.summary() or "<no lines>"


class OpenCapture:
    """A capture that collects launches from its creation until close(). It can be read any time."""

    def __init__(self, *, all_threads: bool = False, is_passive: bool = False) -> None:
        self.begin, _ = _library.settle(awaits_gpu=False)
        self.owner = MarkOwner(all_threads, is_passive)
        self.end = self.begin  # `end` and `error` are as of the latest read().
        self.error: Error | None = None
        self.has_fifo_lines = False

    def close(self) -> None:
        self.owner.close()

    def read(self, lines: Lines, awaits_gpu: bool = True) -> Lines:
        lines._is_open = False
        end, has_failed = _library.settle(awaits_gpu)
        self.end = end
        counts: dict[str, Any] = {}
        if end.members > self.begin.members:
            lines._excerpt = Excerpt(self.begin, end.path, set(self.owner.marks))
            counts = lines._excerpt.counts
        self.error = error_in(counts, has_failed, end.path)
        self.has_fifo_lines = bool(counts.get("fifo_lines"))
        return lines

    def raise_error(self) -> None:
        """Raises what the latest read() found, and a GpuError with its verdict."""
        if isinstance(self.error, GpuError):
            with contextlib.suppress(Error):  # The failure matters more than its explanation.
                verdict = _tool.run(["last", "--brief", "--", self.end.path], warn=False)
                self.error = GpuError(f"{self.error}\n{verdict.decode(errors='replace').rstrip()}")
        if self.error:
            raise self.error

    def read_within(self, seconds: float) -> Lines:
        """Reads after at most `seconds`, for callers that must go on if a kernel never ends."""
        waiter = threading.Thread(target=await_gpu, daemon=True)
        waiter.start()
        waiter.join(seconds)
        is_late = waiter.is_alive()
        lines = self.read(Lines(), awaits_gpu=False)
        if is_late and not self.error:
            self.error = Error(f"kernels are still running; see `cuscribe last {self.end.path}`")
        return lines


def await_gpu() -> None:
    with contextlib.suppress(Error):  # The read() that follows raises the same error.
        _library.settle(awaits_gpu=True)


def error_in(counts: dict[str, Any], has_failed: bool, log: str) -> Error | None:
    if has_failed or counts.get("errors"):
        name = ", ".join(counts.get("errors", ())) or "an error"
        return GpuError(f"the GPU stopped with {name}; see `cuscribe last {log}`")
    if counts.get("lost"):
        return LinesLostError(f"{counts['lost']:,} lines were lost; see `cuscribe check {log}`")
    if counts.get("cut"):
        return LinesLostError(f"{counts['cut']:,} lines were cut; see `cuscribe check {log}`")
    if counts.get("damaged"):
        return LinesLostError(f"the log is damaged; see `cuscribe check {log}`")
    return None


def capture(*, all_threads: bool = False) -> contextlib.AbstractContextManager[Lines]:
    """Collects all that the launches made inside the block print, and waits for them at its end.

    It takes the launches of its own thread or task, of the tasks that the block starts, and of
    threads and tasks that are in no capture; with `all_threads`, every launch. Raises
    LinesLostError or GpuError if lines are missing.
    """
    return collect(Lines(), all_threads=all_threads)


@contextlib.contextmanager
def collect(lines: Lines, *, all_threads: bool) -> Iterator[Lines]:
    """A capture into `lines`, which may have filters."""
    opened = OpenCapture(all_threads=all_threads)
    try:
        yield lines
    except BaseException as error:
        opened.close()
        # The block's own exception is raised, whatever read() meets. After Ctrl-C there is no wait
        # for the GPU, since a kernel that hangs may be the reason for it.
        with contextlib.suppress(Error):
            opened.read(lines, awaits_gpu=isinstance(error, Exception))
        raise
    opened.close()
    opened.read(lines)
    opened.raise_error()
    if opened.has_fifo_lines:
        warnings.warn(FIFO_WARNING, LogWarning, stacklevel=3)
