# The program that the tests of --print-arg and --watch run, on the stand-in driver.
# tests/gpu/gpu.mk has the GPU's.

include tests/standin/names.make

BUFFERS_SCRIPT = $(call standin_objects,$(wildcard tests/buffers/*.c) tests/support/fake_cubin.c) \
	$(CORE) $(STANDIN_DRIVER)

$(BUILD)/buffers/script: $(BUFFERS_SCRIPT)
	@mkdir -p $(@D)
	$(LINK) -rdynamic -o $@ $^ $(SHIM_LIBS)

$(BUILD)/buffers/script.so: $(BUFFERS_SCRIPT)
	@mkdir -p $(@D)
	$(LINK) -shared -o $@ $^ $(SHIM_LIBS)

test-programs: $(BUILD)/buffers/script $(BUILD)/buffers/script.so
