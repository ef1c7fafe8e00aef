# Installs the recipes, the systemd units, the layer's drop-in, and the monitor's rules and dashboard.
# Nothing is enabled or started.
RECIPES := $(wildcard examples/lttng/*.sh)
MONITOR_FILES := $(wildcard examples/monitor/*)
UNITS := $(patsubst %,lib/systemd/system/infer-%.service,flight-recorder monitor)
LAYER_DROP_IN := share/infer/infer-layer.conf

.PHONY: install-recipes uninstall-recipes
install-layer: install-recipes
uninstall: uninstall-recipes

install-recipes: layer
	install -D -m 755 -t "$(ROOT)/share/infer" $(RECIPES)
	install -m 644 -t "$(ROOT)/share/infer" $(MONITOR_FILES)
	$(foreach file,$(UNITS) $(LAYER_DROP_IN),sed 's|@PREFIX@|$(PREFIX)|' examples/lttng/$(notdir $(file)).in | \
		install -D -m 644 /dev/stdin "$(ROOT)/$(file)" &&) true

uninstall-recipes:
	rm -f $(foreach file,$(UNITS) $(LAYER_DROP_IN) $(addprefix share/infer/,$(notdir $(RECIPES) $(MONITOR_FILES))),"$(ROOT)/$(file)")
	[ ! -d "$(ROOT)/share/infer" ] || rmdir --ignore-fail-on-non-empty "$(ROOT)/share/infer"
