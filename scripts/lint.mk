# clang-tidy, run by scripts/lint. A file is checked again only after it or a header has changed.
# The GPU tests are left out, because they need the headers of CUDA and of a JDK.

CLANG_TIDY ?= clang-tidy
tidy_sources = $(shell find src tests -name '*.c' -not -path 'tests/gpu/*')

.PHONY: tidy
tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(tidy_sources))

$(BUILD)/tidy/%.ok: % .clang-tidy $(shell find include src tests -name '*.h')
	@mkdir -p $(@D)
	@$(CLANG_TIDY) --quiet $< -- $(OWN_CPPFLAGS) $(LAYOUT) -Isrc -Itests -Itests/standin \
		-std=c11 -fno-caret-diagnostics
	@touch $@
