"""Decides which captures a launch belongs to. src/shim/session/marks.c is the other side.

The library puts a mark on each launch: that in the launching thread's context variables if there is
one, and else the process's. A mark stands for a set of open captures, and is renewed when that set
changes. Each capture collects the marks that stand for it.
"""

from __future__ import annotations

import atexit
import contextvars
import ctypes
import functools
import gc
import itertools
import os
import sys
import threading
import weakref

from cuscribe import _library
from cuscribe._errors import Error

WORD = ctypes.sizeof(ctypes.c_void_p)
CONTAINER_TYPES = 4
TP_TRAVERSE = 21  # Words from the end of a type's object header.
THREAD_STATE_WORDS = 64  # `context` is among the first 30 in Python 3.9 to 3.14.
UNKNOWN_PYTHON = "this Python does not allow captures in several threads or tasks at once"


class ContextMark(ctypes.c_uint32):
    """The mark of the code inside a capture's block, and of the tasks that it starts."""

    enclosing: list[Claim]
    owners: set[Claim]


_lock = threading.Lock()
_numbers = itertools.count(1)
_open: set[Claim] = set()
_current: contextvars.ContextVar[ContextMark] = contextvars.ContextVar("cuscribe")
_context_marks: weakref.WeakValueDictionary[int, ContextMark] = weakref.WeakValueDictionary()

os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class Claim:
    """The marks of one capture, from its making until close().

    An onlooker, such as a test's report, takes all launches and keeps none from other captures.
    """

    def __init__(self, all_threads: bool, is_onlooker: bool) -> None:
        self.all_threads = all_threads or is_onlooker
        self.marks: set[int] = set()
        with _lock:
            if not is_onlooker:
                outer = _current.get(None)
                mark = ContextMark()
                mark.enclosing = [self, *_open.intersection(getattr(outer, "enclosing", ()))]
                mark.owners = set()
                _context_marks[id(mark)] = mark
                _current.set(mark)
            _open.add(self)
            try:
                renew()
            except Error:
                _open.remove(self)
                raise

    def close(self) -> None:
        with _lock:
            _open.remove(self)
            renew()


def hand_out(claims: set[Claim]) -> int:
    mark = next(_numbers) if claims else 0
    for claim in claims:
        claim.marks.add(mark)
    return mark


def renew() -> None:
    of_all_threads = {claim for claim in _open if claim.all_threads}
    contexts_differ = False
    for mark in list(_context_marks.values()):
        own = _open.intersection(mark.enclosing)
        owners = own and own | of_all_threads
        if owners != mark.owners:
            mark.owners, mark.value = owners, hand_out(owners)
        contexts_differ |= 0 < len(owners) < len(_open)
    _library.set_marks(hand_out(_open), python_layout() if contexts_differ else None)


class PythonLayout(ctypes.Structure):
    _fields_ = (
        ("thread_state", ctypes.c_void_p),
        ("context_offset", ctypes.c_size_t),
        ("type_offset", ctypes.c_size_t),
        ("mark_type", ctypes.c_void_p),
        ("mark_offset", ctypes.c_size_t),
        ("container_types", ctypes.c_void_p * CONTAINER_TYPES),
        ("traversals", ctypes.c_void_p * CONTAINER_TYPES),
    )


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def container_types() -> list[type]:
    """Context, and the types of its tree. Only a large tree has every kind of node."""
    context = contextvars.Context()
    for number in range(256):
        context.run(contextvars.ContextVar[None](str(number)).set, None)
    containers: list[object] = [context]
    for container in containers:
        parts = gc.get_referents(container)
        containers += [x for x in parts if not isinstance(x, (contextvars.ContextVar, type(None)))]
    return list(dict.fromkeys(map(type, containers)))[:CONTAINER_TYPES]


def context_offset(thread_state: int) -> int:
    """Where a thread state has its current Context: the word that follows two of them in turn."""

    def holds(offset: int) -> bool:
        contexts = contextvars.Context(), contextvars.Context()
        return all(each.run(word_at, thread_state + offset) == id(each) for each in contexts)

    for offset in filter(holds, range(0, THREAD_STATE_WORDS * WORD, WORD)):
        return offset
    raise Error(UNKNOWN_PYTHON)


@functools.lru_cache(maxsize=None)
def python_layout() -> PythonLayout:
    if sys.implementation.name != "cpython" or len(types := container_types()) < CONTAINER_TYPES:
        raise Error(UNKNOWN_PYTHON)
    thread_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(
        ("PyGILState_GetThisThreadState", ctypes.pythonapi)
    )
    header, mark = object.__basicsize__, ContextMark()
    atexit.register(_library.set_marks, 0, None)  # Python then frees its daemon threads' states.
    return PythonLayout(
        thread_state=ctypes.cast(thread_state, ctypes.c_void_p),
        context_offset=context_offset(thread_state()),
        type_offset=header - WORD,
        mark_type=id(ContextMark),
        mark_offset=ctypes.addressof(mark) - id(mark),
        container_types=tuple(map(id, types)),
        traversals=tuple(word_at(id(each) + header + TP_TRAVERSE * WORD) for each in types),
    )
