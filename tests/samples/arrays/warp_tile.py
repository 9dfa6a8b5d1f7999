"""Has Warp compile a kernel that prints tiles to a cubin, with no GPU: warp_tile.py FOLDER."""

import sys

import warp as wp


@wp.func
def element(i: int):
    return wp.where(i == 15, wp.nan, float(10 * (i // 6) + i % 6) + 0.5)


@wp.kernel(enable_backward=False)
def tiles():
    flat = wp.tile_map(element, wp.tile_arange(24, dtype=int))
    print(wp.tile_reshape(flat, shape=(4, 6)))
    print(wp.tile_arange(5, dtype=int, storage="register"))
    print(wp.tile_reshape(flat, shape=(2, 3, 4)))


wp.set_module_options({"block_dim": 32})
wp.compile_aot_module(
    sys.modules[__name__], arch=90, module_dir=sys.argv[1], use_ptx=False, strip_hash=True
)
