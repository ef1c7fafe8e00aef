# Compiles the models' pipelines with Mesa's AMD and Intel compilers, and fails on a spill. It needs Python with numpy.
SPILL_MODELS ?= llama-3-8b.q4_k_m llama-3-8b.q4_0 llama-3-8b.q8_0 llama-3.2-1b.q4_k_m qwen3-30b-a3b.q4_k_m \
	qwen3-30b-a3b.mxfp4 gpt-oss-20b.mxfp4_moe gemma-3-4b.q4_k_m gemma-4-26b-a4b.q4_k_m qwen3.5-35b-a3b.q4_k_m \
	glm-4.7-flash.q4_k_m
CARDS ?= rdna2 rdna3 strix-halo rdna4 a770 b580

# Three layers have each kind of layer that the whole model has.
$(BUILD)/models/%.short.gguf:
	@mkdir -p $(@D)
	$(call say,MODEL) $(PYTHON) -B tests/bench/shapes.py --layers 3 $(basename $*) $(subst .,,$(suffix $*)) $@

$(BUILD)/tests/prepare-models: $(call objects,tests/mesa/prepare.c) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(LIBINFER_LIBS) -o $@

.PHONY: check-spills
check-spills: $(BUILD)/tests/prepare-models $(SPILL_MODELS:%=$(BUILD)/models/%.short.gguf)
	@tests/mesa/spills.sh $(BUILD) '$(CARDS)' $(filter %.gguf,$^)

$(BUILD)/tests/libpretend.so: $(call objects,tests/mesa/pretend.c)
	$(call say,LINK) $(LINK_SHARED) $^ -o $@

# Runs the suites of kernels on lavapipe, with the choices that some of those cards get.
CARD_TESTS ?= test_op_matmul test_op_attention test_op_paged test_op_recurrent test_op_rows test_op_candidates test_fusion

.PHONY: check-cards
check-cards: $(BUILD)/tests/libpretend.so $(CARD_TESTS:%=$(BUILD)/tests/%)
	@tests/mesa/pretend.sh $< '$(CARDS)' $(filter-out $<,$^)
