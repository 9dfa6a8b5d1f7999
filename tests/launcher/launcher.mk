# Programs for the tests of `cuscribe run`.

LAUNCHER_PROGRAMS = $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/launcher/*.c))

$(LAUNCHER_PROGRAMS): $(BUILD)/launcher/%: tests/launcher/%.c $(CORE)
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $< $(CORE)

test-programs: $(LAUNCHER_PROGRAMS)
