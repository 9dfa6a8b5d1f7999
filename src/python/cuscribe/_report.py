"""What a test's report or a notebook's cell says about its GPU lines."""

from __future__ import annotations

from cuscribe import _tool
from cuscribe._capture import Lines, Window
from cuscribe._errors import GpuError

CULPRIT_ROWS = 30


def describe_lines(window: Window, lines: Lines) -> str:
    text = lines.summary()
    if len(lines) > len(text.splitlines()):
        text += f"\n{len(lines):,} lines in all, in {window.end.path}"
    return text


def describe_culprit(log: str) -> str:
    """The start of what `last` says, which is the culprit."""
    last = _tool.run(["last", "--color=never", "--", log], warn=False)
    return "\n".join(last.decode(errors="replace").splitlines()[:CULPRIT_ROWS])


def describe_trouble(window: Window) -> str:
    if isinstance(window.trouble, GpuError):
        return f"{describe_culprit(window.end.path)}\n{window.trouble}"
    return str(window.trouble or "")
