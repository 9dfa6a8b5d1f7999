"""Builds a PyTorch C++ extension in the current folder, and calls it twice."""

from pathlib import Path

import torch
from torch.utils import cpp_extension

SOURCES = Path(__file__).resolve().parents[1] / "sources"

cpp_extension.load(
    "extension",
    [str(SOURCES / "extension.cpp"), str(SOURCES / "extension_kernel.cu")],
    build_directory=str(Path.cwd()),
    is_python_module=False,
)
for launch in (1, 2):
    torch.ops.extension.speak(torch.tensor([launch], dtype=torch.int32, device="cuda"))
torch.cuda.synchronize()
