# Installs the recipes, and the flight recorder's systemd unit. Nothing is enabled or started.
RECIPES := $(wildcard examples/lttng/*.sh)
RECORDER_UNIT := lib/systemd/system/infer-flight-recorder.service

.PHONY: install-recipes uninstall-recipes
install: install-recipes
uninstall: uninstall-recipes

install-recipes: all
	install -D -m 755 -t "$(ROOT)/share/infer" $(RECIPES)
	sed 's|@PREFIX@|$(PREFIX)|' examples/lttng/$(notdir $(RECORDER_UNIT)).in | \
		install -D -m 644 /dev/stdin "$(ROOT)/$(RECORDER_UNIT)"

uninstall-recipes:
	rm -f $(foreach file,$(RECORDER_UNIT) $(RECIPES:examples/lttng/%=share/infer/%),"$(ROOT)/$(file)")
	[ ! -d "$(ROOT)/share/infer" ] || rmdir --ignore-fail-on-non-empty "$(ROOT)/share/infer"
