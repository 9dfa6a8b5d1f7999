"""Lines, and the views of a log that give them."""

from __future__ import annotations

import contextlib
import copy
import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cuscribe import _tables, _tool
from cuscribe._errors import Error

if TYPE_CHECKING:
    import numpy
    import pandas
    import pyarrow

PATTERN_FILTERS = ("grep", "fixed", "ignore_case", "invert")
LINE_FILTERS = ("block", "thread", "since", "until", *PATTERN_FILTERS)
FILTERS = ("kernel", "launch", "rank", "run", *LINE_FILTERS)
SUMMARY_ROWS = 40

Self = TypeVar("Self", bound="View")


class Line(NamedTuple):
    """One printed line, without its newline. What is not known is None."""

    time: float | None
    kernel: str | None
    launch: int | None
    block: tuple[int, int, int] | None
    thread: tuple[int, int, int] | None
    site: str | None
    text: str
    newline: bool
    rank: int | None
    pid: int | None


def line_from(row: bytes) -> Line:
    fields = json.loads(row)
    for name in ("block", "thread"):
        fields[name] = fields[name] and tuple(fields[name])
    return Line._make(map(fields.get, Line._fields))


def active_filters(filters: dict[str, object]) -> dict[str, object]:
    """The filters that are neither None nor False. Raises TypeError for an unknown name."""
    for name in filters.keys() - FILTERS:
        raise TypeError(f"unknown filter '{name}': expected one of {', '.join(FILTERS)}")
    _tool.check_indices(filters)
    if has_compiled_pattern(filters) and (filters.get("fixed") or filters.get("ignore_case")):
        raise TypeError("fixed and ignore_case do not go with a compiled pattern")
    return {name: x for name, x in filters.items() if x is not None and x is not False}


def has_compiled_pattern(filters: dict[str, object]) -> bool:
    return isinstance(filters.get("grep"), re.Pattern)


def keep_matches(copied: Path, pattern: re.Pattern[str], invert: bool) -> None:
    """Takes the lines that `pattern` rules out from a log that `--narrow` has written."""
    kept = copied.with_suffix(".kept")
    shown = _tool.output_of(["show", "--json", "--", str(copied)], warn=False)
    with shown as lines, copied.open("rb") as rows, kept.open("wb") as out:
        for row in rows:
            if row.startswith(b"#") or bool(pattern.search(line_from(next(lines)).text)) != invert:
                out.write(row)
    if kept.stat().st_size:
        kept.replace(copied)
    else:
        kept.unlink()
        copied.unlink()


def narrow(inputs: list[str], filters: dict[str, object], folder: str, warns: bool) -> None:
    """Copies the lines that pass to `folder`. Only Python can apply a compiled pattern."""
    pattern, invert = filters.get("grep"), bool(filters.get("invert"))
    if isinstance(pattern, re.Pattern):
        filters = {name: x for name, x in filters.items() if name not in PATTERN_FILTERS}
    _tool.run(["--narrow", *_tool.flags({**filters, "output": folder}), "--", *inputs], warn=warns)
    if isinstance(pattern, re.Pattern):
        for copied in list(Path(folder).iterdir()):
            keep_matches(copied, pattern, invert)


def flags_used(filters: dict[str, object]) -> set[str]:
    """The flags that these filters occupy. A launch of KERNEL#N or `last` also picks a kernel."""
    names = {"grep" if name in PATTERN_FILTERS else name for name in filters}
    launch = _tool.format_value(filters.get("launch"))
    return names | {"kernel"} if "#" in launch or "last" in launch else names


def can_join(earlier: dict[str, object], later: dict[str, object]) -> bool:
    """Whether one command with both sets of filters equals applying `earlier`, then `later`."""
    taken, wanted = flags_used(earlier), flags_used(later)
    if later.get("launch") == "last" and "kernel" not in later:
        wanted.remove("kernel")  # `last` then means the last launch of the earlier kernels.
    if "last" in _tool.format_value(later.get("launch")):
        # The tool picks the last launch before it filters lines, which is the wrong order here.
        wanted.update(LINE_FILTERS)
    return taken.isdisjoint(wanted)


def joined(stages: Iterable[dict[str, object]]) -> list[dict[str, object]]:
    """The same filters in as few commands as can be, and at least one."""
    commands: list[dict[str, object]] = [{}]
    for stage in stages:
        if not can_join(commands[-1], stage):
            commands.append({})
        commands[-1].update(stage)
        if has_compiled_pattern(stage):
            commands.append({})  # The pattern is applied to a copy, which another command reads.
    return commands


