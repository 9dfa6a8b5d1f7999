# `make standin`: a libcuda that runs kernels on CPU threads, and a program to try it with.

STANDIN = $(BUILD)/standin
STANDIN_DRIVER = $(STANDIN)/libcuda.so.1

# Driver calls have parameters that a model has no use for. Fortified C libraries would refuse the
# jumps between lanes' stacks, and replace the vfprintf that the real driver calls.
STANDIN_CFLAGS = -Isrc -Itests -Itests/standin -U_FORTIFY_SOURCE -Wno-unused-parameter \
	-Wno-format-nonliteral

standin_objects = $(patsubst %.c,$(BUILD)/obj/standin/%.o,$1)
WARP_OBJECTS = $(call standin_objects,tests/standin/warp.c src/device/tap.c)
STANDIN_CUBINS = $(call standin_objects,tests/support/fake_cubin.c)

$(BUILD)/obj/standin/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(STANDIN_CFLAGS) -c -o $@ $<

# As in the real driver, calls from inside and cuGetProcAddress do not see a preload's symbols.
$(STANDIN_DRIVER): $(call standin_objects,$(wildcard tests/standin/driver/*.c)) $(WARP_OBJECTS) \
		$(STANDIN_CUBINS) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,libcuda.so.1,-Bsymbolic,--exclude-libs,ALL -o $@ $^ $(SHIM_LIBS)

$(STANDIN)/demo: $(call standin_objects,tests/standin/demo.c) $(STANDIN_CUBINS) $(CORE) \
		$(STANDIN_DRIVER)
	$(LINK) -rdynamic -o $@ $^ $(SHIM_LIBS)

.PHONY: standin
standin: $(STANDIN)/demo

-include $(wildcard $(addprefix $(BUILD)/obj/standin/*/,*/*.d */*/*.d))
