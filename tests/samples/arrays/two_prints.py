"""Two prints with one label."""

import torch
import triton
import triton.language as tl


@triton.jit
def same_label():
    tl.device_print("x", tl.arange(0, 4))
    tl.device_print("x", tl.arange(0, 8) + 100)


same_label[(1,)]()
torch.cuda.synchronize()
