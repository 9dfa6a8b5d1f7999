# Each tests/FOLDER/test_NAME.c, at any depth, is a Check program: $(BUILD)/unit/FOLDER/test_NAME.

include tests/standin/names.make

UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/unit/%,$(sort $(shell find tests -name 'test_*.c')))
UNIT_OBJECTS = $(BUILD)/obj/unit
UNIT_SUPPORT = $(UNIT_OBJECTS)/support.a

# Check's macros do not pass the conversion and format warnings that the source is held to.
TEST_CFLAGS = -Itests -Itests/support -Wno-conversion -Wno-format -Wno-format-nonliteral \
	-Wno-format-security
SCARCE_MEMORY_FLAGS = $(foreach name,malloc calloc realloc strdup strndup,-Wl,--wrap=$(name))

$(UNIT_OBJECTS)/%.o: tests/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(TEST_CFLAGS) -c -o $@ $<

# An archive, so that each program takes only the helpers that it uses.
$(UNIT_SUPPORT): $(call standin_objects,$(wildcard tests/support/fake_*.c) $(RIG_SOURCES))
	@mkdir -p $(@D)
	rm -f $@
	$(AR) qcs $@ $^

$(UNIT_TESTS): $(BUILD)/unit/%: $(UNIT_OBJECTS)/%.o $(UNIT_OBJECTS)/support/unit_main.o \
		$(UNIT_OBJECTS)/support/scarce_memory.o $(UNIT_SUPPORT) $(CORE)
	@mkdir -p $(@D)
	$(LINK) $(SCARCE_MEMORY_FLAGS) -o $@ $(filter %.o,$^) $(UNIT_SUPPORT) $(CORE) $(TOOL_LIBS) \
		$(shell pkg-config --libs check)

$(BUILD)/unit/recorder/test_pool: LINK += -Wl,--wrap=pthread_create

# The same tests, of the code that hosts other than x86 get. An object goes before the archive's.
$(BUILD)/unit/log/test_deflate_portable: $(UNIT_OBJECTS)/log/portable_deflate.o
$(UNIT_OBJECTS)/log/portable_deflate.o: src/log/write/deflate.c src/log/write/deflate.h
	@mkdir -p $(@D)
	$(COMPILE) -U__SSE2__ -c -o $@ $<

.PHONY: unit-tests test-unit
unit-tests: $(UNIT_TESTS)

# A target for each program, so that `make -j` runs them side by side, and `make -k` runs them all.
.PHONY: $(UNIT_TESTS:=.run)
test-unit: $(UNIT_TESTS:=.run)

$(UNIT_TESTS:=.run): %.run: %
	@$<

-include $(wildcard $(UNIT_TESTS:$(BUILD)/unit/%=$(UNIT_OBJECTS)/%.d))
