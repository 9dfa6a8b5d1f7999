"""Makes core dumps in the driver's format, for the cases that a GPU does not give on demand."""

import struct
from dataclasses import dataclass

LOUSER = 0x80000000
SIZE = 0x100
BARRIER, CALL = 0x40, 0x50
KERNEL, OTHER, HELPER, BARE = (0x7F00_0000_0000 + SIZE * n for n in range(4))
SYMBOLS = {KERNEL: b"_Z6gatherPi", OTHER: b"_Z6smoothPi", HELPER: b"vprintf", BARE: b"bare"}


def elf(kind, sections):
    """Each section is (type, bytes, link, info, row size, name)."""
    count = len(sections) + 1
    is_extended = count >= 0xFF00
    layout = "<IIQQQQIIQQ"
    body = bytearray()
    table = bytearray(struct.pack(layout, 0, 0, 0, 0, 0, count * is_extended, 0, 0, 0, 0))
    for section_type, data, link, info, row, name in sections:
        place = 64 + len(body), len(data)
        table += struct.pack(layout, name, section_type, 0, 0, *place, link, info, 1, row)
        body += data + bytes(-len(data) % 8)
    fields = kind, 190, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, count * (not is_extended), 1
    return b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", *fields) + body + table


def leb128(number):
    """Signed, and so also right for an unsigned number that is read."""
    if -64 <= number < 64:
        return bytes([number & 0x7F])
    return bytes([number & 0x7F | 0x80]) + leb128(number >> 7)


def line_unit(files, program):
    names = b"".join(f"{path}\0\0".encode() + leb128(time) + b"\0" for path, time in files.items())
    header = bytes([1, 1, 0, 1, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1]) + b"\0" + names + b"\0"
    program = b"\0\x09\2" + struct.pack("<Q", KERNEL) + program + b"\0\1\1"
    unit = struct.pack("<HI", 2, len(header)) + header + program
    return struct.pack("<I", len(unit)) + unit


def inlined(files, *chains):
    """A table in which KERNEL's Nth instruction has the Nth chain of (file, line), innermost first.

    `files` gives each file's time.
    """
    program, rows, last = b"", 0, 1
    for chain in chains:
        for depth, (path, line) in enumerate(reversed(chain)):
            program += b"\0\3\x90" + bytes([rows if depth else 0, 0])
            program += bytes([4, list(files).index(path) + 1, 3]) + leb128(line - last) + b"\1"
            rows, last = rows + 1, line
        program += b"\2\x10"
    return line_unit(files, program)


def line_table():
    """The instructions of KERNEL are on lines 10 to 25 of a.cu, and those of OTHER follow."""
    return line_unit({"a.cu": 0}, b"\3\x09" + b"\1\2\x10\3\1" * (2 * SIZE // 16))


def cubin(lines, symbol):
    names, symbols = b"\0.debug_line\0", bytes(24)
    for address, name in (SYMBOLS | {KERNEL: symbol}).items():
        is_kernel = 0x10 * (address != HELPER)
        symbols += struct.pack("<IBBHQQ", len(names), 0x12, is_kernel, 3, address, SIZE)
        names += name + b"\0"
    text = ((bytes(BARRIER) + b"\x1d\x7b").ljust(CALL, b"\0") + b"\x43\x79").ljust(SIZE, b"\0")
    tables = [(3, names, 0, 0, 0, 0), (2, symbols, 1, 0, 24, 0)]
    return elf(2, [*tables, (1, text, 0, 0, 0, 0), (1, lines or line_table(), 0, 0, 0, 1)])


@dataclass
class Warp:
    pcs: tuple  # One for each lane.
    kernel: int = KERNEL
    block: int = 37
    number: int = 2
    exception: int = 0
    error_pc: int = 0
    caller: int = 0


def dump(*warps, sm_exception=0, sm_pc=0, lines=None, symbol=SYMBOLS[KERNEL]):
    """`symbol` is that of KERNEL."""
    sections = []

    def add(kind, rows, link=0, info=0):
        sections.append((LOUSER + kind, b"".join(rows), link, info, len(rows[0]), 0))
        return len(sections)

    devices = add(9, [bytes(72)])
    add(7, [cubin(lines, symbol)])
    shape = 0, 0, 0, 0, 64, 1, 1, 128, 1, 1
    add(12, [struct.pack("<7Q10I", k, 0, 0, k, 0, 0, 0, *shape) for k in SYMBOLS], devices)
    sms = add(11, [struct.pack("<4IQ", 0, 0, sm_exception, sm_pc > 0, sm_pc)], devices)
    for warp in warps:
        blocks = add(13, [struct.pack("<Q4I", warp.kernel, warp.block, 0, 0, 0)], sms)
        mask = (1 << len(warp.pcs)) - 1
        row = struct.pack("<Q6I", warp.error_pc, 0, mask, mask, 0, warp.error_pc > 0, 0)
        rows = [
            struct.pack("<2Q6I", pc, 0, n, 32 * warp.number + n, 0, 0, warp.exception, 0)
            for n, pc in enumerate(warp.pcs)
        ]
        lanes = add(15, rows, add(14, [row], blocks))
        if warp.caller:
            add(5, [bytes(4 * 20) + struct.pack("<Q", warp.caller)], lanes)
    return elf(4, sections)
