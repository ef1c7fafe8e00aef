# The one entry point; `make help` lists the targets. Each folder's build.mk holds its own rules.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
INCLUDES := -I. -Ilibinfer -Ilibinfer/include -I$(BUILD)/gen
COMPILE_FLAGS = -std=c11 -D_GNU_SOURCE $(INCLUDES) $(WARNINGS) $(PART_CFLAGS)
LINK = $(CC) $(CFLAGS) $(SANITIZERS) -pthread -Wl,--as-needed -Wl,-rpath,'$$ORIGIN/../lib' $(LDFLAGS)

# $(call objects,SOURCES), $(call cflags_of,PACKAGES), $(call libs_of,PACKAGES)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
cflags_of = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(1)))
libs_of = $(shell $(PKG_CONFIG) --silence-errors --libs $(1))
say = $(if $(V),,@printf '  %-6s %s\n' '$(1)' '$@';)

# Each build.mk adds to these.
TARGETS :=
GENERATED := $(BUILD)/gen/version.h

-include tracepoints/build.mk shaders/build.mk libinfer/build.mk analyzer/build.mk examples/build.mk tests/build.mk

.PHONY: all clean FORCE
all: $(TARGETS)

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call say,CC) $(CC) $(COMPILE_FLAGS) -fPIC -fvisibility=hidden -pthread $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c $< -o $@

# Rewritten only when it would change, so that an unchanged tree builds nothing.
$(BUILD)/gen/version.h: FORCE
	@mkdir -p $(@D)
	@printf '#define INFER_VERSION "%s"\n#define INFER_BUILD "%s"\n' $(VERSION) \
		"$$(git describe --always --dirty 2>/dev/null || echo unknown)" >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
