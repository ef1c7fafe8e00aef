# Benchmarks for a GPU; doc/performance.md gives their method. They need Python with numpy.
BENCH_OVERHEAD := $(BUILD)/tests/bench-overhead
BENCH_MODELS := $(BUILD)/models
PYTHON ?= python3
VERSUS = $(PYTHON) -B tests/bench/versus.py --bin $(BUILD)/bin --folder $(BENCH_MODELS) $(OPTIONS) $(MODELS)

$(BENCH_OVERHEAD): $(call objects,tests/bench/overhead.c) $(LIBINFER)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ -Wl,-rpath-link,$(BUILD)/lib -rdynamic -lm -o $@

$(BUILD)/tests/bench-batches: $(call objects,tests/bench/batches.c) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(LIBINFER_LIBS) -o $@

$(BENCH_MODELS)/%.q4_k_m.gguf:
	@mkdir -p $(@D)
	$(call say,MODEL) $(PYTHON) -B tests/bench/shapes.py $* q4_k_m $@

.PHONY: bench-versus bench-fusion bench-overhead
bench-versus: all
	@$(VERSUS) --llama-bench '$(or $(LLAMA_BENCH),$(error give the path to llama-bench as LLAMA_BENCH=...))'

bench-fusion: all
	@$(VERSUS)

OVERHEAD_MODELS := $(or $(MODELS),$(patsubst %,$(BENCH_MODELS)/%.q4_k_m.gguf,llama-3.2-1b llama-3-8b qwen3-30b-a3b))
bench-overhead: all $(BENCH_OVERHEAD) $(OVERHEAD_MODELS)
	@for model in $(OVERHEAD_MODELS); do tests/bench/overhead.sh $(BUILD) "$$model" || exit; done

.PHONY: check-shapes
check-shapes: all
	@for shape in llama-3.2-1b phi-3-mini llama-3-8b; do \
		$(PYTHON) -B tests/bench/accuracy.py $$shape --bin $(BUILD)/bin --folder $(BENCH_MODELS) || exit; done

include tests/bench/tools.mk
include tests/bench/serving/serving.mk
