# A program built with plain flags cannot load a sanitized library.
TEST_PROGRAMS += $(if $(SANITIZE),,tests/install/test_install.sh)
TEST_PROGRAMS += tests/install/test_abi.sh
