"""The arrays that `cuscribe tile` rebuilds, and their pictures. This module needs NumPy."""

from __future__ import annotations

import base64
import html
import struct
import zlib
from typing import Any

import numpy

RAMP = [(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)]
NAN_COLOUR = (255, 0, 0)
INFINITY_COLOUR = (255, 0, 255)
LONGEST_SIDE = 512  # Pixels.
LARGEST_CELL = 24  # Pixels.
WRAP = 64  # Elements in a row of a flat array's picture.
# As for the heat maps of `cuscribe tile`: of at least FEWEST values, one in TAIL at each end is an
# outlier if it lies over OUTLIER_SPANS times the range of the rest beyond them.
FEWEST, TAIL, OUTLIER_SPANS = 8, 20, 3


class Tile(numpy.ndarray):  # type: ignore[misc]
    """An ordinary array, which a notebook shows as a picture."""

    label = ""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        return array.view(numpy.ndarray)[()]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        if not self.size or self.dtype.kind not in "biuf":
            return {}
        values = numpy.asarray(self, dtype=float)
        image = base64.b64encode(png(paint(values))).decode()
        caption = html.escape(f"{self.label} {self.shape}: {legend(values)}")
        page = f'<div>{caption}</div><img alt="{caption}" src="data:image/png;base64,{image}">'
        return {"image/png": image, "text/html": page}


def load(path: str, label: str) -> Tile:
    tile: Tile = numpy.load(path).view(Tile)
    tile.label = label
    return tile


def without_outliers(finite: Any) -> Any:
    if finite.size < FEWEST:
        return finite
    tail = -(-finite.size // TAIL)
    low, high = map(float, numpy.sort(finite)[[tail, -1 - tail]])
    reach = OUTLIER_SPANS * (high - low)
    return finite[(finite >= low - reach) & (finite <= high + reach)] if reach else finite


def legend(values: Any) -> str:
    finite = values[numpy.isfinite(values)]
    usual = without_outliers(finite)
    parts = [f"{usual.min():g} (dark) to {usual.max():g} (yellow)"] if finite.size else []
    if usual.size < finite.size:
        parts.append(
            f"{finite.size - usual.size:,} far outside ({finite.min():g} to {finite.max():g})"
        )
    for name, test in (("NaN (red)", numpy.isnan), ("infinite (magenta)", numpy.isinf)):
        if count := int(test(values).sum()):
            parts.append(f"{count:,} {name}")
    return ", ".join(parts)


def flatten(values: Any) -> Any:
    """Reshapes to two axes: the last axis runs across, and all others down."""
    if values.ndim >= 2:
        return values.reshape(-1, values.shape[-1])
    return values.reshape(-1, WRAP if values.size % WRAP == 0 else values.size)


def shrink(values: Any) -> Any:
    """A pixel that stands for several elements takes their largest, so one NaN still shows."""
    values = numpy.where(numpy.isinf(values), numpy.inf, values)
    for axis, size in enumerate(values.shape):
        starts = numpy.arange(0, size, -(-size // LONGEST_SIDE))
        values = numpy.maximum.reduceat(values, starts, axis=axis)
    return values


def paint(values: Any) -> Any:
    # Halved, so that their spread cannot overflow.
    finite = without_outliers(values[numpy.isfinite(values)]) / 2
    least, most = (finite.min(), finite.max()) if finite.size else (0, 0)
    cells = shrink(flatten(values))
    halves = numpy.where(numpy.isfinite(cells), cells / 2, least).clip(least, most)
    shares = (halves - least) / (most - least or 1)
    stops = numpy.linspace(0, 1, len(RAMP))
    pixels = numpy.dstack([numpy.interp(shares, stops, channel) for channel in zip(*RAMP)])
    pixels[numpy.isnan(cells)] = NAN_COLOUR
    pixels[numpy.isinf(cells)] = INFINITY_COLOUR
    zoom = min(LONGEST_SIDE // max(cells.shape), LARGEST_CELL)
    thinnest = [max(zoom, -(-LARGEST_CELL // size)) for size in cells.shape]
    return pixels.astype(numpy.uint8).repeat(thinnest[0], axis=0).repeat(thinnest[1], axis=1)


def png(pixels: Any) -> bytes:
    def chunk(content: bytes) -> bytes:
        return struct.pack(f">I{len(content)}sI", len(content) - 4, content, zlib.crc32(content))

    height, width, _ = pixels.shape
    header = b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, rows, b"IEND")))
