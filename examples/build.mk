# Each program is a folder, and uses only the public API.
EXAMPLE_NAMES := run bench serve mkmodel
EXAMPLE_PROGRAMS := $(EXAMPLE_NAMES:%=$(BUILD)/bin/infer-%)
EXAMPLE_COMMON := $(call objects,$(wildcard examples/common/*.c))
MINIMAL_GRAPH := $(BUILD)/examples/minimal-graph
TARGETS += $(EXAMPLE_PROGRAMS) $(MINIMAL_GRAPH)

$(BUILD)/obj/examples/bench/%.o: private PART_CFLAGS += $(call cflags_of,jansson)
$(BUILD)/bin/infer-bench: private PROGRAM_LIBS := $(call libs_of,jansson)
$(BUILD)/obj/examples/serve/%.o: private PART_CFLAGS += $(call cflags_of,jansson libmicrohttpd)
$(BUILD)/bin/infer-serve: private PROGRAM_LIBS := $(call libs_of,jansson libmicrohttpd)

$(foreach name,$(EXAMPLE_NAMES),$(eval \
	$(BUILD)/bin/infer-$(name): $(call objects,$(wildcard examples/$(name)/*.c)) $(EXAMPLE_COMMON)))
$(MINIMAL_GRAPH): $(call objects,examples/minimal-graph.c)

$(EXAMPLE_PROGRAMS) $(MINIMAL_GRAPH): $(LIBINFER)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $(filter %.o,$^) $(LIBINFER) -Wl,-rpath-link,$(BUILD)/lib $(PROGRAM_LIBS) -lm -o $@

unit-tests: $(EXAMPLE_PROGRAMS) $(MINIMAL_GRAPH)

# The server's unit is installed, but neither enabled nor started.
SERVE_UNIT := lib/systemd/system/infer-serve.service

.PHONY: install-serve-unit uninstall-serve-unit
install: install-serve-unit
uninstall: uninstall-serve-unit

install-serve-unit: all
	sed 's|@PREFIX@|$(PREFIX)|' examples/serve/infer-serve.service.in | install -D -m 644 /dev/stdin "$(ROOT)/$(SERVE_UNIT)"

uninstall-serve-unit:
	rm -f "$(ROOT)/$(SERVE_UNIT)"

include examples/lttng/build.mk
