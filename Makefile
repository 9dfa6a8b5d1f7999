# `make` builds build/cuscribe and build/libcuscribe.so. It needs no CUDA toolkit.

BUILD ?= build
CFLAGS ?= -O2 -g

# Third-party code is linked statically, so that build/ runs on any node and nothing of ours can
# displace the application's own copies. Packagers who want shared libraries set STATIC=0, or
# STATIC=shim to keep them out of the application's process only.
STATIC ?= 1
libraries = $(if $(filter 1 $2,$(STATIC)),$(patsubst %,-l:lib%.a,$1),$(patsubst %,-l%,$1))
SHIM_LIBS = $(call libraries,zstd lz4,shim) -ldl -pthread
TOOL_LIBS = $(ELFUTILS_LIBS) $(call libraries,deflate z zstd lz4 stdc++) -ldl -lm -pthread

# The static libraries of elfutils 0.192, as in Debian 13, do not link.
ELFUTILS_VERSION = $(shell echo _ELFUTILS_VERSION | $(CC) $(CPPFLAGS) -include elfutils/version.h -E -P - 2>/dev/null)
STATIC_ELFUTILS ?= $(if $(filter 192,$(ELFUTILS_VERSION)),0,$(STATIC))
ELFUTILS_LIBS = $(if $(filter 1,$(STATIC_ELFUTILS)),-l:libdw.a -l:libelf.a,-ldw -lelf)

WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings
OWN_CPPFLAGS = -D_GNU_SOURCE -Iinclude -Isrc
OWN_CFLAGS = -std=c11 -fPIC -fvisibility=hidden -pthread $(MACHINE_FLAGS) $(WARNINGS)

# Every x86 host of a GPU can count bits, and takes a prefetch for writing.
MACHINE_FLAGS := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),-mpopcnt -mprfchw)

SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(OWN_CFLAGS) $(SANITIZE_FLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)
LINK_SHIM = $(LINK) -shared -Wl,--version-script=src/shim/exports.map -Wl,-z,nodelete \
	-Wl,-Bsymbolic-functions

sources = $(sort $(shell find $(addprefix src/,$1) -name "*.[cS]"))
objects = $(patsubst src/%,$(BUILD)/obj/%.o,$(basename $(call sources,$1)))

# Everything but the two front ends. Each program takes from it only what it uses.
CORE_FOLDERS = $(filter-out cli shim device,$(notdir $(wildcard src/*)))
CORE = $(BUILD)/obj/core.a

.PHONY: all test-programs clean
all: $(BUILD)/cuscribe $(BUILD)/libcuscribe.so

# What the pytest folders run. Each folder's own .mk adds to it.
test-programs: all

$(BUILD)/cuscribe: $(call objects,cli) $(CORE)
	$(LINK) -o $@ $^ $(TOOL_LIBS)

$(BUILD)/libcuscribe.so: $(call objects,shim) $(CORE) src/shim/exports.map
	$(LINK_SHIM) -o $@ $(filter-out %.map,$^) $(SHIM_LIBS)

$(BUILD)/obj/shim/context/tap_ptx.o: $(wildcard src/device/*.ptx)
$(BUILD)/obj/cli/report/assets.o: $(wildcard src/cli/report/web/*)

$(CORE): $(call objects,$(CORE_FOLDERS))
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/%.o: src/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/obj/%.o: src/%.S
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# Only for the usual goals, since a single target may need fewer libraries.
ifneq ($(filter all install,$(or $(MAKECMDGOALS),all)),)
$(call objects,cli shim $(CORE_FOLDERS)): | $(BUILD)/obj/needs-met
endif

$(BUILD)/obj/needs-met:
	@scripts/check-build-needs '$(STATIC)' '$(STATIC_ELFUTILS)' $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)
	@mkdir -p $(@D) && touch $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
-include $(wildcard scripts/*.mk tests/*/*.mk)
