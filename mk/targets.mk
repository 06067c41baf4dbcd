# The programs that live tests look at. Their facts depend on what the compiler leaves in
# registers and on stacks, so they take neither CFLAGS nor sanitizers.
TARGETS := $(BUILD)/tests/targets
TARGET_FLAGS = -O2 -g -pthread -D_GNU_SOURCE -Wall -Wextra $(if $(WERROR),-Werror)

.PHONY: test-targets
test-targets: $(patsubst tests/targets/%.c,$(TARGETS)/%,$(wildcard tests/targets/*.c)) \
	$(addprefix $(TARGETS)/,tls_dlopen.so mutator.so own_malloc.so cached_sizes_static_pie \
		ended_threads_static_pie disguises_no_pie one_leak_no_pie own_malloc_hidden)

$(TARGETS)/static_stripped: TARGET_FLAGS += -static -s $(TARGET_STATIC)
$(TARGETS)/low_heap: TARGET_FLAGS += -no-pie
$(TARGETS)/mangled_jmpbuf: TARGET_FLAGS += -U_FORTIFY_SOURCE
$(TARGETS)/static_stripped: override TARGET_LOADER :=

$(TARGETS)/%: tests/targets/%.c $(wildcard tests/targets/*.h) mk/targets.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) $(TARGET_LOADER) $< -ldl -lrt -o $@

$(TARGETS)/%_static_pie: tests/targets/%.c tests/targets/target.h mk/targets.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -static-pie -s $(TARGET_STATIC) -DSTATIC $< -o $@

$(TARGETS)/%_hidden: tests/targets/%.c tests/targets/target.h mk/targets.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) $(TARGET_LOADER) -fvisibility=hidden -fno-builtin -DHIDDEN $< -o $@

$(TARGETS)/%_no_pie: tests/targets/%.c tests/targets/target.h mk/targets.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) $(TARGET_LOADER) -fno-pie -no-pie $< -lrt -o $@

$(TARGETS)/%.so: tests/targets/%.c mk/targets.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -shared -fPIC -DPLUGIN $< -o $@
