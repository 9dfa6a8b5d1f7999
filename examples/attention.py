"""Sliding-window attention in Triton, with a bug that makes NaNs. docs/values.md finds it.

Usage: python attention.py [NUM_WARPS [OUTPUT.npy]]
"""

import sys

import numpy
import torch
import triton
import triton.language as tl

HEADS, LENGTH, WIDTH, WINDOW, TILE = 2, 64, 16, 24, 16


@triton.jit
def attend(queries, keys, values, result, length, window, width: tl.constexpr, tile: tl.constexpr):
    first = tl.program_id(0) * tile
    rows = (first + tl.arange(0, tile))[:, None]
    head = tl.program_id(1) * length * width + tl.arange(0, width)[None, :]
    q = tl.load(queries + head + rows * width)
    peak = tl.full([tile], float("-inf"), tl.float32)
    total = tl.zeros([tile], tl.float32)
    mixed = tl.zeros([tile, width], tl.float32)
    for start in range(tl.maximum(first - window, 0) // tile * tile, first + tile, tile):
        columns = start + tl.arange(0, tile)
        k = tl.load(keys + head + columns[:, None] * width)
        v = tl.load(values + head + columns[:, None] * width)
        visible = (columns[None, :] <= rows) & (columns[None, :] > rows - window)
        scores = tl.where(visible, tl.dot(q, tl.trans(k)) / 4, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        tl.device_print("start", start)
        tl.device_print("scores", scores)
        tl.device_print("peak", new_peak)
        tl.device_print("weights", weights)
        decay = tl.exp(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        mixed = mixed * decay[:, None] + tl.dot(weights, v)
        peak = new_peak
    out = mixed / total[:, None]
    tl.device_print("out", out)
    tl.store(result + head + rows * width, out)


def main(warps="4", saved=None):
    torch.manual_seed(0)
    q, k, v, out = torch.randn(4, HEADS, LENGTH, WIDTH, device="cuda")
    attend[(LENGTH // TILE, HEADS)](q, k, v, out, LENGTH, WINDOW, WIDTH, TILE, num_warps=int(warps))
    print("rows with a NaN:", out.isnan().any(2).sum().item(), file=sys.stderr)
    if saved:
        numpy.save(saved, out.cpu().numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
