"""The PyTorch workload of scripts/bench. It takes requests and replies as workloads.cu does.

`step COUNT` trains. Before that, `start 1` has a fork set CUDA up and take a first step.
"""

import ctypes
import functools
import os
import sys
import time
from collections.abc import Callable

import torch  # type: ignore[import-not-found, unused-ignore]
import torch._dynamo  # type: ignore[import-not-found, unused-ignore]  # Or each fork's optimizer would.


@functools.cache
def training_step() -> Callable[[], None]:
    layer = torch.nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    model = torch.nn.Sequential(torch.nn.Conv1d(128, 128, 3, padding=1), layer).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    batch = torch.randn(32, 128, 256, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def train(steps: int, replies: int) -> None:
    start = time.monotonic()
    for _ in range(steps):
        training_step()()
    torch.cuda.synchronize()
    os.write(replies, f"{start} {time.monotonic()} nan\n".encode())


def serve(replies: int) -> None:
    for request in sys.stdin:
        name, count = request.split()
        if name == "step":
            train(int(count), replies)
        elif os.fork() == 0:
            train(1, replies)
            ctypes.CDLL(None).exit(
                0
            )  # Python's own exit takes a second, and _exit leaves a log open.
        elif os.wait()[1]:
            sys.exit("a fork failed")


if __name__ == "__main__":
    serve(int(sys.argv[1]))
