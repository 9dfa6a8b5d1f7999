"""Trains with cuBLAS, cuDNN and NCCL, and prints a digest of every weight."""

import hashlib
from pathlib import Path

import torch
from torch import distributed, nn

torch.use_deterministic_algorithms(True)
torch.manual_seed(1)
torch.cuda.set_device(0)
distributed.init_process_group("nccl", Path("store").resolve().as_uri(), rank=0, world_size=1)

model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 30 * 30, 10))
model.cuda()
images = torch.randn(32, 3, 32, 32, device="cuda")
targets = torch.randn(32, 10, device="cuda")
assert torch.backends.cudnn.is_acceptable(images)
for _ in range(20):
    model.zero_grad()
    (model(images) - targets).square().mean().backward()
    for weights in model.parameters():
        distributed.all_reduce(weights.grad, distributed.ReduceOp.AVG)
        weights.data -= 0.001 * weights.grad

flat = nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
assert flat.isfinite().all()
print("digest", hashlib.sha256(flat.numpy().tobytes()).hexdigest())
distributed.destroy_process_group()
