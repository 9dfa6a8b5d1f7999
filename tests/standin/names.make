# For rules that build on the stand-in driver, whichever fragment make reads first.

STANDIN = $(BUILD)/standin
STANDIN_DRIVER = $(STANDIN)/libcuda.so.1

standin_objects = $(patsubst %.c,$(BUILD)/obj/standin/%.o,$1)

# The device function's own tests need warps and a ring, but no driver.
WARP_SOURCES = tests/standin/warp.c src/device/tap.c src/device/buffers.c
RIG_SOURCES = tests/standin/rig.c $(WARP_SOURCES)
