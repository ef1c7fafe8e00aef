# The Vulkan layer and its shim. They need Vulkan's headers, but neither its loader, libinfer nor a shader compiler.
LAYER_OBJECTS := $(call objects,$(wildcard tracepoints/layer/*.c tracepoints/layer/*/*.c))
SHIM_OBJECTS := $(call objects,$(wildcard tracepoints/shim/*.c))
LAYER_FILES := lib/infer/libVkLayer_infer_trace.so lib/infer/libinfer-llama-shim.so \
	share/vulkan/explicit_layer.d/VkLayer_infer_trace.json
LAYER := $(LAYER_FILES:%=$(BUILD)/%)
TARGETS += $(LAYER)

$(LAYER_OBJECTS): private PART_CFLAGS += $(VULKAN_CFLAGS) $(call cflags_of,vulkan)
# GCC would copy push constants with `rep movs`, which takes longer to start than libc takes for the copy.
$(call objects,tracepoints/layer/dispatches.c): private PART_CFLAGS += -fno-builtin-memcpy

# The loader unloads a layer with its instance. This one has an exit handler, hence nodelete.
$(BUILD)/lib/infer/libVkLayer_infer_trace.so: $(LAYER_OBJECTS) $(PROFILE_LIB) $(PROVIDER_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) -shared -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN/..' $^ -o $@

$(BUILD)/lib/infer/libinfer-llama-shim.so: $(SHIM_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -o $@

# Programs that were not built with a sanitizer load the shim too.
$(SHIM_OBJECTS): private SANITIZERS :=

$(BUILD)/share/vulkan/explicit_layer.d/VkLayer_infer_trace.json: tracepoints/layer/manifest.json.in Makefile
	@mkdir -p $(@D)
	$(call say,GEN) sed 's|@VERSION@|$(VERSION)|' $< >$@
