TEST_PACKAGES := check jansson
SUPPORT_ARCHIVE := $(BUILD)/obj/tests/support.a
ANALYZER_ARCHIVE := $(BUILD)/obj/tests/analyzer.a
suites_in = $(patsubst tests/$(1)/%.c,$(BUILD)/tests/%,$(wildcard tests/$(1)/test_*.c))
UNIT_TESTS := $(call suites_in,unit)
SYSTEM_TESTS := $(call suites_in,system)
THREAD_SUITES := test_threads test_cpu
THREAD_TESTS := $(THREAD_SUITES:%=$(BUILD)/tests/%)

TEST_CFLAGS := $(VULKAN_CFLAGS) $(call cflags_of,$(TEST_PACKAGES) $(ANALYZER_PACKAGES))
$(BUILD)/obj/tests/%.o: private PART_CFLAGS += $(TEST_CFLAGS)

# With sanitizers, a suite's own code takes longer to optimise than to run. Not so the ops' reference arithmetic.
# Without its optimiser, gcc takes any number to have ten digits, and warns of buffers that are large enough.
ifdef SANITIZE
$(call objects,$(filter-out tests/unit/test_op_%,$(wildcard tests/*/test_*.c))): private LAST_CFLAGS := -O0 -Wno-format-truncation -Wno-format-overflow
# With this, the CPU's matmuls take half the time.
$(call objects,libinfer/cpu/vector_avx2.c): private LAST_CFLAGS := -O2
endif

$(SUPPORT_ARCHIVE): $(call objects,$(wildcard tests/support/*.c))
$(ANALYZER_ARCHIVE): $(filter-out %/analyzer/main.o,$(ANALYZER_OBJECTS))
$(SUPPORT_ARCHIVE) $(ANALYZER_ARCHIVE):
	@mkdir -p $(@D)
	$(call say,AR) rm -f $@ && $(AR) qcs $@ $^

# Check forks for each test. Without LTTng's fork wrapper, a child that exits cancels the parent's
# listener threads by their stale handles, and may crash. Under TSan nothing forks.
TEST_LIBS := $(call libs_of,$(TEST_PACKAGES) $(ANALYZER_PACKAGES)) \
	$(if $(findstring thread,$(SANITIZE)),,-Wl$(comma)--no-as-needed -llttng-ust-fork)

# A suite may call any part of the product. The linker takes from each archive only what it uses.
SUITE_NEEDS := $(SUPPORT_ARCHIVE) $(ANALYZER_ARCHIVE) $(LIBINFER_ARCHIVE) $(LIBINFER_NEEDS)
define link_suite
@mkdir -p $(@D)
$(call say,LINK) $(LINK) $(filter %.o,$^) $(filter $^,$(SUITE_NEEDS)) $(LIBINFER_LIBS) $(TEST_LIBS) -o $@
endef

$(filter-out %/test_shim $(THREAD_TESTS),$(UNIT_TESTS)): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(SUITE_NEEDS) | $(ANALYZER)
	$(link_suite)

$(filter-out $(THREAD_TESTS),$(SYSTEM_TESTS)): $(BUILD)/tests/%: $(BUILD)/obj/tests/system/%.o $(SUITE_NEEDS) \
		| $(TARGETS) test-programs
	$(link_suite)

# These call only libinfer, so check-threads builds nothing else with TSan.
$(BUILD)/tests/test_cpu: $(call objects,tests/unit/test_cpu.c)
$(BUILD)/tests/test_threads: $(call objects,tests/system/test_threads.c)
$(THREAD_TESTS): $(filter-out $(ANALYZER_ARCHIVE),$(SUITE_NEEDS))
	$(link_suite)

include $(wildcard tests/*/build.mk)

# A program built with plain flags cannot load a sanitized library, so nothing is installed from such a build.
ALL_TESTS := $(UNIT_TESTS) $(SYSTEM_TESTS) \
	$(filter-out $(if $(SANITIZE),%/test_install.sh %/test_deb.sh),$(wildcard tests/system/test_*.sh))
CHOSEN_TESTS := $(if $(TESTS),$(filter $(addprefix %/,$(TESTS)),$(ALL_TESTS)),$(ALL_TESTS))
UNKNOWN_TESTS := $(filter-out $(notdir $(ALL_TESTS)),$(TESTS))

.PHONY: unit-tests check check-threads
unit-tests: $(UNIT_TESTS) $(SYSTEM_TESTS)

check: $(TARGETS) $(CHOSEN_TESTS)
	$(if $(UNKNOWN_TESTS),$(error there is no test $(UNKNOWN_TESTS); there are $(notdir $(ALL_TESTS))))
	@BUILD=$(BUILD) SANITIZE=$(SANITIZE) tests/run.sh $(CHOSEN_TESTS)

# The analyzer starts no thread to record or to sum up, so the one of the plain build serves.
check-threads: $(TARGETS)
	@$(MAKE) SANITIZE=thread BUILD=$(BUILD)/thread CFLAGS='-O1 -g1' $(THREAD_SUITES:%=$(BUILD)/thread/tests/%)
	@PATH="$(abspath $(BUILD))/bin:$$PATH" BUILD=$(BUILD) SANITIZE=thread tests/run.sh $(THREAD_SUITES:%=$(BUILD)/thread/tests/%)
