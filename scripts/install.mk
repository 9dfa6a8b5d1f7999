# Where things are installed.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib

# The library is for preloading, not for linking, so it stays off the linker's path.
OWN_LIBDIR = $(LIBDIR)/cuscribe

relative_path = $(shell realpath -ms --relative-to='$1' '$2')
LAYOUT = -DTOOL_TO_LIBRARY='"$(call relative_path,$(BINDIR),$(OWN_LIBDIR))"' \
	-DLIBRARY_TO_TOOL='"$(call relative_path,$(OWN_LIBDIR),$(BINDIR))"'

# Rewritten only when it changes, so that `make install LIBDIR=...` rebuilds what it must.
$(BUILD)/obj/layout: FORCE
	@mkdir -p $(@D)
	@echo $(LAYOUT) | cmp -s - $@ || echo $(LAYOUT) > $@

$(BUILD)/obj/common/locate.o: $(BUILD)/obj/layout
$(BUILD)/obj/common/locate.o: OWN_CPPFLAGS += $(LAYOUT)

.PHONY: FORCE
