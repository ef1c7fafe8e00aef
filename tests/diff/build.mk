# What the tests of diff and fusions need, and diff's benchmarks.
SCRIPTED := $(BUILD)/tests/scripted

$(SCRIPTED): $(call objects,tests/diff/scripted.c) $(PROFILE_LIB) $(PROVIDER_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ -lm -o $@

$(addprefix $(BUILD)/tests/test_analyze_,diff fusions): | $(SCRIPTED) $(BUILD)/tests/workload $(ANALYZER)

PAIRS ?= 10
.PHONY: bench-diff
bench-diff: all
	@tests/diff/bench.sh $(BUILD) $(PAIRS) $(or $(COMMAND),$(error give what to record as COMMAND='...'))
