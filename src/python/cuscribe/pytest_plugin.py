"""pytest --cuscribe: the `gpu_lines` fixture, and each failing test's GPU lines in its report."""

from __future__ import annotations

import argparse
import os
import uuid
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pytest

from cuscribe import _report
from cuscribe._capture import Excerpt, Lines, OpenCapture
from cuscribe._errors import Error, GpuError
from cuscribe._library import LogEnd, start
from cuscribe._log import Line, read

OFF = "gpu_lines needs pytest's option --cuscribe"
REPORT_TIMEOUT = 10  # Seconds.


class GpuLines(Sequence[Line]):
    """The lines of the test's launches so far. Each use waits for those launches."""

    def __init__(self, opened: OpenCapture) -> None:
        self._opened = opened

    def now(self) -> Lines:
        lines = self._opened.read(Lines())
        self._opened.raise_error()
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
    The suspects' marks tell which tests launched them.
    """

    def __init__(self) -> None:
        self.tests: dict[int, str] = {}  # The id of the test that each mark was given to.
        self.searched = LogEnd("", 0, 0)
        self.errors: list[str] = []
        self.culprit: dict[str, Any] = {}  # What `last --json` says of the first error.
        self.is_shown = False

    def search(self, end: LogEnd) -> None:
        if end.members > self.searched.members:
            self.errors += Excerpt(self.searched, end.path, set()).counts["errors"]
            self.searched = end
        if self.errors and not self.culprit:
            self.culprit = read(end.path).last()[0]["culprit"] or {}

    def launching_tests(self) -> list[str | None]:
        """The tests that launched the suspects, oldest first; then None if other code may have."""
        marks = sorted(suspect["mark"] or 0 for suspect in self.culprit.get("suspects", ()))
        is_whole = marks and (self.culprit["exhaustive"] or self.culprit["certain"])
        tests = dict.fromkeys(map(self.tests.get, marks))
        return [*filter(None, tests), *([None] if None in tests or not is_whole else [])]

    def sections(self, test: str) -> dict[str, str]:
        tests = self.launching_tests()
        names = [name or "work that no test is known to have launched" for name in tests]
        cause = "one of:" if len(names) > 1 else "a launch by:" if tests[0] else ""
        rows = [f"the GPU failed with {self.errors[0]}, in {cause}".rstrip()]
        rows += [f"  {name}" for name in names]
        if later := self.errors[1:]:
            rows.append(f"it failed again with {', '.join(dict.fromkeys(later))}, by work unknown")
        rows.append(f"see `cuscribe last {self.searched.path}`")
        if self.is_shown and test not in tests:
            return {"Earlier GPU fault": "\n".join(rows)}
        self.is_shown = True
        return {"GPU culprit": "\n".join([*rows, "", _report.describe_culprit(self.searched.path)])}


class ReportHooks:
    """The hooks that are registered only under --cuscribe."""

    def __init__(self) -> None:
        self.opened: OpenCapture | None = None
        self.open_error = ""
        self.faults = Faults()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            self.opened = OpenCapture(is_passive=True)
        except Error as error:
            self.opened, self.open_error = None, str(error)
        yield
        if self.opened:
            self.opened.close()
            self.record_marks(self.opened, item.nodeid)

    def record_marks(self, opened: OpenCapture, test: str) -> None:
        self.faults.tests.update(dict.fromkeys(set(opened.owner.marks), test))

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
        if not self.opened:
            raise Error(self.open_error)
        # The test may have failed by a time limit, with its kernel still running.
        lines = self.opened.read_within(REPORT_TIMEOUT)
        sections = {"Captured GPU lines": _report.describe_failure(self.opened, lines)}
        self.record_marks(self.opened, test)
        self.faults.search(self.opened.end)
        if self.faults.errors:
            sections.update(self.faults.sections(test))
        if not (self.faults.errors and isinstance(self.opened.error, GpuError)):
            sections["cuscribe"] = str(self.opened.error or "")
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
        config.pluginmanager.register(ReportHooks(), "cuscribe-hooks")


@pytest.fixture
def gpu_lines(pytestconfig: pytest.Config) -> GpuLines:
    """What this test's kernels have printed so far."""
    hooks = pytestconfig.pluginmanager.get_plugin("cuscribe-hooks")
    if not isinstance(hooks, ReportHooks):
        pytest.skip(OFF)
    if not hooks.opened:
        raise Error(hooks.open_error)
    return GpuLines(hooks.opened)
