"""watch(): the launches that change a tensor, in a `with` block."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import math
import re
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from cuscribe import _library
from cuscribe._capture import Lines, collect

MOST_LABEL_BYTES = 63
# By the `typestr` of __cuda_array_interface__, without its byte order.
INTERFACE_TYPES = {
    "b1": "u8",
    **{f"{kind}{size}": f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"f{size}": f"f{8 * size}" for size in (2, 4, 8)},
}
# By DLPack's type code and bits.
DLPACK_TYPES = {
    **{(code, bits): f"{kind}{bits}" for code, kind in enumerate("iu") for bits in (8, 16, 32, 64)},
    **{(2, bits): f"f{bits}" for bits in (16, 32, 64)},
    (4, 16): "bf16",
    (6, 8): "u8",
    (10, 8): "f8e4m3",
    (12, 8): "f8e5m2",
}


class Tensor(NamedTuple):
    address: int
    type: str
    shape: tuple[int, ...]
    strides: tuple[float, ...] | None  # In elements. None stands for row-major order.
    keeper: object  # Keeps the memory alive, even if the tensor is given other memory.


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


def by_interface(source: Any) -> Tensor | None:
    """None where the interface is absent or cannot name the type, as for bf16 and fp8."""
    try:
        interface = source.__cuda_array_interface__
    except (AttributeError, KeyError, TypeError):  # PyTorch raises each, by device and type.
        return None
    typestr = interface["typestr"]
    if typestr[0] == ">" or typestr[1:] not in INTERFACE_TYPES:
        return None
    strides = interface.get("strides")
    return Tensor(
        interface["data"][0],
        INTERFACE_TYPES[typestr[1:]],
        tuple(interface["shape"]),
        tuple(stride / int(typestr[2:]) for stride in strides) if strides else None,
        source,
    )


def by_dlpack(source: Any) -> Tensor:
    """The capsule is left unconsumed, so that it releases the memory when it is dropped."""
    capsule = source.__dlpack__()
    prototype = ctypes.PYFUNCTYPE(ctypes.POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)
    found = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor").contents
    if found.lanes != 1 or (found.code, found.bits) not in DLPACK_TYPES:
        raise TypeError(f"watch() cannot read elements of {getattr(source, 'dtype', 'this type')}")
    return Tensor(
        found.data + found.offset,
        DLPACK_TYPES[found.code, found.bits],
        tuple(found.shape[: found.rank]),
        tuple(found.strides[: found.rank]) if found.strides else None,
        capsule,
    )


def describe(source: Any) -> Tensor:
    if getattr(source, "requires_grad", False):  # PyTorch exports no such tensor.
        source = source.detach()
    tensor = by_interface(source)
    if not tensor and not hasattr(source, "__dlpack__"):
        raise TypeError(
            "watch() needs a GPU array of integers or floats, with __cuda_array_interface__ or "
            f"__dlpack__, not this {type(source).__name__}"
        )
    tensor = tensor or by_dlpack(source)
    if 0 in tensor.shape:
        raise ValueError("watch() needs a tensor that has elements")
    for axis, stride in enumerate(tensor.strides or ()):
        if tensor.shape[axis] > 1 and stride != math.prod(tensor.shape[axis + 1 :]):
            raise ValueError(
                "watch() needs a contiguous tensor: pass the one that this is a view of"
            )
    return tensor


_labels_in_use: set[str] = set()
_labels_lock = threading.Lock()


@contextlib.contextmanager
def own_label(label: str) -> Iterator[str]:
    """A watch's lines are told by their label, so one that an open watch has gets a number."""
    with _labels_lock:
        candidates = itertools.chain([label], (f"{label}_{n}" for n in itertools.count(2)))
        own = next(each for each in candidates if each not in _labels_in_use)
        _labels_in_use.add(own)
    try:
        yield own
    finally:
        _labels_in_use.remove(own)


@contextlib.contextmanager
def watching(tensor: Tensor, label: str) -> Iterator[None]:
    shape = f"{tensor.type}[{','.join(map(str, tensor.shape or (1,)))}]"
    watch_id = _library.watch(tensor.address, label, shape)

    def end(_kept_alive: Tensor = tensor) -> None:
        _library.unwatch(watch_id)

    try:
        yield
    except KeyboardInterrupt:
        # The end of a watch waits for the GPU, and a hung kernel may be the reason for Ctrl-C.
        threading.Thread(target=end, daemon=True).start()
        raise
    except BaseException:
        end()
        raise
    end()


@contextlib.contextmanager
def watch(tensor: object, label: str = "tensor") -> Iterator[Lines]:
    """Collects a line for each launch, copy or memset in the block that changes `tensor`.

    The GPU runs one of them at a time meanwhile. Leaving the block waits for them, and raises as
    capture() does.
    """
    if not 0 < len(label.encode()) <= MOST_LABEL_BYTES or not label.isprintable() or "\\" in label:
        raise ValueError(f"a label is 1 to {MOST_LABEL_BYTES} printable bytes, with no backslash")
    found = describe(tensor)
    with own_label(label) as own:
        literal = re.sub(r"[][.*+?(){}|^$]", r"\\\g<0>", own)
        lines = Lines().filter(grep=f"^{literal} changed ")
        with collect(lines, all_threads=True), watching(found, own):
            yield lines
