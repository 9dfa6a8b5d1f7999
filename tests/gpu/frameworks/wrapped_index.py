"""A Triton kernel whose 32-bit offset wraps, beside launches of PyTorch and cuBLAS."""

import torch
import triton
import triton.language as tl


@triton.jit
def first_column(logits, out, stride):
    row = tl.program_id(0)
    tl.store(out + row, tl.load(logits + row * stride).to(tl.float32))


logits = torch.empty(17408, 128256, device="cuda", dtype=torch.bfloat16)
out = torch.zeros(len(logits), device="cuda")
weights = torch.zeros(256, 256, device="cuda")
for rows in (1024, len(logits)):
    weights @ weights
    out.mul_(2)
    first_column[(rows,)](logits, out, logits.stride(0))
    torch.cuda.synchronize()
