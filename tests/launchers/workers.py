"""Starts three workers in the way that its argument names. Each makes a CUDA context."""

import ctypes
import os
import sys
from pathlib import Path


def use_cuda(rank):
    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == 0
    assert cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0) == 0
    Path(f"{os.getpid()}.rank").write_text(str(rank))


def spawned(rank, variable):
    os.environ.update({variable: str(rank), "WORLD_SIZE": "3"})
    use_cuda(rank)


def in_fabric(fabric):
    use_cuda(fabric.global_rank)
    fabric.barrier()


if __name__ == "__main__":
    if sys.argv[1] == "spawn":
        import torch.multiprocessing

        torch.multiprocessing.spawn(spawned, (sys.argv[2],), nprocs=3)
    else:
        from lightning_fabric import Fabric

        Fabric(accelerator="cpu", devices=3, strategy=sys.argv[2]).launch(in_fabric)
