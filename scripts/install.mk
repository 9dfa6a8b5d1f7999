# `make install` and `make uninstall`.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
DATADIR ?= $(PREFIX)/share

# Only bash expands the tilde in PREFIX=~/.local, and the quotes below would keep it.
override PREFIX := $(if $(filter ~/%,$(firstword $(PREFIX))),$(subst ~/,$(HOME)/,$(PREFIX)),$(PREFIX))

# The library is for preloading, not for linking, so it stays off the linker's path.
OWN_LIBDIR = $(LIBDIR)/cuscribe
OWN_DOCDIR = $(DATADIR)/doc/cuscribe

relative_path = $(shell realpath -ms --relative-to='$1' '$2')
LAYOUT = -DTOOL_TO_LIBRARY='"$(call relative_path,$(BINDIR),$(OWN_LIBDIR))"' \
	-DLIBRARY_TO_TOOL='"$(call relative_path,$(OWN_LIBDIR),$(BINDIR))"'

# Rewritten only when it changes, so that `make install LIBDIR=...` rebuilds what it must.
$(BUILD)/obj/layout: FORCE
	@mkdir -p $(@D)
	@echo $(LAYOUT) | cmp -s - $@ || echo $(LAYOUT) > $@

$(BUILD)/obj/environment/locate.o: $(BUILD)/obj/layout
$(BUILD)/obj/environment/locate.o: OWN_CPPFLAGS += $(LAYOUT)

# The tool writes its own manual and completions. In a cross build, EMULATOR runs it.
GENERATED = $(addprefix $(BUILD)/share/,manual bash-completion zsh-completion)

$(GENERATED): $(BUILD)/cuscribe
	@mkdir -p $(@D)
	$(EMULATOR) $< --$(@F) > $@

# Calls $1 with each file's mode, source and place.
define each_installed_file
$(call $1,755,$(BUILD)/cuscribe,$(BINDIR)/cuscribe)
$(call $1,644,$(BUILD)/libcuscribe.so,$(OWN_LIBDIR)/libcuscribe.so)
$(call $1,644,$(BUILD)/share/manual,$(DATADIR)/man/man1/cuscribe.1)
$(call $1,644,$(BUILD)/share/bash-completion,$(DATADIR)/bash-completion/completions/cuscribe)
$(call $1,644,$(BUILD)/share/zsh-completion,$(DATADIR)/zsh/site-functions/_cuscribe)
$(call $1,644,LICENSE,$(OWN_DOCDIR)/LICENSE)
$(call $1,644,licenses/NOTICE,$(OWN_DOCDIR)/NOTICE)
$(call $1,644,licenses/LGPL-3,$(OWN_DOCDIR)/LGPL-3)
$(call $1,644,licenses/GPL-3,$(OWN_DOCDIR)/GPL-3)
endef

install_file = install -D -m $1 $2 '$(DESTDIR)$3'
remove_file = rm -f '$(DESTDIR)$3'
remove_folder = [ ! -d '$(DESTDIR)$1' ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)$1'

install: all $(GENERATED)
	$(call each_installed_file,install_file)

uninstall:
	$(call each_installed_file,remove_file)
	$(call remove_folder,$(OWN_LIBDIR))
	$(call remove_folder,$(OWN_DOCDIR))

.PHONY: install uninstall FORCE
.DELETE_ON_ERROR:
