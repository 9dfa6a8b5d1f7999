# `make standin`: a libcuda that runs kernels on CPU threads, and a program to try it with.

include tests/standin/names.make

# Driver calls have parameters that a model has no use for. A fortified build would replace the
# vfprintf that the real driver calls.
STANDIN_CFLAGS = -Itests -Itests/standin -U_FORTIFY_SOURCE -Wno-unused-parameter \
	-Wno-format-nonliteral

# glibc frees a dlopened library's thread-local variables in another thread, under a lock that TSan
# cannot see. Those of this model are never freed.
STANDIN_CFLAGS += $(if $(filter thread,$(SANITIZE)),-ftls-model=initial-exec)

STANDIN_CUBINS = $(call standin_objects,tests/support/fake_cubin.c)

$(BUILD)/obj/standin/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(STANDIN_CFLAGS) -c -o $@ $<

# As in the real driver, calls from inside and cuGetProcAddress do not see a preload's symbols.
$(STANDIN_DRIVER): $(call standin_objects,$(wildcard tests/standin/driver/*.c) $(WARP_SOURCES)) \
		$(STANDIN_CUBINS) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,libcuda.so.1,-Bsymbolic,--exclude-libs,ALL -o $@ $^ $(SHIM_LIBS)

$(STANDIN)/demo: $(call standin_objects,tests/standin/demo.c) $(STANDIN_CUBINS) $(CORE) \
		$(STANDIN_DRIVER)
	$(LINK) -rdynamic -o $@ $^ $(SHIM_LIBS)

$(BUILD)/fuzz/fuzz_record: $(RIG_SOURCES:%.c=$(BUILD)/fuzz/%.o)

.PHONY: standin
standin: $(STANDIN)/demo

-include $(wildcard $(addprefix $(BUILD)/obj/standin/*/,*/*.d */*/*.d))
