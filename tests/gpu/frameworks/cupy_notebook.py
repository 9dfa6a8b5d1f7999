"""Launches a CuPy kernel twice, then reads the live log as a notebook's cell would."""

import subprocess
import sys
import time

import cupy

SOURCE = r"""
extern "C" __global__ void raw(int launch)
{
    printf("raw#%d b(%u,0,0) t(%u,0,0) 0\n", launch, blockIdx.x, threadIdx.x);
}
"""

kernel = cupy.RawKernel(SOURCE, "raw")
for launch in (1, 2):
    kernel((2,), (4,), (cupy.int32(launch),))
cupy.cuda.Device().synchronize()
time.sleep(1)
with open("cell", "w") as cell:
    subprocess.run(
        [sys.argv[1], "show", "--kernel", "raw", "--launch", "2"], stdout=cell, check=True
    )
