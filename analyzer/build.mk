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

# The report's style sheet and script.
$(BUILD)/gen/html_assets.h: analyzer/html/embed.sh analyzer/html/report.css analyzer/html/sort.js
	@mkdir -p $(@D)
	$(call say,EMBED) sh $^ >$@

$(call objects,analyzer/html/document.c) run-linters: $(BUILD)/gen/html_assets.h
