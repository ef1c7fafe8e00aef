ANALYZER_PACKAGES := babeltrace2 jansson ncursesw
ANALYZER_OBJECTS := $(call objects,$(wildcard analyzer/*.c analyzer/*/*.c))
ANALYZER := $(BUILD)/bin/infer-analyze
TARGETS += $(ANALYZER)

$(ANALYZER_OBJECTS): private PART_CFLAGS += $(call cflags_of,$(ANALYZER_PACKAGES))

$(ANALYZER): $(ANALYZER_OBJECTS) $(PROFILE_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(call libs_of,$(ANALYZER_PACKAGES)) -lm -o $@

# It calls into babeltrace2 twice for every dispatch.
$(call objects,analyzer/read/fields.c): private PART_CFLAGS += -fno-plt
