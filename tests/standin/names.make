# For rules that build on the stand-in driver, whichever fragment make reads first.

STANDIN = $(BUILD)/standin
STANDIN_DRIVER = $(STANDIN)/libcuda.so.1

standin_objects = $(patsubst %.c,$(BUILD)/obj/standin/%.o,$1)
