# The Rust targets: as written, optimised, and with symbols alone, as cargo's release builds are.
TARGETS := $(BUILD)/tests/targets
RUSTC ?= rustc
test-targets: $(addprefix $(TARGETS)/rust_,containers containers_optimised containers_release \
	hunts)

# Usage: $(call rust_before,63)  Not empty if rustc is older than 1.63.
rust_before = $(shell $(RUSTC) --version | awk -F. '$$2 < $(1)')
# A static Mutex needs 1.63. With Debian 11's rustc, the tests find no target and are skipped.
rust_build = mkdir -p $(@D) $(if $(call rust_before,63),,&& MAKEFLAGS= $(RUSTC) --edition 2021 -g \
	$(1) $(if $(call rust_before,80),,--cfg lazy) $< -o $@)

$(TARGETS)/rust_%: tests/targets/rust_%.rs mk/targets-rust.mk
	$(call rust_build)

$(TARGETS)/rust_%_optimised: tests/targets/rust_%.rs mk/targets-rust.mk
	$(call rust_build,-O)

$(TARGETS)/rust_%_release: $(TARGETS)/rust_%_optimised
	$(if $(call rust_before,63),,strip --strip-debug $< -o $@)
