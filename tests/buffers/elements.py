"""The element types, worked out here apart from the code under test, and the printed rows."""

import math
import struct

# A float's bytes, and the bits of its fraction.
FLOATS = {
    "f16": (2, 10),
    "bf16": (2, 7),
    "f32": (4, 23),
    "f64": (8, 52),
    "f8e4m3": (1, 3),
    "f8e5m2": (1, 2),
}
TYPES = [f"{kind}{bits}" for kind in "iu" for bits in (8, 16, 32, 64)] + list(FLOATS)


def size_of(name):
    return FLOATS[name][0] if name in FLOATS else int(name[1:]) // 8


def value_of(name, bits):
    data = bits.to_bytes(size_of(name), "little")
    if name not in FLOATS:
        return int.from_bytes(data, "little", signed=name[0] == "i")
    if name == "f8e4m3":
        exponent, fraction = bits >> 3 & 15, bits & 7
        size = (8 + fraction) * 2.0 ** (exponent - 10) if exponent else fraction * 2.0**-9
        return math.nan if bits & 0x7F == 0x7F else -size if bits >> 7 else size
    # bf16 and f8e5m2 are the upper halves of f32 and f16.
    letter = {"f16": "e", "f8e5m2": "e", "bf16": "f", "f32": "f", "f64": "d"}[name]
    return struct.unpack("<" + letter, data.rjust(struct.calcsize(letter), b"\0"))[0]


def pack(name, elements):
    return b"".join(bits.to_bytes(size_of(name), "little") for bits in elements)


def rows(run):
    return [f"{line.id} {line.text}" for line in run.log.lines]


def read_back(name, text):
    """A printed value, in a form that tells -0.0 from 0.0 and finds NaNs equal."""
    return repr(float(text) if name in FLOATS else int(text))
