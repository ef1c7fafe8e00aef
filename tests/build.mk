TEST_PACKAGES := check jansson
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))
SUPPORT_OBJECTS := $(call objects,$(wildcard tests/support/*.c))
SUPPORT_ARCHIVE := $(BUILD)/obj/tests/support.a

$(BUILD)/obj/tests/%.o: private PART_CFLAGS += $(VULKAN_CFLAGS) $(call cflags_of,$(TEST_PACKAGES))

$(SUPPORT_ARCHIVE): $(SUPPORT_OBJECTS)
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

# Check forks for each test. Without LTTng's fork wrapper, a child that exits cancels the parent's
# listener threads by their stale handles, and may crash. Under TSan nothing forks.
TEST_LIBS := $(call libs_of,$(TEST_PACKAGES)) \
	$(if $(findstring thread,$(SANITIZE)),,-Wl$(comma)--no-as-needed -llttng-ust-fork)

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(SUPPORT_ARCHIVE) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK) $^ $(LIBINFER_LIBS) $(TEST_LIBS) -o $@

# What `make test` runs. A folder's build.mk may add to it, or give its checks a target of their own.
TEST_PROGRAMS := $(UNIT_TESTS)
-include $(wildcard tests/*/build.mk)

CHOSEN_TESTS := $(if $(TESTS),$(filter $(addprefix %/,$(TESTS)),$(TEST_PROGRAMS)),$(TEST_PROGRAMS))
UNKNOWN_TESTS := $(filter-out $(notdir $(TEST_PROGRAMS)),$(TESTS))

$(BUILD)/tests/test_threads: | $(ANALYZER)

.PHONY: unit-tests check
unit-tests: $(UNIT_TESTS)

check: $(TARGETS) $(CHOSEN_TESTS)
	$(if $(UNKNOWN_TESTS),$(error there is no test $(UNKNOWN_TESTS); there are $(notdir $(TEST_PROGRAMS))))
	@BUILD=$(BUILD) SANITIZE=$(SANITIZE) tests/run.sh $(CHOSEN_TESTS)
