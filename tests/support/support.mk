# Builders of test input, shared by the unit tests, the fuzz targets and the stand-in driver.

$(BUILD)/obj/support/%.o: tests/support/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

SCARCE_MEMORY_FLAGS = $(foreach name,malloc calloc realloc strdup strndup,-Wl,--wrap=$(name))

support_users = $(patsubst %,$(BUILD)/unit/test_%,cubin fatbin format line_table names)
$(support_users): $(patsubst %,$(BUILD)/obj/support/%.o,fake_cubin fake_fatbin scarce_memory)
$(support_users): LINK += $(SCARCE_MEMORY_FLAGS)
