"""A Triton kernel prints 131,072 values, of which stock CUDA keeps about a fifth.

cuscribe run python3 triton_print.py
"""

import torch
import triton
import triton.language as tl

BLOCKS = 1024
BLOCK_SIZE = 128


@triton.jit
def show_values(values, size: tl.constexpr):
    offsets = tl.program_id(0) * size + tl.arange(0, size)
    tl.device_print("value", tl.load(values + offsets))


if __name__ == "__main__":
    numbers = torch.arange(BLOCKS * BLOCK_SIZE, dtype=torch.int32, device="cuda")
    show_values[(BLOCKS,)](numbers, BLOCK_SIZE)
    torch.cuda.synchronize()
