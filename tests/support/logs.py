"""Reads logs with Python alone, so that cuscribe's reader cannot hide a fault of its writer."""

from __future__ import annotations

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

LINE = re.compile(
    r"(\d+\.\d+|\?) (\S+#(?:\d+|\?)) b\(([\d,]+|\?)\) t\(([\d,]+|\?)\)"
    r"(?: ([^|+].*?:\d+))?? ([|+]) (.*)"
)
FIELD = re.compile(r'(\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))')
QUOTED_CHARACTER = re.compile(r'\\(["\\])')
CUT_MARK = "[cuscribe: cut]"

Note = dict[str, str]


class Line(NamedTuple):
    """An output line's parts, each as the log spells it."""

    time: str
    id: str  # KERNEL#N
    block: str  # X,Y,Z or ?
    thread: str
    source: str | None  # FILE:LINE
    separator: str  # | or +
    text: str

    @property
    def tag(self) -> str:
        return f"{self.id} b({self.block}) t({self.thread})"

    @property
    def kernel(self) -> str:
        return self.id.rpartition("#")[0]


def parse_line(row: str) -> Line:
    match = LINE.fullmatch(row)
    assert match, f"neither an output line nor a note: {row[:200]!r}"
    return Line._make(match.groups())


def whole_members(data: bytes) -> bytes:
    """The text up to the last whole member, for a log that is growing or was cut short."""
    text = []
    while data:
        member = zlib.decompressobj(wbits=31)
        part = member.decompress(data)
        if not member.eof:
            break
        text.append(part)
        data = member.unused_data
    return b"".join(text)


class Log:
    """One log as it was when this was made. A torn last member is an error unless `unfinished`."""

    def __init__(self, path: Path, *, unfinished: bool = False) -> None:
        self.path = path
        if unfinished:
            data = whole_members(path.read_bytes())
        else:
            with gzip.open(path) as file:
                data = file.read()
        self.text = data.decode(errors="surrogateescape")

    @cached_property
    def lines(self) -> list[Line]:
        return [parse_line(row) for row in self.text.split("\n")[:-1] if not row.startswith("#")]

    @cached_property
    def note_rows(self) -> list[str]:
        return re.findall(r"\n(#.*)", "\n" + self.text)

    @property
    def texts(self) -> list[str]:
        return [line.text for line in self.lines]

    def notes(self, kind: str) -> list[Note]:
        return [
            {
                key: bare or QUOTED_CHARACTER.sub(r"\1", quoted)
                for key, quoted, bare in FIELD.findall(row)
            }
            for row in self.note_rows
            if row.startswith(f"# {kind} ")
        ]

    def note(self, kind: str) -> Note:
        """The only note of its kind."""
        notes = self.notes(kind)
        assert len(notes) == 1, f"{len(notes)} `{kind}` notes, not 1"
        return notes[0]

    def total(self, name: str) -> int:
        """One of the closing note's totals."""
        return int(self.note("close")[name])

    def assert_complete(self) -> None:
        """The log is closed, and everything in it came whole through the ring."""
        faults = {name: self.total(name) for name in ("lost_calls", "lost_lines", "cut")}
        assert not any(faults.values()), f"the log reports {faults}"
        assert not self.notes("fifo-module"), "code was left on the FIFO"


def assert_same(actual: Iterable[str], expected: Iterable[str], what: str) -> None:
    """Compares in any order, and names only the first few differences."""
    got, wanted = Counter(actual), Counter(expected)
    if got.items() != wanted.items():
        missing, extra = wanted - got, got - wanted
        raise AssertionError(
            f"{what}: {got.total()} for {wanted.total()} expected\n"
            f"  {missing.total()} missing: {[item[:120] for item in islice(missing, 3)]}\n"
            f"  {extra.total()} extra: {[item[:120] for item in islice(extra, 3)]}"
        )


def assert_none(offenders: Iterable[object], what: str) -> None:
    found = list(offenders)
    if found:
        raise AssertionError(f"{len(found)} {what}, such as {[str(x)[:200] for x in found[:3]]}")
