"""Brings libcuscribe.so into this process, and calls it. src/shim/entry/python.c is its side."""

from __future__ import annotations

import ctypes
import json
import os
import tempfile
import threading
from typing import NamedTuple

from cuscribe import _tool
from cuscribe._errors import Error, TooLateError

DRIVER = "libcuda.so.1"
SETTLED, NOT_RECORDING, BYPASSED, GRAPH_IS_OPEN, GPU_ERROR, NO_LOG = range(6)

TOO_LATE = (
    "CUDA's driver is already loaded, so capture cannot start. Call cuscribe.start() before "
    "importing torch, triton, cupy, numba or jax; in a notebook, restart the kernel and run "
    "`%load_ext cuscribe` first. Or start the program with `cuscribe run`."
)
OBSTACLES = {
    NOT_RECORDING: "this process is not being recorded: it is a fork, or its recorder has failed",
    BYPASSED: "CUDA is in use past cuscribe, as when the driver is loaded by its path. "
    "Start the program with `cuscribe run`.",
    NO_LOG: "the log cannot be created; the warning on stderr says why",
    GRAPH_IS_OPEN: "cannot wait for kernels while a CUDA graph is being captured. "
    "Put cuscribe.capture() around the graph's capture, or around its replay.",
}

_lock = threading.Lock()
_library: ctypes.CDLL | None = None


class LogEnd(NamedTuple):
    """How far this process's log has got. The path is empty before the first CUDA context."""

    path: str
    size: int
    members: int


class _LogEnd(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint64),
        ("members", ctypes.c_uint64),
        ("path", ctypes.c_char * 4096),
    )


def loaded(name: str | None) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name, os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return None


def find_library() -> ctypes.CDLL | None:
    """Ours, if it was started, preloaded, or brought in by the front of `cuscribe run`."""
    global _library  # noqa: PLW0603
    for name in () if _library else (None, DRIVER):
        candidate = loaded(name)
        if hasattr(candidate, "cuscribe_settle"):
            _library = candidate
            break
    return _library


def library() -> ctypes.CDLL:
    found = find_library()
    if not found:
        raise Error("nothing is being recorded: call cuscribe.start() before CUDA is loaded")
    return found


def prepare(options: dict[str, object], *folder: str) -> tuple[dict[str, str], str]:
    """Has the options checked and a front written. Returns their variables, and our library."""
    switches = {name: "off" for name, value in options.items() if value is False}
    answer = json.loads(_tool.run(["--start", *_tool.flags({**options, **switches}), *folder]))
    return answer["variables"], answer["library"]


def load(options: dict[str, object]) -> ctypes.CDLL:
    """Once a front is loaded, all who ask for the driver by name get it."""
    with tempfile.TemporaryDirectory(prefix="cuscribe-") as folder:
        variables, path = prepare(options, folder)
        os.environ.update(variables)
        try:
            for name in sorted(os.listdir(folder), reverse=True):  # libcuda.so needs the other.
                ctypes.CDLL(os.path.join(folder, name))
            return ctypes.CDLL(path)
        except OSError as error:
            raise Error(f"cannot load cuscribe's library: {error}") from error


def start(**options: object) -> None:
    """Starts recording this process. Call it before anything loads CUDA.

    Takes the capture options of `cuscribe run`, as in start(echo="off", ring_size="256M"). Under
    `cuscribe run`, and the second time, it only checks them.
    """
    global _library  # noqa: PLW0603
    with _lock:
        if find_library():
            if options:
                prepare(options)
        elif loaded(DRIVER):
            raise TooLateError(TOO_LATE)
        else:
            _library = load(options)


def set_marks(of_process: int, layout: ctypes.Structure | None) -> None:
    pointer = None if layout is None else ctypes.byref(layout)
    library().cuscribe_set_marks(ctypes.c_uint32(of_process), pointer)


def settle(awaits_gpu: bool) -> tuple[LogEnd, bool]:
    """Brings the log up to date. Returns its end, and whether a wait for the GPU failed."""
    end = _LogEnd()
    outcome = library().cuscribe_settle(ctypes.c_bool(awaits_gpu), ctypes.byref(end))
    if outcome in OBSTACLES:
        raise Error(OBSTACLES[outcome])
    return LogEnd(os.fsdecode(end.path), end.size, end.members), outcome == GPU_ERROR
