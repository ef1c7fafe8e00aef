# The programs that the layer's tests trace, and its checks against llama.cpp. doc/layer-checks.md gives their method.
LAYER_COMPUTE := $(BUILD)/tests/compute

$(BUILD)/gen/layer_test_shader.inc: tests/layer/add.comp
	@mkdir -p $(@D)
	$(call say,GLSL) $(GLSLC) -Werror -mfmt=c $< -o $@

$(call objects,tests/layer/gpu.c) run-linters: $(BUILD)/gen/layer_test_shader.inc

$(LAYER_COMPUTE): $(call objects,tests/layer/compute.c tests/layer/gpu.c)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(call libs_of,vulkan) -o $@

TEST_LAYERS := $(BUILD)/tests/layers

$(TEST_LAYERS)/losing.json $(TEST_LAYERS)/holding.json: $(TEST_LAYERS)/%.json: \
		$(call objects,tests/layer/%.c tests/layer/small_layer.c) tests/layer/manifest.json.in
	@mkdir -p $(@D)
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -shared $(filter %.o,$^) -o $(@D)/lib$*.so
	@sed 's/@NAME@/$*/' tests/layer/manifest.json.in >$@

$(BUILD)/tests/test_layer: | $(TEST_LAYERS)/losing.json $(LAYER_COMPUTE) $(LAYER) $(ANALYZER) $(BUILD)/tests/workload

# Behind the shim is a library with llama.cpp's names.
$(BUILD)/tests/libfake-llama.so: $(call objects,tests/layer/fake_llama.c)
	@mkdir -p $(@D)
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -shared -Wl,-soname,$(@F) $^ -o $@

$(BUILD)/tests/libplugin.so: $(call objects,tests/layer/plugin.c) $(BUILD)/tests/libfake-llama.so
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -shared -Wl,-rpath,'$$ORIGIN' $^ -o $@

$(BUILD)/tests/plugin-host: $(call objects,tests/layer/plugin_host.c) | $(BUILD)/tests/libplugin.so
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) $^ -o $@

$(BUILD)/tests/test_layer: | $(BUILD)/tests/plugin-host

# Without LTTng, as the shim is: its threads would be in the way of the test that forks.
$(BUILD)/tests/test_shim: $(call objects,tests/unit/test_shim.c tests/support/main.c) $(SHIM_OBJECTS) \
		$(BUILD)/tests/libfake-llama.so
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -Wl,-rpath,'$$ORIGIN' -Wl,--no-as-needed $^ \
		$(call libs_of,check) -o $@

$(BUILD)/tests/test_layer_parts: $(call objects,$(wildcard tracepoints/layer/ggml/*.c) \
	$(addprefix tracepoints/layer/,map.c plans.c sampler.c step.c))
$(BUILD)/tests/test_layer_parts: private TEST_LIBS += $(PROFILE_LIB) $(PROVIDER_LIB)

LAYER_MODELS = $(or $(MODELS),$(1:%=$(BENCH_MODELS)/%.q4_k_m.gguf))
LAYER_CHECK = $(PYTHON) -B tests/layer/$(1).py $(filter %.gguf,$^) --build $(BUILD) \
	--llama '$(or $(LLAMA_BIN),$(error give the folder of llama-bench and its fellows as LLAMA_BIN=...))'

.PHONY: check-layer bench-layer check-layer-server
check-layer: layer $(TEST_LAYERS)/holding.json $(call LAYER_MODELS,llama-3-8b qwen3-30b-a3b)
	@$(call LAYER_CHECK,against_logger)

bench-layer: layer $(call LAYER_MODELS,llama-3-8b)
	@$(call LAYER_CHECK,overhead)

check-layer-server: layer $(call LAYER_MODELS,llama-3-8b)
	@$(call LAYER_CHECK,server)
