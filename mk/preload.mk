# The library that `leaks --stacks` preloads, which the client carries within it. It runs in any
# program, so it takes neither CFLAGS nor sanitizers, and names no C library or version.
PRELOAD := $(BUILD)/generated/preload.so

$(PRELOAD): $(wildcard preload/*) protocol/birth_table.h $(wildcard arch/*/own_stack.h) mk/preload.mk
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O3 -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE \
		-fPIC -fvisibility=hidden -shared -nostdlib $(filter %.c,$^) \
		-Wl,-z,now,-z,separate-code,-z,noexecstack,--hash-style=gnu,--build-id -o $@

$(BUILD)/obj/cli/session/preload.o: $(PRELOAD)
$(BUILD)/obj/cli/session/preload.o: LANGUAGE += -Wa,-I$(dir $(PRELOAD))

# The targets of tests/live/stacks_test.sh.
TARGETS := $(BUILD)/tests/targets
test-targets: $(addprefix $(TARGETS)/,first_plugin.so other_plugin.so born_musl)

$(TARGETS)/born_musl: TARGET_FLAGS += -Wl,--eh-frame-hdr

$(TARGETS)/%_plugin.so: tests/targets/born.c mk/preload.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -shared -fPIC -DPLUGIN=$*_plugin $< -o $@