class View:
    """Lines of logs, filtered. A view holds no lines: its methods run the cuscribe program."""

    _warns = True

    def __init__(self) -> None:
        self._stages: tuple[dict[str, object], ...] = ()  # The filters of each filter() call.

    def _inputs(self) -> list[str]:
        """The tool's operands; none if there is nothing to read."""
        raise NotImplementedError

    def _all_stages(self) -> Iterable[dict[str, object]]:
        return self._stages

    @contextlib.contextmanager
    def _selection(self) -> Iterator[tuple[list[str], bool]]:
        """Yields a verb's filters and operands, and whether to pass on the verb's warnings.

        The list is empty if there are no lines. A verb takes each flag only once, so when a filter
        is repeated, the earlier filters first copy their lines to a temporary folder.
        """
        *earlier, final = joined(self._all_stages())
        inputs, warns = self._inputs(), self._warns
        with contextlib.ExitStack() as folders:
            for filters in earlier:
                if inputs:
                    folder = folders.enter_context(tempfile.TemporaryDirectory(prefix="cuscribe-"))
                    narrow(inputs, filters, folder, warns)
                    inputs, warns = [folder] if os.listdir(folder) else [], False
            yield [*_tool.flags(final), "--", *inputs] if inputs else [], warns

    def _rows(self, *words: str) -> Iterator[bytes]:
        with self._selection() as (selection, warns):
            if selection:
                with _tool.output_of([*words, *selection], warn=warns) as output:
                    yield from output

    def __iter__(self) -> Iterator[Line]:
        return map(line_from, self._rows("show", "--json"))

    def filter(self: Self, **filters: object) -> Self:
        """A view of those of this view's lines that pass these filters of `show`."""
        other = copy.copy(self)
        if stage := active_filters(filters):
            other._stages += (stage,)
        return other

    def summary(self, rows: int = SUMMARY_ROWS) -> str:
        """The lines as `show` prints them, folded and then cut if there are more than `rows`."""
        show = ("show", "--no-time", "--color=never")
        shown = list(itertools.islice(self._rows(*show), rows + 1))
        if len(shown) > rows:
            folded = self._rows(*show, "--fold")
            shown = list(itertools.islice(folded, rows))
            if more := sum(1 for _ in folded):
                shown.append(f"... and {more:,} more\n".encode())
        return b"".join(shown).decode(errors="replace").rstrip("\n")

    def tile(
        self,
        label: str | None = None,
        *,
        step: int | None = None,
        field: int | None = None,
        indices: int | None = None,
        site: str | int | None = None,
        nth: int | None = None,
        all_blocks: bool = False,
        first_nan: bool = False,
        **filters: object,
    ) -> numpy.ndarray:
        """The array that was printed under this label, as `cuscribe tile` rebuilds it.

        It is of the first launch, block and step that pass the filters.
        """
        _tables.optional("numpy")
        from cuscribe import _tile

        if label is None and not first_nan:
            raise TypeError("tile() needs a label, or first_nan=True")
        request = {"step": step, "field": field, "indices": indices, "site": site, "nth": nth}
        request.update(all_blocks=all_blocks, first_nan=first_nan)
        scratch = tempfile.TemporaryDirectory(prefix="cuscribe-")
        with scratch as folder, self.filter(**filters)._selection() as (selection, warns):
            if not selection:
                raise Error("there are no lines to make a tile of")
            path = os.path.join(folder, "tile.npy")
            flags = _tool.flags({**request, "label": label, "output": path})
            _tool.write(["tile", *flags, *selection], path, warn=warns)
            return _tile.load(path, label or "")

    def _csv(self) -> bytes:
        with self._selection() as (selection, warns):
            if not selection:
                return _tables.NO_ROWS
            return _tool.run(["export", "--format=csv", *selection], warn=warns)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each line, with the columns of `cuscribe export`."""
        return _tables.to_pandas(self._csv())

    def to_arrow(self) -> pyarrow.Table:
        """A row for each line, with the columns of `cuscribe export`."""
        return _tables.to_arrow(self._csv())


class Log(View):
    """One or more logs, finished or running."""

    def __init__(self, paths: list[str], default_run: str | None) -> None:
        super().__init__()
        self._paths = paths
        self._default_run = default_run

    def _inputs(self) -> list[str]:
        return self._paths

    def _all_stages(self) -> Iterable[dict[str, object]]:
        if not self._default_run or any("run" in stage for stage in self._stages):
            return self._stages
        return ({"run": self._default_run}, *self._stages)

    def _joined(self, *names: str) -> list[dict[str, object]]:
        return joined({k: v for k, v in x.items() if k in names} for x in self._all_stages())

    def _report(self, verb: str, *names: str) -> list[dict[str, Any]]:
        """Runs `check` or `last`, which judge whole logs, and so cannot read a filtered copy."""
        launches, *more = self._joined(*names)
        if more:
            raise ValueError(f"{verb}() takes one filter of kernels and one of launches")

        def reports(logs: dict[str, object]) -> list[dict[str, Any]]:
            words = [verb, "--json", *_tool.flags({**logs, **launches}), "--", *self._paths]
            return [json.loads(row) for row in _tool.run(words, warn=False).splitlines()]

        kept, *others = map(reports, self._joined("rank", "run"))
        for other in others:
            logs = {(report["path"], report["pid"]) for report in other}
            kept = [report for report in kept if (report["path"], report["pid"]) in logs]
        return kept

    def check(self) -> list[dict[str, Any]]:
        """What `cuscribe check --json` gives for each log. Only rank and run filter it."""
        return self._report("check")

    def last(self) -> list[dict[str, Any]]:
        """What `cuscribe last --json` gives for each log. Kernel and launch filters count too."""
        return self._report("last", "kernel", "launch")

    def __repr__(self) -> str:
        first, *later = ([f"{k}={v!r}" for k, v in x.items()] for x in joined(self._all_stages()))
        calls = [[*map(repr, self._paths), *first], *filter(None, later)]
        return "cuscribe.read" + ".filter".join(f"({', '.join(words)})" for words in calls)


def read(*paths: str | os.PathLike[str], **filters: object) -> Log:
    """Opens logs or folders of them, with the filters of `cuscribe show`. Nothing is read yet.

    With no path, it is the newest run in $CUSCRIBE_DIR or ./cuscribe-logs.
    """
    default_run = None if paths else "newest"
    paths = paths or (os.environ.get("CUSCRIBE_DIR") or "cuscribe-logs",)
    for path in paths:
        if not os.path.exists(path):
            raise Error(f"{os.fspath(path)}: no such log or folder")
    return Log([os.path.abspath(path) for path in paths], default_run).filter(**filters)
