TEST_PACKAGES := check jansson
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))
SUPPORT_OBJECTS := $(call objects,$(wildcard tests/support/*.c))
SUPPORT_ARCHIVE := $(BUILD)/obj/tests/support.a

$(BUILD)/obj/tests/%.o: private PART_CFLAGS += $(VULKAN_CFLAGS) $(call cflags_of,$(TEST_PACKAGES))

$(SUPPORT_ARCHIVE): $(SUPPORT_OBJECTS)
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(SUPPORT_ARCHIVE) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(LIBINFER_LIBS) $(call libs_of,$(TEST_PACKAGES)) -o $@

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)
