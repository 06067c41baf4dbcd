# Targets built with musl: NAME_musl is dynamic, and NAME_musl_static is static and stripped.
MUSL_CC ?= musl-gcc
# TARGETS is set here only by the command line.
MUSL_FOLDER := $(or $(TARGETS),$(BUILD)/tests/targets)
MUSL_TARGETS := already_stopped arena_heaps arena_pointers busy_heap call_chain cycles dead_stack \
	disguises \
	epoll_eintr forgotten_cache general_registers heap_stacks interior_pointers mistakes mmap_roots \
	mmapped_chunks moving_pointer no_unwind_info random_heap red_zone root_sources \
	shared_untouched signal_stacks sites slot_shapes sparse_reservation static_stripped \
	supplied_stacks tagged_words thread_churn uring_cache vector_registers vfork_parent zombie_leader \
	wasted_space
MUSL_FILES := $(MUSL_TARGETS:=_musl) $(MUSL_TARGETS:=_musl_static) tls_dlopen_musl tls_dlopen_musl.so \
	own_malloc_musl.so

test-targets: $(addprefix $(MUSL_FOLDER)/,$(MUSL_FILES))

# musl's threads have stacks of 128 KiB, unless the program asks for more.
$(addprefix $(MUSL_FOLDER)/signal_stacks_,musl musl_static): \
	TARGET_FLAGS += -Wl,-z,stack-size=1048576

musl_sources = tests/targets/%.c $(wildcard tests/targets/*.h) mk/allocator-musl.mk

$(MUSL_FOLDER)/%_musl: $(musl_sources)
	@mkdir -p $(@D)
	$(MUSL_CC) $(TARGET_FLAGS) $< -o $@

$(MUSL_FOLDER)/%_musl_static: $(musl_sources)
	@mkdir -p $(@D)
	$(MUSL_CC) $(TARGET_FLAGS) -static -s -Wl,-u,free $< -o $@

$(MUSL_FOLDER)/%_musl.so: $(musl_sources)
	@mkdir -p $(@D)
	$(MUSL_CC) $(TARGET_FLAGS) -shared -fPIC -DPLUGIN $< -o $@

# Runs the same tests with another musl: MUSL_CC is the musl-gcc that it installed.
other_musl_targets = $(abspath $(BUILD))/musl/targets-$(firstword $(shell echo $(MUSL_CC) | cksum))

.PHONY: test-musl
test-musl: all $(patsubst %,$(BUILD)/tests/live/%_test,musl random_heap busy)
	@$(MAKE) -s $(PARALLEL) test-targets TARGETS=$(other_musl_targets)
	@TEST_TARGETS=$(other_musl_targets) scripts/run-tests.sh $(other_musl_targets)/logs \
		$(filter %_test,$^)
