# The interpreter of generated programs, on the stand-in driver. tests/gpu/gpu.mk has the GPU's.

include tests/standin/names.make

$(BUILD)/planted/interpreter: $(call standin_objects,$(wildcard tests/planted/*.c) \
		tests/support/fake_cubin.c) $(CORE) $(STANDIN_DRIVER)
	@mkdir -p $(@D)
	$(LINK) -rdynamic -o $@ $^ $(SHIM_LIBS)

test-programs: $(BUILD)/planted/interpreter
