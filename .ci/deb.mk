# The Debian package is what `make install` installs, so the two cannot drift apart.
DEB_STAGE := $(abspath $(BUILD))/deb

.PHONY: deb
deb: all
	@rm -rf "$(DEB_STAGE)"
	@umask 022 && $(MAKE) -s install DESTDIR="$(DEB_STAGE)/debian/infer" PREFIX=/usr
	@.ci/deb "$(DEB_STAGE)" $(VERSION) "$(or $(DEB_DIR),$(BUILD))"
