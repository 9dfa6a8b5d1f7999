"""Starts three workers in the way that its argument names. Each makes a CUDA context."""

import ctypes
import os
import sys
from pathlib import Path


def make_context():
    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == 0
    assert cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0) == 0


def use_cuda(rank):
    make_context()
    Path(f"{os.getpid()}.rank").write_text(str(rank))


def spawned(rank, way):
    task = int(os.environ.get("OMPI_COMM_WORLD_RANK", "0"))
    if way == "global-RANK":
        rank += 3 * task
        os.environ.update(RANK=str(rank), WORLD_SIZE="6", MASTER_PORT="29500")
    elif way != "nothing":
        os.environ.update({way: str(rank), "WORLD_SIZE": "3", "MASTER_PORT": str(29500 + task)})
    use_cuda(rank)


def in_fabric(fabric):
    use_cuda(fabric.global_rank)
    fabric.barrier()


if __name__ == "__main__":
    if sys.argv[1] == "spawn":
        import torch.multiprocessing

        if "after-cuda" in sys.argv:
            make_context()
        torch.multiprocessing.spawn(spawned, (sys.argv[2],), nprocs=3)
    else:
        from lightning_fabric import Fabric

        Fabric(accelerator="cpu", devices=3, strategy=sys.argv[2]).launch(in_fabric)
