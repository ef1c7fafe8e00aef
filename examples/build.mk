# Each program is a folder, and uses only the public API.
EXAMPLE_NAMES := run bench mkmodel
EXAMPLE_PROGRAMS := $(EXAMPLE_NAMES:%=$(BUILD)/bin/infer-%)
EXAMPLE_COMMON := $(call objects,$(wildcard examples/common/*.c))
MINIMAL_GRAPH := $(BUILD)/examples/minimal-graph
TARGETS += $(EXAMPLE_PROGRAMS) $(MINIMAL_GRAPH)

$(BUILD)/obj/examples/bench/%.o: private PART_CFLAGS += $(call cflags_of,jansson)
$(BUILD)/bin/infer-bench: private PROGRAM_LIBS := $(call libs_of,jansson)

$(foreach name,$(EXAMPLE_NAMES),$(eval \
	$(BUILD)/bin/infer-$(name): $(call objects,$(wildcard examples/$(name)/*.c)) $(EXAMPLE_COMMON)))
$(MINIMAL_GRAPH): $(call objects,examples/minimal-graph.c)

$(EXAMPLE_PROGRAMS) $(MINIMAL_GRAPH): $(LIBINFER)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $(filter %.o,$^) $(LIBINFER) -Wl,-rpath-link,$(BUILD)/lib $(PROGRAM_LIBS) -lm -o $@

unit-tests: $(EXAMPLE_PROGRAMS) $(MINIMAL_GRAPH)

include examples/lttng/build.mk
