"""The PyTorch workload of scripts/bench. It takes requests and replies as workloads.cu does.

The third number of a reply is the time that importing PyTorch took.
"""

import importlib
import os
import sys
import time


def serve(replies: int) -> None:
    before = time.monotonic()
    torch = importlib.import_module("torch")
    importlib.import_module("torch._dynamo")  # The optimizer would import it later.
    imports = time.monotonic() - before
    layer = torch.nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    model = torch.nn.Sequential(torch.nn.Conv1d(128, 128, 3, padding=1), layer).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    batch = torch.randn(32, 128, 256, device="cuda")
    for request in sys.stdin:
        start = time.monotonic()
        for _ in range(int(request.split()[1])):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()
        os.write(replies, f"{start} {time.monotonic()} {imports}\n".encode())


if __name__ == "__main__":
    serve(int(sys.argv[1]))
