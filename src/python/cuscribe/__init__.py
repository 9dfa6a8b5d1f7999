"""Records what CUDA kernels print, and reads it back. docs/python.md is the manual."""

import sys
from typing import Any

# The wheel installs on Python 3.6 for the program's sake, so 3.6 must be able to parse this file.
if sys.version_info < (3, 9):
    raise ImportError(
        "the cuscribe package needs Python 3.9 or later; `cuscribe run` works with any Python"
    )

from cuscribe._capture import Lines, capture
from cuscribe._errors import Error, GpuError, LinesLostError, LogWarning, TooLateError
from cuscribe._library import start
from cuscribe._log import Line, Log, read
from cuscribe._version import VERSION
from cuscribe._watch import watch

__version__ = VERSION

__all__ = [
    "Error",
    "GpuError",
    "Line",
    "Lines",
    "LinesLostError",
    "Log",
    "LogWarning",
    "TooLateError",
    "capture",
    "read",
    "start",
    "watch",
]


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext cuscribe`."""
    from cuscribe import _notebook

    _notebook.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from cuscribe import _notebook

    _notebook.unload(shell)
