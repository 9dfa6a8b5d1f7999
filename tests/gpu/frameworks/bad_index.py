"""Indexes a tensor out of range, which trips a device assert."""

import torch

picked = torch.zeros(4, device="cuda")[torch.tensor([1, 7, 2], device="cuda")]
torch.cuda.synchronize()
