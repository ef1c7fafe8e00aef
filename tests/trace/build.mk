# The program that the session tests trace, and the benchmark of the tracer and the analyzer.
TRACE_WORKLOAD := $(BUILD)/tests/workload
TRACE_BENCH := $(BUILD)/tests/bench-trace

$(TRACE_WORKLOAD): $(call objects,tests/trace/workload.c tests/support/trace_model.c) $(LIBINFER) $(PROVIDER_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ -Wl,-rpath-link,$(BUILD)/lib $(call libs_of,jansson) -o $@

$(BUILD)/tests/plugin.so: $(call objects,tests/trace/plugin.c tests/support/trace_model.c) $(LIBINFER)
	@mkdir -p $(@D)
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) -shared -Wl,-rpath,'$$ORIGIN/../lib' $(LDFLAGS) $^ -o $@

$(BUILD)/tests/reload: $(call objects,tests/trace/reload.c) | $(BUILD)/tests/plugin.so
	$(call say,LINK) $(LINK) $^ -o $@

$(TRACE_BENCH): $(call objects,tests/trace/bench.c tests/support/trace_model.c) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(LIBINFER_LIBS) -o $@

$(addprefix $(BUILD)/tests/test_trace_,session record analyzer logger): | $(TRACE_WORKLOAD) $(ANALYZER)

$(addprefix $(BUILD)/tests/test_trace_,slices damage ctf2 program): | $(TRACE_WORKLOAD) $(ANALYZER)
$(BUILD)/tests/test_trace_program: | $(BUILD)/tests/reload $(BUILD)/bin/infer-run $(BUILD)/bin/infer-mkmodel

$(BUILD)/tests/test_trace_join: $(call objects,$(addprefix analyzer/,analysis.c message.c selection.c \
	$(addprefix read/,contexts.c detail.c id_map.c packed.c payloads.c ranges.c)))
$(BUILD)/tests/test_trace_join: private TEST_LIBS += $(PROFILE_LIB)

.PHONY: bench-trace
bench-trace: $(TRACE_BENCH) $(TRACE_WORKLOAD) $(ANALYZER)
	@tests/trace/bench.sh $(BUILD)

.PHONY: bench-analyzer bench-memory bench-damage
bench-analyzer: $(TRACE_WORKLOAD) $(ANALYZER)
	@tests/trace/bench-analyzer.sh $(BUILD) $(MILLIONS)

bench-memory: $(TRACE_WORKLOAD) $(ANALYZER)
	@tests/trace/bench-memory.sh $(BUILD)

bench-damage: $(BUILD)/tests/test_trace_damage
	@INFER_TEST_CORRUPTIONS=1000 CK_RUN_CASE=seeded $<
