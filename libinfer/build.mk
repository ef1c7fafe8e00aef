LIBINFER_PACKAGES := vulkan libpcre2-8 lttng-ust
LIBINFER_OBJECTS := $(call objects,$(wildcard libinfer/*/*.c libinfer/*/*/*.c)) $(SHADER_OBJECTS)
LIBINFER_NEEDS := $(PROFILE_LIB) $(PROVIDER_LIB)
LIBINFER_LIBS := $(call libs_of,$(LIBINFER_PACKAGES)) -lm
LIBINFER := $(BUILD)/lib/libinfer.so
# The same code with nothing hidden, for tests of the internals.
LIBINFER_ARCHIVE := $(BUILD)/obj/libinfer.a
TARGETS += $(LIBINFER)

LIBINFER_CFLAGS := $(VULKAN_CFLAGS) $(call cflags_of,$(LIBINFER_PACKAGES))
$(LIBINFER_OBJECTS): private PART_CFLAGS += $(LIBINFER_CFLAGS)

$(LIBINFER).0: $(LIBINFER_OBJECTS) $(LIBINFER_NEEDS) libinfer/libinfer.map
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(@F) -Wl,--version-script=libinfer/libinfer.map \
		$(LIBINFER_OBJECTS) $(LIBINFER_NEEDS) $(LIBINFER_LIBS) -o $@

$(LIBINFER): $(LIBINFER).0
	@ln -sf $(<F) $@

$(LIBINFER_ARCHIVE): $(LIBINFER_OBJECTS)
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^
