# Targets built with musl: NAME_musl is dynamic, and NAME_musl_static is static and stripped.
MUSL_CC ?= musl-gcc
MUSL_TARGETS := already_stopped arena_heaps arena_pointers busy_heap call_chain cycles dead_stack \
	epoll_eintr general_registers heap_stacks interior_pointers mmap_roots \
	mmapped_chunks moving_pointer no_unwind_info random_heap red_zone root_sources \
	shared_untouched signal_stacks slot_shapes sparse_reservation static_stripped \
	supplied_stacks tagged_words thread_churn vector_registers vfork_parent zombie_leader
MUSL_FILES := $(MUSL_TARGETS:=_musl) $(MUSL_TARGETS:=_musl_static) tls_dlopen_musl tls_dlopen_musl.so

test-targets: $(addprefix $(BUILD)/tests/targets/,$(MUSL_FILES))

# musl's threads have stacks of 128 KiB, unless the program asks for more.
$(addprefix $(BUILD)/tests/targets/signal_stacks_,musl musl_static): \
	TARGET_FLAGS += -Wl,-z,stack-size=1048576

musl_sources = tests/targets/%.c $(wildcard tests/targets/*.h) mk/allocator-musl.mk

$(BUILD)/tests/targets/%_musl: $(musl_sources)
	@mkdir -p $(@D)
	$(MUSL_CC) $(TARGET_FLAGS) $< -o $@

$(BUILD)/tests/targets/%_musl_static: $(musl_sources)
	@mkdir -p $(@D)
	$(MUSL_CC) $(TARGET_FLAGS) -static -s -Wl,-u,free $< -o $@

$(BUILD)/tests/targets/%_musl.so: $(musl_sources)
	@mkdir -p $(@D)
	$(MUSL_CC) $(TARGET_FLAGS) -shared -fPIC -DPLUGIN $< -o $@
