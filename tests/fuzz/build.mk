# `make fuzz` runs libFuzzer on the parsers. What it finds goes to $(FUZZ_DIR).
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_DIR := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
# The inputs are kilobytes, so an allocation of 16 MiB means that a count was believed.
FUZZ_OPTIONS = -max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=16 -artifact_prefix=$(FUZZ_DIR)/ \
	-print_final_stats=1
# These are instrumented. What else they need comes from the library's archive.
FUZZ_SOURCES := tracepoints/ggml/types.c $(wildcard libinfer/base/*.c libinfer/model/tokenizer/*.c) libinfer/model/gguf.c
FUZZ_GGUF_SOURCES := $(wildcard libinfer/graph/*.c libinfer/model/architectures/*.c libinfer/model/blocks/*.c) \
	$(patsubst %,libinfer/model/%.c,files config keys weights rope cache forward)

$(FUZZ_DIR)/fuzz_gguf: $(FUZZ_GGUF_SOURCES)
$(FUZZ_DIR)/fuzz_chat: $(wildcard libinfer/model/chat/*.c)
$(FUZZ_DIR)/fuzz_gguf $(FUZZ_DIR)/fuzz_chat: $(FUZZ_DIR)/%: tests/fuzz/%.c $(FUZZ_SOURCES) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,CC) $(FUZZ_CC) $(COMPILE_FLAGS) $(call cflags_of,libpcre2-8) $(FUZZ_FLAGS) $(filter %.c,$^) \
		-DCHAT_MAX_STEPS=20000 -DCHAT_MAX_MEBIBYTES=1 $(filter-out %.c,$^) $(LIBINFER_LIBS) \
		-Wl,-rpath,$(abspath $(BUILD)/lib) -o $@

$(FUZZ_DIR)/corpus/%.gguf: $(BUILD)/bin/infer-mkmodel
	@mkdir -p $(@D)
	$(call say,MODEL) $< $* $@ && truncate -s '<32K' $@

FUZZ_PERFLOG_PACKAGES := glib-2.0 icu-uc sqlite3
FUZZ_PERFLOG_SOURCES := tests/fuzz/fuzz_perflog.c $(filter-out tracepoints/emit/%,$(TRACEPOINTS_SOURCES)) \
	$(wildcard analyzer/base/*.c analyzer/input/perflog/*.c)

$(FUZZ_DIR)/fuzz_perflog: $(FUZZ_PERFLOG_SOURCES) $(wildcard analyzer/*/*.h analyzer/input/*/*.h tracepoints/*/*.h)
	@mkdir -p $(@D)
	$(call say,CC) $(FUZZ_CC) $(COMPILE_FLAGS) $(call cflags_of,$(FUZZ_PERFLOG_PACKAGES)) $(FUZZ_FLAGS) $(FUZZ_PERFLOG_SOURCES) \
		$(call libs_of,$(FUZZ_PERFLOG_PACKAGES)) -lm -o $@

FUZZ_SPIRV_SOURCES := tests/fuzz/fuzz_spirv.c $(wildcard tracepoints/shader/*.c)

$(FUZZ_DIR)/fuzz_spirv: $(FUZZ_SPIRV_SOURCES) $(wildcard tracepoints/shader/*.h)
	@mkdir -p $(@D)
	$(call say,CC) $(FUZZ_CC) $(COMPILE_FLAGS) $(FUZZ_FLAGS) $(FUZZ_SPIRV_SOURCES) -o $@

# So that the fuzzers cannot rot, `make check` links each from the ordinary objects of its sources. That needs no clang.
$(FUZZ_DIR)/gguf.so: $(call objects,tests/fuzz/fuzz_gguf.c $(FUZZ_GGUF_SOURCES))
$(FUZZ_DIR)/chat.so: $(call objects,tests/fuzz/fuzz_chat.c)
$(FUZZ_DIR)/gguf.so $(FUZZ_DIR)/chat.so: $(call objects,$(FUZZ_SOURCES)) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
$(FUZZ_DIR)/perflog.so: $(call objects,$(FUZZ_PERFLOG_SOURCES))
$(FUZZ_DIR)/spirv.so: $(call objects,$(FUZZ_SPIRV_SOURCES))
FUZZ_HARNESSES := $(patsubst %,$(FUZZ_DIR)/%.so,gguf chat perflog spirv)
$(FUZZ_HARNESSES):
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) -shared -Wl,--no-undefined $(filter %.o,$^) $(filter-out %.o,$^) $(LIBINFER_LIBS) \
		$(call libs_of,$(FUZZ_PERFLOG_PACKAGES)) -o $@

check: $(if $(TESTS)$(SANITIZE),,$(FUZZ_HARNESSES))

.PHONY: fuzz fuzz-gguf fuzz-chat fuzz-perflog fuzz-spirv
fuzz: fuzz-gguf fuzz-chat fuzz-perflog fuzz-spirv

FUZZ_MODELS := micro micro-qwen3moe $(addprefix tiny-,phi3 gemma3 gemma4 gemma4-moe gpt-oss qwen35 qwen35moe deepseek2)
fuzz-gguf: $(FUZZ_DIR)/fuzz_gguf $(FUZZ_MODELS:%=$(FUZZ_DIR)/corpus/%.gguf)
	$< $(FUZZ_OPTIONS) $(FUZZ_DIR)/corpus

# Each seed is one of the unit tests' templates, with their variables.
fuzz-chat: $(FUZZ_DIR)/fuzz_chat $(FUZZ_DIR)/corpus/micro.gguf
	@mkdir -p $(FUZZ_DIR)/templates && csplit -s -f $(FUZZ_DIR)/templates/seed tests/data/chat-templates.txt '/^====$$/' '{*}'
	@for seed in $(FUZZ_DIR)/templates/seed*; do printf '\0%s' "$$(head -1 tests/data/chat-templates.txt)" >>$$seed; done
	FUZZ_MODEL=$(FUZZ_DIR)/corpus/micro.gguf $< $(FUZZ_OPTIONS) $(FUZZ_DIR)/templates

fuzz-perflog: $(FUZZ_DIR)/fuzz_perflog
	@mkdir -p $(FUZZ_DIR)/logs && cp tests/data/perflog/*.log $(FUZZ_DIR)/logs
	$< $(FUZZ_OPTIONS) -close_fd_mask=2 $(FUZZ_DIR)/logs

fuzz-spirv: $(FUZZ_DIR)/fuzz_spirv $(BUILD)/tests/patch-shaders $(BUILD)/tests/compute $(LIBINFER)
	@mkdir -p $(FUZZ_DIR)/shaders $(FUZZ_DIR)/own-shaders
	@$(BUILD)/tests/patch-shaders $(BUILD)/tests/compute 248 $(FUZZ_DIR)/shaders
	@$(BUILD)/tests/patch-shaders $(LIBINFER) 248 $(FUZZ_DIR)/own-shaders
	$< $(FUZZ_OPTIONS) -max_len=16384 $(FUZZ_DIR)/shaders $(FUZZ_DIR)/own-shaders
