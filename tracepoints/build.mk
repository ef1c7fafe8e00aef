# What writers and readers of the trace share. Only emit/provider/ needs LTTng.
PROVIDER_OBJECTS := $(call objects,$(wildcard tracepoints/emit/provider/*.c))
TRACEPOINTS_SOURCES := $(wildcard $(patsubst %,tracepoints/%/*.c,base schema shader ggml attribution profile table emit))
PROVIDER_LIB := $(BUILD)/lib/libinfer-trace.so
PROFILE_LIB := $(BUILD)/obj/libinfer-profile.a
TARGETS += $(PROVIDER_LIB)

$(PROVIDER_OBJECTS): private PART_CFLAGS += $(call cflags_of,lttng-ust)

# LTTng cannot unload a provider safely, hence nodelete.
$(PROVIDER_LIB).0: $(PROVIDER_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(@F) -Wl,-z,nodelete $^ \
		$(call libs_of,lttng-ust) -llttng-ust-tracepoint -o $@

$(PROVIDER_LIB): $(PROVIDER_LIB).0
	@ln -sf $(<F) $@

# Only a program that calls into emit/ takes those members, and so needs the provider.
$(PROFILE_LIB): $(call objects,$(TRACEPOINTS_SOURCES))
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

include tracepoints/layer/build.mk
