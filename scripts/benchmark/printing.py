"""Ways in which programs print arrays, each as commands for tests/cli/write_log.c."""

from collections.abc import Callable, Iterator

Printing = Callable[[int], Iterator[str]]

FIRST_THREAD = "0,0,0 0,0,0 a.cu:7"


def line(at: int, launch: str, origin: str, text: str) -> str:
    """`origin` is the block, the thread and the site."""
    escaped = text.replace(" ", "\\x20")
    return f"line {at // 32} {launch} {origin} 1 {escaped}"


def noise(at: int) -> float:
    return at * 2654435761 % 100000 / 1000


def element_a_thread(lines: int) -> Iterator[str]:
    """Launches of a million threads. The warps of 100 blocks take turns."""
    for at in range(lines):
        launch, place = divmod(at, 1_024_000)
        block = place // 25600 * 100 + place // 32 % 100
        thread = place % 25600 // 3200 * 32 + place % 32
        text = f"a[{block * 256 + thread}] = {noise(at):f}"
        yield line(at, f"k#{launch + 1}", f"{block},0,0 {thread},0,0 a.cu:7", text)


def small_matrix(lines: int) -> Iterator[str]:
    for at in range(lines):
        text = f"As[{at // 32 % 32}][{at % 32}] = {noise(at):f}"
        yield line(at, f"k#{at // 102400 + 1}", FIRST_THREAD, text)


def large_matrix(*, is_nan: bool) -> Printing:
    """One thread prints two million elements, again and again in one launch."""

    def printing(lines: int) -> Iterator[str]:
        for at in range(lines):
            value = "nan" if is_nan else f"{noise(at):f}"
            yield line(at, "k#1", FIRST_THREAD, f"As[{at // 1000 % 2000}][{at % 1000}] = {value}")

    return printing


def rows(width: int, decimals: int) -> Printing:
    def printing(lines: int) -> Iterator[str]:
        values = [f"{noise(at):.{decimals}f}" for at in range(100_000)]
        for at in range(lines):
            row = " ".join([values[(at * at + x * x) % 100_000] for x in range(width)])
            origin = f"{at // 65 % 1000},0,0 0,0,0 a.cu:7"
            yield line(at, f"k#{at // 65000 + 1}", origin, row if at % 65 else "tile:")

    return printing


def triton_tiles(lines: int) -> Iterator[str]:
    """Each launch prints a tile from each of 16 blocks, with NaNs from the 71st on."""
    for at in range(lines):
        launch, block, row, column = at // 32768 + 1, at // 2048 % 16, at // 64 % 32, at % 64
        value = "nan" if launch > 70 and at % 999 == 5 else noise(at)
        text = f"pid ({block}, 0, 0) idx ({row}, {column}) acc: {value}"
        yield line(at, f"k#{launch}", f"{block},0,0 {at % 128},0,0 a.py:7", text)


def labels(count: int) -> Printing:
    def printing(lines: int) -> Iterator[str]:
        for at in range(lines):
            origin = f"{at // 32},0,0 {at % 32},0,0 -"
            yield line(at, "k#1", origin, f"v{at % count}x={noise(at):f}")

    return printing


def buffers(height: int, width: int) -> Printing:
    """As --print-arg prints one."""

    def printing(lines: int) -> Iterator[str]:
        for at in range(lines):
            text = f"table.in[{at // width % height}][{at % width}] = {int(noise(at) * 10)}"
            yield line(at, f"k#{at // (height * width) + 1}", "- - print-arg:1", text)

    return printing


def interleaved_launches(lines: int) -> Iterator[str]:
    """No two lines in a row are of the same launch."""
    for at in range(lines):
        launch = f"k{at % 8}#{at // 80000 + 1}"
        yield line(at, launch, f"{at // 8 % 100},0,0 0,0,0 -", f"x={noise(at):f}")


PRINTINGS: dict[str, Printing] = {
    "an element a thread": element_a_thread,
    "a small matrix from one thread": small_matrix,
    "a large matrix from one thread": large_matrix(is_nan=False),
    "a large matrix of only NaNs": large_matrix(is_nan=True),
    "rows of 8 fractions": rows(8, 2),
    "rows of 16 small integers": rows(16, 0),
    "Triton's tiles": triton_tiles,
    "a thousand labels": labels(1000),
    "a million labels": labels(1_000_000),
    "small buffers": buffers(16, 8),
    "large buffers": buffers(256, 256),
    "interleaved launches": interleaved_launches,
}
