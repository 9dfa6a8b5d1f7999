"""buffers.py NAME: a bug that --print-arg or cuscribe.watch() is to show."""

import json
import sys

import torch
import triton
import triton.language as tl

import cuscribe


@triton.jit
def fill_slots(slots, count: tl.constexpr):
    tl.store(slots + tl.arange(0, count), 1.0)


@triton.jit
def lookup(pages, table, out):
    at = tl.program_id(0) * 8 + tl.arange(0, 8)
    tl.store(out + at, tl.load(pages + tl.load(table + at).to(tl.int64) * 4096))


def trampled():
    both = torch.zeros(1024, device="cuda", dtype=torch.uint8)
    work, ids = both[:512].view(torch.float32), both[512:].view(torch.int64)
    with cuscribe.watch(ids, "ids") as changes:
        work.add_(1)
        fill_slots[(1,)](work, 256)  # `work` has room for 128.
        work.add_(1)
    assert [line.kernel for line in changes] == ["fill_slots"], changes
    assert changes[0].text.startswith("ids changed in 64 elements, first [0] from 0 to ")


def overflow():
    left = torch.ones(64, 256, device="cuda", dtype=torch.half)
    right, out = torch.ones(256, 256, device="cuda", dtype=torch.half), torch.zeros_like(left)
    with cuscribe.watch(out, "out") as changes:
        for step in range(4):
            right[:, 77] = 2500 if step == 2 else step
            torch.matmul(left, right, out=out)
            out.mul_(0.5)
    (line,) = changes.filter(grep="new infinit")
    assert line.text.endswith("; 64 new infinities, first [0][77]"), line
    assert line.kernel == changes[0].kernel, changes


def every_type():
    names = "int8 int16 int32 int64 uint8 half bfloat16 float double float8_e4m3fn float8_e5m2"
    for name in names.split():
        tensor = torch.zeros(3, 1000, device="cuda").to(getattr(torch, name))
        with cuscribe.watch(tensor) as changes:
            tensor[2, 7:9] = torch.full((2,), 3.0, device="cuda").to(tensor.dtype)
        (line,) = changes
        assert line.text.replace(".0", "").endswith("2 elements, first [2][7] from 0 to 3"), line


def forked_capture():
    tensor, other = torch.zeros(1 << 18, device="cuda"), torch.zeros(1 << 24, device="cuda")
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    fill_slots[(1,)](other, 256)
    with cuscribe.watch(tensor) as changes:
        with torch.cuda.graph(graph):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                other.sin_()
            fill_slots[(1,)](tensor, 256)
            torch.cuda.current_stream().wait_stream(side)
        graph.replay()
        graph.replay()
    assert [(line.kernel, line.launch) for line in changes] == [("fill_slots", 2)], changes


def bad_table():
    pages, out = torch.zeros(4096, device="cuda"), torch.zeros(16, 8, device="cuda")
    table = torch.zeros(16, 8, device="cuda", dtype=torch.int32)
    lookup[(16,)](pages, table, out)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        lookup[(16,)](pages, table, out)
    for step in range(9):
        table[11, 6] = 0x3F800000 * (step == 5)
        graph.replay()
        torch.cuda.synchronize()


def bad_layer():
    pages, out = torch.zeros(4096, device="cuda"), torch.zeros(16, 8, device="cuda")
    tables = torch.zeros(8, 16, 8, device="cuda", dtype=torch.int32)
    lookup[(16,)](pages, tables[0], out)
    out.add_(1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for layer, table in enumerate(tables):
            with torch.cuda.nvtx.range(f"layer {layer}"):
                lookup[(16,)](pages, table, out)
                out.add_(1)
    tables[5, 11, 6] = 0x3F800000
    graph.replay()
    torch.cuda.synchronize()


def gemm():
    """Ends in a fault, so that the log has the GEMM's arguments."""
    torch.manual_seed(0)
    left, right = torch.randn(64, 32, device="cuda"), torch.randn(32, 48, device="cuda")
    table = torch.full((8,), 0x3F800000, device="cuda", dtype=torch.int32)
    print(json.dumps([left.data_ptr(), left.flatten().tolist()]), flush=True)
    lookup[(1,)](left, table, left @ right)
    torch.cuda.synchronize()


globals()[sys.argv[1]]()
