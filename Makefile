# The one entry point; `make help` lists the targets. Each folder's build.mk holds its own rules.

VERSION := 0.2.0
comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
INCLUDES := -I. -Ilibinfer -Ilibinfer/include -I$(BUILD)/gen
COMPILE_FLAGS = -std=c11 -D_GNU_SOURCE $(INCLUDES) $(WARNINGS) $(PART_CFLAGS)
LINK = $(CC) $(CFLAGS) $(SANITIZERS) -pthread -Wl,--as-needed -Wl,-rpath,'$$ORIGIN/../lib' $(LDFLAGS) \
	$(if $(findstring address,$(SANITIZE)),-fPIC tests/programs/keep_loaded.c)

# $(call objects,SOURCES), $(call cflags_of,PACKAGES), $(call libs_of,PACKAGES)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
cflags_of = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(1) 2>/dev/null))
libs_of = $(shell $(PKG_CONFIG) --libs $(1) 2>/dev/null)
say = $(if $(V),,@printf '  %-6s %s\n' '$(1)' '$@';)

.PHONY: help setup demo test lint format clean all run-linters install uninstall layer install-layer FORCE

define HELP
make                      build into $(BUILD)/bin and $(BUILD)/lib; installs nothing
make layer, install-layer only the Vulkan layer and the analyzer, which need no shader compiler
make setup                install what building, running and testing need
make demo [MODEL=file]    set up, build, trace a model and print the summary
make test [TESTS=names]   set up, build and run the tests; `make check` leaves out the set-up
make check-threads        run the tests of threads under TSan
make lint                 set up and run the linters; `make format` rewrites the sources
make check-peer           compare tokens and logits with llama.cpp's, and prompts with jinja2's; downloads what it needs
make check-peer-logits    only the logits, of every preset in every type, in parallel
make check-peer-serve     hold a conversation with infer-serve through OpenAI's client; downloads too
make reference-logits     rewrite the logits of llama.cpp that the tests compare with
make fuzz                 fuzz the parsers of models, chat templates, logs and SPIR-V; needs clang and its runtime
make bench-trace          measure the tracer; also bench-analyzer, bench-growth, bench-memory and bench-damage
make bench-history        thirty days of history; also bench-changes, check-exports (pandas, pprof) and check-sensors (NVIDIA)
make bench-versus         on a GPU, beside LLAMA_BENCH=path; also bench-fusion, bench-overhead, bench-diff and check-shapes
make bench-serve          on a GPU, infer-serve under load; also bench-serve-overhead, and bench-serve-soak on the CPU
make bench-monitor        kill the monitor 50 times, and load it for an hour; also check-prometheus
make check-spills         compile the kernels for six AMD and Intel cards, with no GPU, and fail on a spill
make check-cards          run the kernels that those cards get, on lavapipe
make bench-layer          on a GPU, the layer under LLAMA_BIN=folder; doc/llama-cpp.md lists its checks
make install, uninstall   in PREFIX ($(PREFIX)), under DESTDIR
make deb                  build a Debian package in $(BUILD)/
make clean                remove $(BUILD)/; what set-up put in .deps/ stays

Variables: CC, CFLAGS, CPPFLAGS, LDFLAGS, GLSLC, BUILD, WERROR=1, SANITIZE=address,undefined, V=1
endef

help:
	@:$(info $(HELP))

clean:
	rm -rf $(BUILD)

# Make probes for libraries as it starts, so what follows a set-up is left to a second make.
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

setup:
	@.ci/setup build run test

demo:
	@.ci/setup build run
	@$(MAKE) $(JOBS) all
	@examples/demo.sh $(BUILD) "$$MODEL"

test: setup
	@$(MAKE) $(JOBS) check

lint:
	@.ci/setup build lint
	@$(MAKE) run-linters

format:
	@.ci/setup lint
	@.ci/lint --format

ifneq ($(filter-out help clean setup demo test lint format uninstall,$(or $(MAKECMDGOALS),all)),)
MISSING := $(shell CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' GLSLC='$(GLSLC)' .ci/setup --missing \
	$(if $(filter-out layer install-layer,$(or $(MAKECMDGOALS),all)),build,layer) $(if $(filter check check-threads unit-tests,$(MAKECMDGOALS)),test))
$(if $(MISSING),$(error these Debian packages are missing: $(MISSING). `make setup` installs them))
endif

# Each build.mk adds to these.
TARGETS :=
GENERATED := $(BUILD)/gen/version.h

-include tracepoints/build.mk shaders/build.mk libinfer/build.mk analyzer/build.mk examples/build.mk tests/build.mk
-include .ci/deb.mk

all: $(TARGETS)
layer: $(LAYER) $(ANALYZER)

$(BUILD)/obj/%.o: %.c $(BUILD)/gen/flags | $(GENERATED)
	@mkdir -p $(@D)
	$(call say,CC) $(CC) $(COMPILE_FLAGS) -fPIC -fvisibility=hidden -pthread $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) \
		$(LAST_CFLAGS) -MMD -MP -c $< -o $@

