"""Launches a JAX Pallas kernel five times. Launch N prints 1000 N plus each thread's offset."""

import jax
import numpy as np
from jax.experimental import pallas
from jax.experimental.pallas import triton


def stamp(values, result):
    advanced = values[...] + 1000
    result[...] = advanced
    pallas.debug_print("value:", advanced)


numbers = np.arange(4 * 128, dtype=np.int32)
tile = pallas.BlockSpec((128,), lambda block: (block,))
step = jax.jit(
    pallas.pallas_call(
        stamp,
        out_shape=jax.ShapeDtypeStruct(numbers.shape, numbers.dtype),
        grid=(4,),
        in_specs=[tile],
        out_specs=tile,
        compiler_params=triton.CompilerParams(num_warps=4),
    )
)
for _ in range(5):
    numbers = step(numbers).block_until_ready()
