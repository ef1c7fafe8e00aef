# A program that makes llama-server's calls, and the library that takes them.
test-programs: $(BUILD)/tests/fake-server

$(BUILD)/tests/libfake-server.so: $(call objects,tests/fake_server/library.c)
	@mkdir -p $(@D)
	$(call say,LINK) $(LINK_SHARED) -Wl,-soname,$(@F) $^ -o $@

$(BUILD)/tests/fake-server: $(call objects,tests/fake_server/main.c) $(BUILD)/tests/libfake-server.so
	$(call say,LINK) $(LINK) -Wl,-rpath,'$$ORIGIN' $^ -o $@
