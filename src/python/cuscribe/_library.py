"""Brings libcuscribe.so into this process, and calls it. src/shim/entry/python.c is the C side."""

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
# The results of cuscribe_settle().
SETTLED, NOT_RECORDING, BYPASSED, GRAPH_IS_OPEN, GPU_ERROR, NO_LOG = range(6)

TOO_LATE = (
    "CUDA's driver is already loaded, so capture cannot start. Call cuscribe.start() before "
    "importing torch, triton, cupy, numba or jax; in a notebook, restart the kernel and run "
    "`%load_ext cuscribe` first. Or start the program with `cuscribe run`."
)
SETTLE_ERRORS = {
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
    """libcuscribe.so, if start(), LD_PRELOAD or `cuscribe run --front` has loaded it."""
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
    """Has the tool check the options and, given a folder, write a front there (see load()).

    Returns the options as environment variables, and the path of libcuscribe.so.
    """
    switches = {name: "off" for name, value in options.items() if value is False}
    specs = {
        name: ";".join(value)
        for name, value in options.items()
        if name in ("print_arg", "watch") and isinstance(value, (list, tuple))
    }
    flags = _tool.flags({**options, **switches, **specs})
    answer = json.loads(_tool.run(["--start", *flags, *folder]))
    return answer["variables"], answer["library"]


def load(options: dict[str, object]) -> ctypes.CDLL:
    """Loads libcuscribe.so through a front: a library with the driver's name that depends on it.

    Whatever later asks for the driver by name gets the front, and so our hooks.
    """
    with tempfile.TemporaryDirectory(prefix="cuscribe-") as folder:
        variables, path = prepare(options, folder)
        os.environ.update(variables)
        try:
            # libcuda.so.1 goes first, because libcuda.so depends on it.
            for name in sorted(os.listdir(folder), reverse=True):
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
    if outcome in SETTLE_ERRORS:
        raise Error(SETTLE_ERRORS[outcome])
    return LogEnd(os.fsdecode(end.path), end.size, end.members), outcome == GPU_ERROR


def watch(address: int, label: str, shape: str) -> int:
    """Starts to watch the `TYPE[DIMS]` at `address`, and returns the id for unwatch()."""
    watch_id = ctypes.c_uint32()
    begin = library().cuscribe_watch
    begin.restype = ctypes.c_char_p
    expected = begin(
        ctypes.c_uint64(address), label.encode(), shape.encode(), ctypes.byref(watch_id)
    )
    if expected:
        raise ValueError(f"cannot watch {label}, {shape}: expected {expected.decode()}")
    return watch_id.value


def unwatch(watch_id: int) -> None:
    library().cuscribe_unwatch(ctypes.c_uint32(watch_id))
