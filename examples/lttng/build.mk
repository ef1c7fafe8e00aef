# Installs the recipes, the flight recorder's systemd unit and the layer's drop-in. Nothing is enabled or started.
RECIPES := $(wildcard examples/lttng/*.sh)
RECORDER_UNIT := lib/systemd/system/infer-flight-recorder.service
LAYER_DROP_IN := share/infer/infer-layer.conf

.PHONY: install-recipes uninstall-recipes
install-layer: install-recipes
uninstall: uninstall-recipes

install-recipes: layer
	install -D -m 755 -t "$(ROOT)/share/infer" $(RECIPES)
	$(foreach file,$(RECORDER_UNIT) $(LAYER_DROP_IN),sed 's|@PREFIX@|$(PREFIX)|' examples/lttng/$(notdir $(file)).in | \
		install -D -m 644 /dev/stdin "$(ROOT)/$(file)" &&) true

uninstall-recipes:
	rm -f $(foreach file,$(RECORDER_UNIT) $(LAYER_DROP_IN) $(RECIPES:examples/lttng/%=share/infer/%),"$(ROOT)/$(file)")
	[ ! -d "$(ROOT)/share/infer" ] || rmdir --ignore-fail-on-non-empty "$(ROOT)/share/infer"
