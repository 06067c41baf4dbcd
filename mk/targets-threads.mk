# The further builds of the targets for threads, frames and exits.
TARGETS := $(BUILD)/tests/targets
test-targets: $(addprefix $(TARGETS)/,late_tls.so unstarted_thread_musl \
	$(foreach build,static_pie musl musl_static,handed_over_$(build) exit_frames_$(build)))

$(TARGETS)/cleanup_frames: TARGET_FLAGS += -fexceptions
