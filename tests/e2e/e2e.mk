# The programs that the end-to-end tests run on the stand-in driver.

include tests/standin/names.make

E2E = $(BUILD)/e2e

PLAYER_OBJECTS = $(call standin_objects,tests/support/fake_cubin.c tests/support/fake_fatbin.c \
	$(filter-out tests/e2e/player/door_%,$(wildcard tests/e2e/player/*.c)))

$(E2E)/player: $(call standin_objects,tests/e2e/player/door_opened.c)
$(E2E)/player-linked: $(call standin_objects,tests/e2e/player/door_linked.c) $(STANDIN_DRIVER)
$(E2E)/player $(E2E)/player-linked: $(PLAYER_OBJECTS) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -rdynamic -o $@ $(filter-out $(CORE),$^) $(CORE) $(SHIM_LIBS)

$(E2E)/early.so $(E2E)/uvm.so: $(E2E)/%.so: $(call standin_objects,tests/e2e/%.c)
	@mkdir -p $(@D)
	$(LINK) -shared -o $@ $^

$(E2E)/arguments: $(call standin_objects,tests/e2e/arguments.c tests/support/fake_cubin.c) $(CORE) \
		$(STANDIN_DRIVER)
	@mkdir -p $(@D)
	$(LINK) -rdynamic -o $@ $^ $(SHIM_LIBS)

test-programs: $(E2E)/arguments

# Always with line information, and with and without a frame pointer.
CALLERS = $(E2E)/caller-O0 $(E2E)/caller-O2 $(E2E)/libcaller.so
$(E2E)/caller-O0: CALLER_FLAGS = -O0
$(E2E)/libcaller.so: CALLER_FLAGS = -shared
$(CALLERS): tests/e2e/caller.c $(call standin_objects,tests/support/fake_cubin.c) $(CORE) $(STANDIN_DRIVER)
	@mkdir -p $(@D)
	$(COMPILE) -Itests -Itests/standin -g -O2 $(CALLER_FLAGS) $(LDFLAGS) -rdynamic -o $@ \
		$(filter-out %.h,$^) $(SHIM_LIBS)

# The test build of the tool and the library, whose time limits a test can shorten. An object goes
# before the archive's, so $(BUILD)/cuscribe and $(BUILD)/libcuscribe.so stay as users get them.
HASTE = $(call standin_objects,tests/support/haste.c)

$(BUILD)/hasty/libcuscribe.so: $(HASTE) $(call objects,shim) $(CORE)
	@mkdir -p $(@D)
	$(LINK_SHIM) -o $@ $^ $(SHIM_LIBS)

$(BUILD)/hasty/cuscribe: $(HASTE) $(call objects,cli) $(CORE) | $(BUILD)/hasty/libcuscribe.so
	$(LINK) -o $@ $^ $(TOOL_LIBS)

FAILING_CALLS = $(shell sed -n 's/^FAILING.\([a-z_]*\),.*/\1/p' tests/e2e/failing.c)

$(E2E)/failing/libcuscribe.so: $(call standin_objects,tests/e2e/failing.c) $(call objects,shim) $(CORE)
	@mkdir -p $(@D)
	$(LINK_SHIM) $(FAILING_CALLS:%=-Wl,--wrap=%) -o $@ $^ $(SHIM_LIBS)

# The tool and the library each look for the other beside themselves.
$(E2E)/failing/cuscribe: $(BUILD)/cuscribe $(E2E)/failing/libcuscribe.so
	cp $< $@

$(E2E)/failing-recorder/cuscribe: $(call standin_objects,tests/e2e/failing.c) $(call objects,cli) \
		$(HASTE) $(CORE) $(BUILD)/hasty/libcuscribe.so
	@mkdir -p $(@D)
	cp $(BUILD)/hasty/libcuscribe.so $(@D)
	$(LINK) $(FAILING_CALLS:%=-Wl,--wrap=%) -o $@ $(filter-out %.so,$^) $(TOOL_LIBS)

test-programs: standin $(CALLERS) $(E2E)/early.so $(E2E)/player $(E2E)/player-linked $(E2E)/failing/cuscribe \
	$(E2E)/failing-recorder/cuscribe $(E2E)/uvm.so $(BUILD)/hasty/cuscribe
