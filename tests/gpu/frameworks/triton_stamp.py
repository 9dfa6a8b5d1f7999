"""Launches a Triton kernel in a CUDA graph (`graph`) or under torch.compile (`compile`)."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def stamp(values):
    """Launch N prints 1000 N plus each thread's offset."""
    offsets = tl.program_id(0) * 128 + tl.arange(0, 128)
    advanced = tl.load(values + offsets) + 1000
    tl.store(values + offsets, advanced)
    tl.device_print("value", advanced)


def step(values):
    stamp[(4,)](values)
    return values * 2


def replay_between_plain_launches(values):
    step(values)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(values)
    graph.replay()
    graph.replay()
    step(values)
    graph.replay()


def run_compiled(values):
    compiled = torch.compile(step, fullgraph=True)
    for _ in range(5):
        compiled(values)


if __name__ == "__main__":
    run = {"graph": replay_between_plain_launches, "compile": run_compiled}[sys.argv[1]]
    run(torch.arange(4 * 128, dtype=torch.int32, device="cuda"))
    torch.cuda.synchronize()
