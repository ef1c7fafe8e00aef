# What the tests of the operator's commands need.
ANALYZER_ARCHIVE := $(BUILD)/obj/tests/analyzer.a

$(ANALYZER_ARCHIVE): $(filter-out %/analyzer/main.o,$(ANALYZER_OBJECTS))
	@mkdir -p $(@D)
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/test_slow_runs: $(ANALYZER_ARCHIVE)
$(BUILD)/tests/test_slow_runs: private TEST_LIBS += $(PROFILE_LIB)
$(BUILD)/tests/test_operate: | $(BUILD)/tests/workload $(BUILD)/tests/stage $(ANALYZER) $(BUILD)/bin/infer-run

TEST_PROGRAMS += $(if $(SANITIZE),,tests/operate/test_deb.sh)

$(BUILD)/tests/test_analyze_rows: | $(ANALYZER)
