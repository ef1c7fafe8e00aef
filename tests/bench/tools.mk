# Benchmarks of the tracer and the analyzer, and the layer's checks against llama.cpp.
$(BUILD)/tests/bench-trace: $(call objects,tests/bench/tracer.c tests/support/trace_model.c) $(LIBINFER_ARCHIVE) \
		$(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(LIBINFER_LIBS) -o $@

.PHONY: bench-trace bench-analyzer bench-memory bench-damage bench-diff bench-growth
bench-trace: $(BUILD)/tests/bench-trace $(BUILD)/tests/workload $(ANALYZER)
	@tests/bench/tracer.sh $(BUILD)

bench-analyzer: $(BUILD)/tests/workload $(ANALYZER)
	@tests/bench/analyzer.sh $(BUILD) $(MILLIONS)

bench-memory: $(BUILD)/tests/workload $(ANALYZER)
	@tests/bench/memory.sh $(BUILD)

bench-damage: $(BUILD)/tests/test_trace_damage
	@INFER_TEST_CORRUPTIONS=1000 CK_RUN_CASE=seeded $<

bench-growth: all test-programs
	@for part in processes diff record; do tests/bench/$$part-growth.sh $(BUILD) || exit; done

$(BUILD)/tests/bench-history: $(call objects,tests/bench/history.c tests/support/served.c) $(ANALYZER_ARCHIVE) $(PROFILE_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(call libs_of,$(ANALYZER_PACKAGES)) -lm -o $@

.PHONY: bench-history bench-changes check-exports check-sensors
bench-history: $(BUILD)/tests/bench-history $(ANALYZER)
	@tests/bench/history.sh $(BUILD)

bench-changes: $(BUILD)/tests/test_changes
	@INFER_TEST_HISTORIES=60 CK_RUN_CASE=seeded $<

PPROF ?= go tool pprof
check-exports: $(ANALYZER)
	@PYTHON='$(PYTHON)' PPROF='$(PPROF)' tests/bench/exports.sh $(BUILD)

check-sensors: all
	@$(PYTHON) -B tests/bench/sensors.py $(BUILD)/bin $(or $(COMMAND),$(error give what to record as COMMAND='...'))

PAIRS ?= 10
bench-diff: all
	@tests/bench/diff.sh $(BUILD) $(PAIRS) $(or $(COMMAND),$(error give what to record as COMMAND='...'))

LAYER_MODELS = $(or $(MODELS),$(1:%=$(BENCH_MODELS)/%.q4_k_m.gguf))
LAYER_CHECK = $(PYTHON) -B tests/bench/layer/$(1).py $(filter %.gguf,$^) --build $(BUILD) \
	--llama '$(or $(LLAMA_BIN),$(error give the folder of llama-bench and its fellows as LLAMA_BIN=...))'

.PHONY: check-layer-graphs check-layer-programs
.PHONY: check-layer bench-layer check-layer-server check-layer-requests
check-layer: layer $(BUILD)/tests/layers/holding.json $(call LAYER_MODELS,llama-3-8b qwen3-30b-a3b)
	@$(call LAYER_CHECK,against_logger) $(OPTIONS)

TAKING_TURNS := $(BUILD)/tests/libtaking_turns.so
$(TAKING_TURNS): $(call objects,tests/bench/layer/taking_turns.c) $(PROVIDER_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK_SHARED) -Wl,--no-as-needed,-rpath,'$$ORIGIN/../lib' $^ -o $@

bench-layer: layer $(TAKING_TURNS) $(call LAYER_MODELS,llama-3.2-1b llama-3-8b qwen3-30b-a3b)
	@$(call LAYER_CHECK,overhead) $(OPTIONS)

.PHONY: bench-layer-host check-layer-clock check-layer-shaders
bench-layer-host: layer $(BUILD)/tests/layers/skipping.json $(call LAYER_MODELS,llama-3.2-1b)
	@$(call LAYER_CHECK,instructions) $(OPTIONS)

.PHONY: check-layer-gpu
check-layer-gpu: layer $(TAKING_TURNS) $(BUILD)/tests/layers/slowing.json \
		$(call LAYER_MODELS,llama-3.2-1b llama-3-8b qwen3-30b-a3b)
	@$(call LAYER_CHECK,on_gpu) $(OPTIONS)

check-layer-clock: layer $(BUILD)/tests/layers/slowing.json $(call LAYER_MODELS,llama-3.2-1b llama-3-8b)
	@$(call LAYER_CHECK,clock) $(OPTIONS)

check-layer-shaders: $(BUILD)/tests/patch-shaders
	@BUILD=$(BUILD) tests/system/test_patched_shaders.sh $(or $(LIBRARIES),$(error give each libggml-vulkan.so in LIBRARIES=...))

check-layer-server: layer $(call LAYER_MODELS,llama-3-8b)
	@$(call LAYER_CHECK,server)

check-layer-graphs: layer $(call LAYER_MODELS,qwen3-30b-a3b)
	@$(call LAYER_CHECK,graphs) $(OPTIONS)

check-layer-programs: layer $(call LAYER_MODELS,llama-3.2-1b)
	@$(PYTHON) -B tests/bench/layer/programs.py $(filter %.gguf,$^) --build $(BUILD) \
		--ollama '$(or $(OLLAMA),ollama)' --whisper-bench '$(or $(WHISPER_BENCH),whisper-bench)'

NEWER_PRESETS := $(addprefix tiny-,gemma3 gemma4 gemma4-moe gpt-oss qwen35 qwen35moe deepseek2)
$(patsubst %,$(BENCH_MODELS)/%.gguf,micro $(NEWER_PRESETS)): $(BENCH_MODELS)/%.gguf: | $(BUILD)/bin/infer-mkmodel
	@mkdir -p $(@D)
	$(call say,MODEL) $(BUILD)/bin/infer-mkmodel $* $@

.PHONY: check-layer-flops
check-layer-flops: all $(or $(MODELS),$(NEWER_PRESETS:%=$(BENCH_MODELS)/%.gguf))
	@$(call LAYER_CHECK,against_libinfer)

check-layer-requests: layer $(or $(MODELS),$(BENCH_MODELS)/micro.gguf)
	@$(call LAYER_CHECK,server_requests)

MONITOR_CHECK = PATH="$$PATH:$(CURDIR)/.deps/promtool" tests/system/private-daemon.sh $(PYTHON) -B tests/bench/monitor.py --build $(BUILD)

.PHONY: bench-monitor check-prometheus
bench-monitor: $(ANALYZER) $(BUILD)/tests/paced
	@$(MONITOR_CHECK) kills $(KILLS:%=--kills %) && $(MONITOR_CHECK) load $(LOAD_SECONDS:%=--seconds %)

check-prometheus: all $(BUILD)/tests/paced
	@$(MONITOR_CHECK) prometheus $(LLAMA_BIN:%=--llama %)
