# Compiles the models' pipelines with Mesa's AMD and Intel compilers, and fails on a spill. It needs Python with numpy.
SPILL_MODELS ?= llama-3-8b.q4_k_m llama-3-8b.q4_0 llama-3-8b.q8_0 llama-3.2-1b.q4_k_m qwen3-30b-a3b.q4_k_m \
	qwen3-30b-a3b.mxfp4
CARDS ?= rdna2 rdna3 strix-halo rdna4 a770 b580

# Two layers have every type that the whole model has.
$(BUILD)/models/%.short.gguf:
	@mkdir -p $(@D)
	$(call say,MODEL) $(PYTHON) -B tests/bench/shapes.py --layers 2 $(basename $*) $(subst .,,$(suffix $*)) $@

.PHONY: check-spills
check-spills: $(BUILD)/bin/infer-bench $(BUILD)/tests/bench-batches $(SPILL_MODELS:%=$(BUILD)/models/%.short.gguf)
	@tests/mesa/spills.sh $(BUILD) '$(CARDS)' $(filter %.gguf,$^)