# These two are rewritten only when they would change, so that an unchanged tree builds nothing.
replace_if_changed = if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/gen/version.h: FORCE
	@mkdir -p $(@D)
	@printf '#define INFER_VERSION "%s"\n#define INFER_BUILD "%s"\n' $(VERSION) \
		"$$(git describe --always --dirty 2>/dev/null || echo unknown)" >$@.new
	@$(replace_if_changed)

$(BUILD)/gen/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(subst ',,$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(SANITIZERS) $(VULKAN_CFLAGS))' >$@.new
	@$(replace_if_changed)

run-linters: $(GENERATED)
	@.ci/lint $(COMPILE_FLAGS) $(VULKAN_CFLAGS) $(call cflags_of,$(LIBINFER_PACKAGES) $(TEST_PACKAGES) $(ANALYZER_PACKAGES))

# What is installed, relative to PREFIX. Programs find the libraries beside them, wherever that is.
ROOT = $(DESTDIR)$(PREFIX)
# Neither pkg-config nor the loader looks in such a place, so infer.pc gives programs a run path.
OWN_PREFIX = $(filter-out /usr /usr/local,$(PREFIX:/=))
PROGRAMS = $(patsubst $(BUILD)/%,%,$(filter $(BUILD)/bin/infer-%,$(TARGETS)))
LIBRARIES = $(patsubst $(BUILD)/%,%,$(filter $(BUILD)/lib/%.so,$(filter-out $(LAYER),$(TARGETS))))
HEADERS = $(patsubst libinfer/%,%,$(wildcard libinfer/include/infer/*.h))
MAN_PAGES = $(wildcard doc/man/*.[1-8])
COMPLETION = share/bash-completion/completions/infer-analyze
man_path = share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))

# $(call install_files,PROGRAMS,LIBRARIES,MAN_PAGES)
define install_files
install -D -m 755 -t "$(ROOT)/bin" $(1:%=$(BUILD)/%)
install -D -m 644 -t "$(ROOT)/lib" $(2:%=$(BUILD)/%.0)
cp -P --remove-destination $(2:%=$(BUILD)/%) "$(ROOT)/lib"
$(foreach page,$(3),install -D -m 644 $(page) "$(ROOT)/$(call man_path,$(page))" &&) true
$(if $(DESTDIR),,if [ "$$(id -u)" = 0 ]; then ldconfig; fi)
endef

install-layer: layer
	$(foreach file,$(LAYER_FILES),install -D -m 644 $(BUILD)/$(file) "$(ROOT)/$(file)" &&) true
	install -D -m 644 analyzer/completion.bash "$(ROOT)/$(COMPLETION)"
	$(call install_files,bin/infer-analyze,lib/libinfer-trace.so,doc/man/infer-analyze.1)

install: all install-layer
	install -D -m 644 -t "$(ROOT)/include/infer" $(HEADERS:%=libinfer/%)
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@RPATH@|$(if $(OWN_PREFIX),-Wl$(comma)-rpath$(comma)$${libdir} )|' \
		libinfer/infer.pc.in | install -D -m 644 /dev/stdin "$(ROOT)/lib/pkgconfig/infer.pc"
	$(call install_files,$(PROGRAMS),$(LIBRARIES),$(MAN_PAGES))
	$(if $(OWN_PREFIX),@echo 'To build against libinfer: export PKG_CONFIG_PATH=$(PREFIX)/lib/pkgconfig')

uninstall:
	rm -f $(foreach file,$(PROGRAMS) $(LIBRARIES) $(LIBRARIES:=.0) $(LAYER_FILES) $(HEADERS) lib/pkgconfig/infer.pc \
		$(COMPLETION) $(foreach page,$(MAN_PAGES),$(call man_path,$(page))),"$(ROOT)/$(file)")
	for own in include/infer lib/infer; do [ ! -d "$(ROOT)/$$own" ] || rmdir --ignore-fail-on-non-empty "$(ROOT)/$$own"; done

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
