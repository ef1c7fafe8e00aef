# The programs that the system tests trace, and the libraries and layers that those load.
WORKLOAD := $(BUILD)/tests/workload
TEST_LAYERS := $(BUILD)/tests/layers
LINK_SHARED = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -shared

.PHONY: test-programs
test-programs: $(addprefix $(BUILD)/tests/,workload paced reload scripted stage compute plugin-host patch-shaders) \
	$(BUILD)/tests/stepped-clock.so $(BUILD)/tests/nvml/libnvidia-ml.so.1 \
	$(patsubst %,$(TEST_LAYERS)/%.json,losing slowing shifting)

$(WORKLOAD): $(call objects,tests/programs/workload.c tests/support/trace_model.c) $(LIBINFER) $(PROVIDER_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ -Wl,-rpath-link,$(BUILD)/lib $(call libs_of,jansson) -o $@

$(BUILD)/tests/paced: $(call objects,tests/programs/paced.c tests/support/trace_model.c) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(LIBINFER_LIBS) -o $@

$(BUILD)/tests/plugin.so: $(call objects,tests/programs/plugin.c tests/support/trace_model.c) $(LIBINFER)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK_SHARED) -Wl,-rpath,'$$ORIGIN/../lib' $^ -o $@

# It is for LTTng's daemon, which has no sanitizer's library.
$(BUILD)/tests/stepped-clock.so: tests/programs/stepped_clock.c
	@mkdir -p $(@D)
	$(call say,CC) $(CC) $(COMPILE_FLAGS) -O1 -fPIC -shared $< -o $@

$(BUILD)/tests/nvml/libnvidia-ml.so.1: $(call objects,tests/programs/fake_nvml.c)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK_SHARED) $^ -o $@

$(BUILD)/tests/reload: $(call objects,tests/programs/reload.c) | $(BUILD)/tests/plugin.so
	$(call say,LINK) $(LINK) $^ -o $@

$(BUILD)/tests/scripted: $(call objects,tests/support/script.c)
$(BUILD)/tests/scripted $(BUILD)/tests/stage: $(BUILD)/tests/%: $(BUILD)/obj/tests/programs/%.o $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $(filter %.o,$^) $(filter-out %.o,$^) -lm -o $@

$(BUILD)/gen/layer_%_shader.inc: tests/programs/layer/add.comp
	@mkdir -p $(@D)
	$(call say,GLSL) $(GLSLC) -Werror -mfmt=c -D$* $< -o $@

$(call objects,tests/programs/layer/gpu.c) run-linters: $(patsubst %,$(BUILD)/gen/layer_%_shader.inc,usual full bare)

$(BUILD)/tests/compute: $(call objects,$(addprefix tests/programs/layer/,compute.c gpu.c hard_to_patch.c)) \
		$(BUILD)/tests/libfake-llama.so | $(BUILD)/tests/libggml-vulkan-fake.so
	$(call say,LINK) $(LINK) -Wl,-rpath,'$$ORIGIN' $^ $(call libs_of,vulkan) -o $@

$(BUILD)/tests/patch-shaders: $(call objects,tests/programs/layer/patch_shaders.c) $(PROFILE_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(call libs_of,glib-2.0) -o $@

$(TEST_LAYERS)/%.json: $(call objects,tests/programs/layer/%.c tests/programs/layer/small_layer.c) \
		tests/programs/layer/manifest.json.in
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK_SHARED) $(filter %.o,$^) -o $(@D)/lib$*.so
	@sed 's/@NAME@/$*/' $(filter %.in,$^) >$@

# Behind the shim is a library with llama.cpp's names.
$(BUILD)/tests/libfake-llama.so: $(call objects,tests/programs/layer/fake_llama.c)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK_SHARED) -Wl,-soname,$(@F) $^ -o $@

$(BUILD)/tests/libggml-vulkan-fake.so: $(call objects,tests/programs/layer/fake_ggml_vulkan.c)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK_SHARED) -Wl,-soname,$(@F) $^ -o $@

$(BUILD)/tests/libplugin.so: $(call objects,tests/programs/layer/plugin.c) $(BUILD)/tests/libfake-llama.so
	$(call say,LINK) $(LINK_SHARED) -Wl,-rpath,'$$ORIGIN' $^ -o $@

$(BUILD)/tests/plugin-host: $(call objects,tests/programs/layer/plugin_host.c) | $(BUILD)/tests/libplugin.so
	$(call say,LINK) $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) $^ -o $@

# And one with ggml's. Its odd twin lays out its tensors in another way.
$(BUILD)/tests/libfake-ggml.so $(BUILD)/tests/libfake-ggml-odd.so: tests/programs/layer/fake_ggml.c \
		tests/programs/layer/fake_ggml.h
	@mkdir -p $(@D)
	$(call say,CC) $(LINK_SHARED) $(COMPILE_FLAGS) $(if $(findstring odd,$(@F)),-DODD_LAYOUT) -fPIC -Wl,-soname,$(@F) $< -o $@

SPLITS := $(call objects,tests/programs/layer/splits.c tests/programs/layer/gpu.c) $(BUILD)/tests/libfake-llama.so
test-programs: $(BUILD)/tests/splits $(BUILD)/tests/splits-odd
$(BUILD)/tests/splits: $(SPLITS) $(BUILD)/tests/libfake-ggml.so
$(BUILD)/tests/splits-odd: $(SPLITS) $(BUILD)/tests/libfake-ggml-odd.so
$(BUILD)/tests/splits $(BUILD)/tests/splits-odd:
	$(call say,LINK) $(LINK) -Wl,-rpath,'$$ORIGIN' -Wl,--no-as-needed $^ $(call libs_of,vulkan) -o $@
