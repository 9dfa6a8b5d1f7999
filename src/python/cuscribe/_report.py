"""What a test's report or a notebook's cell says about its GPU lines."""

from __future__ import annotations

from cuscribe import _tool
from cuscribe._capture import Lines, OpenCapture
from cuscribe._errors import GpuError

CULPRIT_ROWS = 30


def describe_lines(opened: OpenCapture, lines: Lines) -> str:
    text = lines.summary()
    if len(lines) > len(text.splitlines()):
        text += f"\n{len(lines):,} lines in all, in {opened.end.path}"
    return text


def describe_culprit(log: str) -> str:
    """The start of what `last` says, which is the culprit."""
    last = _tool.run(["last", "--color=never", "--", log], warn=False)
    return "\n".join(last.decode(errors="replace").splitlines()[:CULPRIT_ROWS])


def describe_error(opened: OpenCapture) -> str:
    if isinstance(opened.error, GpuError):
        return f"{describe_culprit(opened.end.path)}\n{opened.error}"
    return str(opened.error or "")
