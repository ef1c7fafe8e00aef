# Without LTTng, as the shim is: its threads would be in the way of the test that forks.
$(BUILD)/tests/test_shim: $(call objects,tests/unit/test_shim.c tests/support/main.c) \
		$(filter-out %/load.o,$(SHIM_OBJECTS)) $(BUILD)/tests/libfake-llama.so
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -Wl,-rpath,'$$ORIGIN' -Wl,--no-as-needed $^ \
		$(call libs_of,check) -o $@

$(BUILD)/tests/test_layer_parts $(BUILD)/tests/test_graph_match: $(call objects,$(wildcard tracepoints/layer/ggml/*.c) \
	$(addprefix tracepoints/layer/,describe.c map.c plans.c sampler.c script.c step.c))

$(call objects,tests/unit/test_shader.c): $(BUILD)/gen/layer_usual_shader.inc

$(BUILD)/tests/test_model_runs: $(call objects,$(wildcard tests/unit/model_runs/*.c))
