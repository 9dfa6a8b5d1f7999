"""Launches a Numba kernel twice. Each thread prints its launch, block and thread."""

import numpy

numpy.row_stack = numpy.vstack  # numba-cuda 0.30 still uses what NumPy 2.5 removed.

from numba import cuda  # noqa: E402


@cuda.jit
def count(launch):
    print(launch, cuda.blockIdx.x, cuda.threadIdx.x)


for launch in (1, 2):
    count[2, 4](launch)
cuda.synchronize()
