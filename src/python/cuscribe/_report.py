"""What a test's report or a notebook's cell says about its GPU lines."""

from __future__ import annotations

import json
import math

from cuscribe import _tool
from cuscribe._capture import Lines, OpenCapture
from cuscribe._errors import Error, GpuError
from cuscribe._log import SUMMARY_ROWS

CULPRIT_ROWS = 30
ARRAYS_SHOWN = 3
ARRAYS_LISTED = 20
MESSAGE_ROWS = 10


def describe_lines(opened: OpenCapture, lines: Lines) -> str:
    text = lines.summary()
    if len(lines) > len(text.splitlines()):
        text += f"\n{len(lines):,} lines in all, in {opened.end.path}"
    return text


def tile_text(lines: Lines, **options: object) -> str:
    """What `cuscribe tile` prints with these options; nothing if it cannot show the array."""
    try:
        rows = lines._rows("tile", "--color=never", *_tool.flags(options))
        return b"".join(rows).decode(errors="replace").rstrip("\n")
    except Error:
        return ""


def describe_arrays(lines: Lines) -> list[str]:
    """The list of arrays and then some of them, the first NaN's first. Empty if all are scalars."""
    listed = json.loads(tile_text(lines, json=True) or "{}").get("arrays", [])
    arrays = [array for array in listed if math.prod(array["shape"]) > 1]
    if not arrays:
        return []
    table = tile_text(lines).splitlines()
    if len(listed) > ARRAYS_LISTED:
        table[1 + ARRAYS_LISTED :] = [f"... and {len(listed) - ARRAYS_LISTED:,} more"]
    texts = [tile_text(lines, first_nan=True)] if any(array["nan"] for array in listed) else []
    for array in [array for array in arrays if not array["nan"]][: ARRAYS_SHOWN - len(texts)]:
        texts.append(tile_text(lines, **{key: array[key] for key in ("label", "site", "kernel")}))
    return ["\n".join(table), *filter(None, texts)]


def describe_failure(opened: OpenCapture, lines: Lines) -> str:
    """As describe_lines(), but lines that are too many to show give way to their arrays."""
    is_cut = len(lines.summary().splitlines()) > SUMMARY_ROWS
    parts = describe_arrays(lines) if is_cut else []
    if not parts:
        return describe_lines(opened, lines)
    messages = lines.filter(grep="[0-9]|nan|inf", invert=True).summary(MESSAGE_ROWS)
    total = f"{len(lines):,} lines in all, in {opened.end.path}"
    return "\n\n".join(filter(None, [*parts, messages, total]))


def describe_culprit(log: str) -> str:
    """The start of what `last` says, which is the culprit."""
    last = _tool.run(["last", "--color=never", "--", log], warn=False)
    return "\n".join(last.decode(errors="replace").splitlines()[:CULPRIT_ROWS])


def describe_error(opened: OpenCapture) -> str:
    if isinstance(opened.error, GpuError):
        return f"{describe_culprit(opened.end.path)}\n{opened.error}"
    return str(opened.error or "")
