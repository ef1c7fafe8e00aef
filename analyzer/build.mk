ANALYZER_PACKAGES := babeltrace2 glib-2.0 icu-uc jansson libcurl libmicrohttpd lttng-ctl ncursesw sqlite3 zlib
ANALYZER_OBJECTS := $(call objects,$(shell find analyzer -name "*.c"))
ANALYZER := $(BUILD)/bin/infer-analyze
TARGETS += $(ANALYZER)

ANALYZER_CFLAGS := $(call cflags_of,$(ANALYZER_PACKAGES))
$(ANALYZER_OBJECTS): private PART_CFLAGS += $(ANALYZER_CFLAGS)

$(ANALYZER): $(ANALYZER_OBJECTS) $(PROFILE_LIB)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(call libs_of,$(ANALYZER_PACKAGES)) -lm -o $@

# It calls into babeltrace2 twice for every dispatch.
$(call objects,analyzer/input/ctf/fields.c): private PART_CFLAGS += -fno-plt

# The web pages' style sheet and scripts.
$(BUILD)/gen/html_assets.h: $(addprefix analyzer/output/html/,embed.sh report.css sort.js live.js)
	@mkdir -p $(@D)
	$(call say,EMBED) sh $^ >$@

$(call objects,analyzer/output/html/frame.c) run-linters: $(BUILD)/gen/html_assets.h
