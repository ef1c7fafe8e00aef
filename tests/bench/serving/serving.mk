# infer-serve under load and beside llama-server. Those that trace need a session daemon.
SERVING = $(PYTHON) -B tests/bench/serving
SERVING_MODEL := $(or $(MODELS),$(BENCH_MODELS)/llama-3-8b.q4_k_m.gguf)
SERVING_FLAGS = -m $(SERVING_MODEL) --parallel 32 -c 81920

.PHONY: bench-serve bench-serve-overhead bench-serve-soak
bench-serve: all $(SERVING_MODEL)
	@$(SERVING)/load.py -- $(BUILD)/bin/infer-serve $(SERVING_FLAGS)
	@$(if $(LLAMA_BIN),$(SERVING)/load.py -- '$(LLAMA_BIN)/llama-server' $(SERVING_FLAGS) -fa on -ngl 99)

bench-serve-overhead: all $(SERVING_MODEL)
	@$(SERVING)/tracing_cost.py -- $(BUILD)/bin/infer-serve $(SERVING_FLAGS)

REQUESTS ?= 10000
bench-serve-soak: all
	@$(SERVING)/soak.py --bin $(BUILD)/bin --requests $(REQUESTS) $(if $(SANITIZE),--sanitized)
