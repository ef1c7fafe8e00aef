# `make check-peer` compares token ids and logits with llama.cpp's, and chat prompts with jinja2's. It needs the network once.
PEER_PREFIX ?= .deps/llama.cpp
PEER_DIR := $(BUILD)/peer
PEER_DEPS ?= .deps
PEER_PYTHON := $(PEER_DEPS)/peer-python/bin/python -B
PEER_CHECKPOINT := $(PEER_DEPS)/SmolLM2-135M-Instruct
PEER_SAMPLES := $(PEER_DEPS)/llama.cpp-models
PEER_FLAGS ?=

.PHONY: check-peer check-peer-logits check-peer-serve peer-setup peer-cases reference-logits
peer-setup:
	@tests/peer/setup.sh $(PEER_PREFIX) $(PEER_DEPS)/peer-python $(PEER_CHECKPOINT) $(PEER_SAMPLES)

$(PEER_DIR)/reference: tests/peer/reference.c | peer-setup
	@mkdir -p $(@D)
	$(call say,CC) $(CC) -std=c11 -O2 $(WARNINGS) -isystem $(PEER_PREFIX)/include $< -L$(PEER_PREFIX)/lib \
		-Wl,-rpath,$(abspath $(PEER_PREFIX))/lib -lllama -o $@

$(PEER_DIR)/smollm2-f32.gguf: tests/peer/convert.py | peer-setup
	@mkdir -p $(@D)
	$(call say,MODEL) $(PEER_PYTHON) $< $(PEER_CHECKPOINT) $@ --name SmolLM2-135M-Instruct

$(PEER_DIR)/cases.json: tests/peer/make_cases.py tests/peer/files.py $(wildcard examples/mkmodel/*) \
		$(PEER_DIR)/reference $(PEER_DIR)/smollm2-f32.gguf | $(BUILD)/bin/infer-mkmodel
	$(call say,CASES) $(PEER_PYTHON) $< $(PEER_DIR) --bin $(BUILD)/bin --peer $(PEER_PREFIX)/bin

peer-cases: $(PEER_DIR)/cases.json

# Rewrites the logits that test_model_runs compares ours with.
reference-logits: $(PEER_DIR)/reference $(BUILD)/bin/infer-mkmodel
	$(PEER_PYTHON) tests/peer/keep_logits.py tests/data/reference-logits --bin $(BUILD)/bin --reference $< \
		--peer $(PEER_PREFIX)/bin

check-peer-serve: $(PEER_DIR)/smollm2-f32.gguf $(BUILD)/bin/infer-serve | peer-setup
	$(PEER_PYTHON) tests/bench/serving/openai_client.py $< --server $(BUILD)/bin/infer-serve $(PEER_PREFIX)/bin/llama-server

check-peer-logits: $(PEER_DIR)/cases.json $(BUILD)/bin/infer-run
	$(PEER_PYTHON) tests/peer/compare_logits.py $(PEER_DIR) --bin $(BUILD)/bin $(PEER_FLAGS)

check-peer: check-peer-logits check-peer-serve
	$(PEER_PYTHON) tests/peer/compare_tokens.py $(PEER_DIR) --bin $(BUILD)/bin --peer $(PEER_PREFIX)/bin \
		--samples $(PEER_SAMPLES)
	$(PEER_PYTHON) tests/peer/compare_chat.py $(PEER_DIR) --bin $(BUILD)/bin --peer $(PEER_PREFIX)/bin \
		--samples $(PEER_SAMPLES)
