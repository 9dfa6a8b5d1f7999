"""%load_ext cuscribe: each cell shows what its own kernels printed."""

from __future__ import annotations

import os
import sys
from typing import Any

from cuscribe import _library, _report
from cuscribe._capture import OpenCapture
from cuscribe._errors import Error

CELL_TIMEOUT = 30  # Seconds.


class Cells:
    """IPython's callbacks. `captures` is a stack, because a cell can run another cell."""

    def __init__(self) -> None:
        self.captures: list[OpenCapture | Error] = []

    def pre_run_cell(self, info: object = None) -> None:
        try:
            self.captures.append(OpenCapture(is_passive=True))
        except Error as error:
            self.captures.append(error)

    def post_run_cell(self, result: Any = None) -> None:
        if not self.captures:  # The cell that ran %load_ext had no pre_run_cell.
            return
        opened = self.captures.pop()
        is_interrupted = isinstance(getattr(result, "error_in_exec", None), KeyboardInterrupt)
        try:
            if isinstance(opened, Error):
                raise opened
            opened.close()
            if not self.captures:
                show(opened, 1 if is_interrupted else CELL_TIMEOUT)
        except Error as error:
            print(f"cuscribe: {error}", file=sys.stderr)


def show(opened: OpenCapture, timeout: float) -> None:
    if text := _report.describe_lines(opened, opened.read_within(timeout)):
        print(text)
    if message := _report.describe_error(opened):
        print(message, file=sys.stderr)


_cells = Cells()
EVENTS = ("pre_run_cell", "post_run_cell")


def load(shell: Any) -> None:
    if not _library.find_library():
        os.environ.setdefault("CUSCRIBE_ECHO", "off")  # Or each line would show twice.
        _library.start()
    for event in EVENTS:
        shell.events.register(event, getattr(_cells, event))


def unload(shell: Any) -> None:
    for event in EVENTS:
        shell.events.unregister(event, getattr(_cells, event))
    while _cells.captures:
        if isinstance(opened := _cells.captures.pop(), OpenCapture):
            opened.close()
