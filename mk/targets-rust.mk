# The Rust target: as written, optimised, and with symbols alone, as cargo's release builds are.
TARGETS := $(BUILD)/tests/targets
RUSTC ?= rustc
RUST_TARGETS := $(addprefix $(TARGETS)/rust_containers_,plain optimised release)
test-targets: $(RUST_TARGETS)

# Usage: $(call rust_before,63)  Not empty if rustc is older than 1.63.
rust_before = $(shell $(RUSTC) --version | awk -F. '$$2 < $(1)')
rust_flags_plain = -g
rust_flags_optimised = -g -O
rust_flags_release = -O -C link-arg=-Wl,--strip-debug

# A static Mutex needs 1.63. With Debian 11's rustc, the test finds no target and is skipped.
$(RUST_TARGETS): $(TARGETS)/rust_containers_%: tests/targets/rust_containers.rs mk/targets-rust.mk
	@mkdir -p $(@D)
	$(if $(call rust_before,63),,$(RUSTC) --edition 2021 $(rust_flags_$*) \
		$(if $(call rust_before,80),,--cfg lazy) $< -o $@)
