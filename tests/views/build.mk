# The tests of the report and the timeline.
$(BUILD)/tests/stage: $(call objects,tests/views/stage.c) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ -o $@

$(addprefix $(BUILD)/tests/test_analyze_,html timeline): | $(BUILD)/tests/stage $(BUILD)/tests/workload $(ANALYZER)
$(BUILD)/tests/test_analyze_html: $(call objects,tests/views/browser.c analyzer/html/series.c)
$(BUILD)/tests/test_analyze_html: private TEST_LIBS += $(SUPPORT_ARCHIVE) $(PROFILE_LIB) $(call libs_of,$(TEST_PACKAGES))
