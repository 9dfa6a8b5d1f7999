"""%load_ext cuscribe: each cell shows what its own kernels printed."""

from __future__ import annotations

import os
import sys
from typing import Any

from cuscribe import _library, _report
from cuscribe._capture import Window
from cuscribe._errors import Error

CELL_TIMEOUT = 30  # Seconds.


class Cells:
    """IPython's callbacks. Running a cell from another one nests them."""

    def __init__(self) -> None:
        self.windows: list[Window | Error] = []

    def pre_run_cell(self, info: object = None) -> None:
        try:
            self.windows.append(Window(is_onlooker=True))
        except Error as error:
            self.windows.append(error)

    def post_run_cell(self, result: Any = None) -> None:
        if not self.windows:  # The cell that loaded us.
            return
        window = self.windows.pop()
        is_interrupted = isinstance(getattr(result, "error_in_exec", None), KeyboardInterrupt)
        try:
            if isinstance(window, Error):
                raise window
            window.close()
            if not self.windows:
                show(window, 1 if is_interrupted else CELL_TIMEOUT)
        except Error as error:
            print(f"cuscribe: {error}", file=sys.stderr)


def show(window: Window, timeout: float) -> None:
    if text := _report.describe_lines(window, window.read_within(timeout)):
        print(text)
    if trouble := _report.describe_trouble(window):
        print(trouble, file=sys.stderr)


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
    while _cells.windows:
        if isinstance(window := _cells.windows.pop(), Window):
            window.close()
