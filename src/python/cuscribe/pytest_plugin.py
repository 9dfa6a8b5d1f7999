"""pytest --cuscribe: the `gpu_lines` fixture, and each failing test's GPU lines in its report."""

from __future__ import annotations

import argparse
import os
import uuid
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pytest

from cuscribe import _report
from cuscribe._capture import Excerpt, Lines, Window
from cuscribe._errors import Error, GpuError
from cuscribe._library import LogEnd, start
from cuscribe._log import Line, read

OFF = "gpu_lines needs pytest's option --cuscribe"
REPORT_TIMEOUT = 10  # Seconds.


class GpuLines(Sequence[Line]):
    """The lines of the test's launches so far. Each use waits for those launches."""

    def __init__(self, window: Window) -> None:
        self._window = window

    def now(self) -> Lines:
        lines = self._window.read(Lines())
        if self._window.trouble:
            raise self._window.trouble
        return lines

    def __len__(self) -> int:
        return len(self.now())

    def __iter__(self) -> Iterator[Line]:
        return iter(self.now())

    def __reversed__(self) -> Iterator[Line]:
        return reversed(self.now())

    def __getitem__(self, index: Any) -> Any:
        return self.now()[index]

    __hash__ = None  # type: ignore[assignment]

    def __eq__(self, other: object) -> bool:
        return self.now() == other

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Lines, name):
            raise AttributeError(name)
        return getattr(self.now(), name)

    def __repr__(self) -> str:
        return "<gpu_lines>"


class Faults:
    """This process's GPU faults, and the tests behind them.

    A fault surfaces at any time after its launch, so the test that is then running proves nothing.
    The marks on the suspects do.
    """

    def __init__(self) -> None:
        self.tests: dict[int, str] = {}  # By mark.
        self.searched = LogEnd("", 0, 0)
        self.errors: list[str] = []
        self.culprit: dict[str, Any] = {}  # Of the first error.
        self.is_shown = False

    def search(self, end: LogEnd) -> None:
        if end.members > self.searched.members:
            self.errors += Excerpt(self.searched, end.path, set()).counts["errors"]
            self.searched = end
        if self.errors and not self.culprit:
            self.culprit = read(end.path).last()[0]["culprit"] or {}

    def makers(self) -> list[str | None]:
        """The tests that made the suspects, oldest first; with None if others can have."""
        marks = sorted(suspect["mark"] or 0 for suspect in self.culprit.get("suspects", ()))
        is_whole = marks and (self.culprit["exhaustive"] or self.culprit["certain"])
        tests = dict.fromkeys(map(self.tests.get, marks))
        return [*filter(None, tests), *([None] if None in tests or not is_whole else [])]

    def sections(self, test: str) -> dict[str, str]:
        makers = self.makers()
        names = [name or "work that no test is known to have launched" for name in makers]
        cause = "one of:" if len(names) > 1 else "a launch by:" if makers[0] else ""
        rows = [f"the GPU failed with {self.errors[0]}, in {cause}".rstrip()]
        rows += [f"  {name}" for name in names]
        if later := self.errors[1:]:
            rows.append(f"it failed again with {', '.join(dict.fromkeys(later))}, by work unknown")
        rows.append(f"see `cuscribe last {self.searched.path}`")
        if self.is_shown and test not in makers:
            return {"Earlier GPU fault": "\n".join(rows)}
        self.is_shown = True
        return {"GPU culprit": "\n".join([*rows, "", _report.describe_culprit(self.searched.path)])}


class Watcher:
    """The hooks that are registered only under --cuscribe."""

    def __init__(self) -> None:
        self.window: Window | None = None
        self.obstacle = ""
        self.faults = Faults()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            self.window = Window(is_onlooker=True)
        except Error as error:
            self.window, self.obstacle = None, str(error)
        yield
        if self.window:
            self.window.close()
            self.note_marks(self.window, item.nodeid)

    def note_marks(self, window: Window, test: str) -> None:
        self.faults.tests.update(dict.fromkeys(set(window.claim.marks), test))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed:
            try:
                sections = self.sections(item.nodeid)
            except Error as error:
                sections = {"cuscribe": str(error)}
            report.sections += [(title, text) for title, text in sections.items() if text]

    def sections(self, test: str) -> dict[str, str]:
        if not self.window:
            raise Error(self.obstacle)
        # The test may have failed by a time limit, with its kernel still running.
        lines = self.window.read_within(REPORT_TIMEOUT)
        sections = {"Captured GPU lines": _report.describe_lines(self.window, lines)}
        self.note_marks(self.window, test)
        self.faults.search(self.window.end)
        if self.faults.errors:
            sections.update(self.faults.sections(test))
        if not (self.faults.errors and isinstance(self.window.trouble, GpuError)):
            sections["cuscribe"] = str(self.window.trouble or "")
        return sections


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cuscribe").addoption(
        "--cuscribe",
        action="store_true",
        help="Record what CUDA kernels print, for gpu_lines and the reports of failing tests.",
    )


def begin(options: argparse.Namespace) -> None:
    if not getattr(options, "cuscribe", False):
        return
    os.environ.setdefault("CUSCRIBE_RUN_ID", uuid.uuid4().hex)  # xdist's workers inherit it.
    os.environ.setdefault("CUSCRIBE_ECHO", "off")
    os.environ.setdefault("CUSCRIBE_QUIET", "on")
    try:
        start()
    except Error as error:
        raise pytest.UsageError(f"--cuscribe: {error}") from error


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py often imports torch, which loads the driver."""
    begin(early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    begin(config.option)
    if config.option.cuscribe:
        config.pluginmanager.register(Watcher(), "cuscribe-watcher")


@pytest.fixture
def gpu_lines(pytestconfig: pytest.Config) -> GpuLines:
    """What this test's kernels have printed so far."""
    watcher = pytestconfig.pluginmanager.get_plugin("cuscribe-watcher")
    if not isinstance(watcher, Watcher):
        pytest.skip(OFF)
    if not watcher.window:
        raise Error(watcher.obstacle)
    return GpuLines(watcher.window)
