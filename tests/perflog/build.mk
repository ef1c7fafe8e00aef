# The samples here are invented, in the forms that llama.cpp prints. This links the reader without the analyzer.
PERFLOG_SOURCES := $(wildcard analyzer/perflog/*.c) $(addprefix analyzer/,analysis.c message.c selection.c)

$(BUILD)/tests/test_perflog: | $(ANALYZER)
$(BUILD)/tests/test_perflog_mending: $(call objects,$(PERFLOG_SOURCES))
$(BUILD)/tests/test_perflog_mending: private TEST_LIBS += $(PROFILE_LIB) -lm
