# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target; see fuzz.h. `make fuzz` runs them all, and
# `make fuzz-NAME` runs one. A run starts from the target's seeds alone and is bounded by a count,
# not by time, so that it can be repeated. Findings and the last corpus stay in $(FUZZ_BUILD).

FUZZ_CC ?= clang
FUZZ_SEED ?= 1
# Learning from comparisons pays in a long run, but some compare addresses, which vary.
FUZZ_USE_CMP ?= 0
FUZZ_RUNS = 20000
# These take milliseconds for each input.
fuzz-core fuzz-deflate fuzz-fatbin fuzz-log: FUZZ_RUNS = 1500
FUZZ_BUILD = $(BUILD)/fuzz
FUZZ_FLAGS = -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

fuzz_names = $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
fuzz_programs = $(fuzz_names:%=$(FUZZ_BUILD)/fuzz_%)
fuzz_sources = $(call sources,$(CORE_FOLDERS)) $(wildcard tests/support/fake_*.c)

$(FUZZ_BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(OWN_CPPFLAGS) $(LAYOUT) -Itests $(OWN_CFLAGS) $(FUZZ_FLAGS) \
		-fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZ_BUILD)/core.a: $(fuzz_sources:%.c=$(FUZZ_BUILD)/%.o)
	rm -f $@
	$(AR) qcs $@ $^

# -no-pie, since the seeds of fuzz_record hold addresses of strings.
$(fuzz_programs): $(FUZZ_BUILD)/%: $(FUZZ_BUILD)/tests/fuzz/%.o $(FUZZ_BUILD)/tests/fuzz/seeds.o \
		$(FUZZ_BUILD)/core.a
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -no-pie -o $@ $(filter %.o,$^) \
		$(filter %.a,$^) $(TOOL_LIBS)

.PHONY: fuzz $(fuzz_names:%=fuzz-%)
fuzz: $(fuzz_names:%=fuzz-%)

$(fuzz_names:%=fuzz-%): fuzz-%: $(FUZZ_BUILD)/fuzz_%
	@rm -rf $<.corpus && mkdir $<.corpus
	@FUZZ_CORPUS=$<.corpus $< -seed=$(FUZZ_SEED) -runs=$(FUZZ_RUNS) -reload=0 -len_control=0 \
		-use_cmp=$(FUZZ_USE_CMP) -timeout=30 -artifact_prefix=$<. $<.corpus >$<.log 2>&1 || { tail -n 60 $<.log; exit 1; }
	@echo "fuzz_$*: $$(grep DONE $<.log)"

-include $(wildcard $(FUZZ_BUILD)/*/*/*.d $(FUZZ_BUILD)/*/*/*/*.d)
