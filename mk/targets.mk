# The programs that live tests look at. Their facts depend on what the compiler leaves in
# registers and on stacks, so they take neither CFLAGS nor sanitizers.
TARGETS := $(BUILD)/tests/targets
TARGET_FLAGS = -O2 -g -pthread -D_GNU_SOURCE -Wall -Wextra $(if $(WERROR),-Werror)

.PHONY: test-targets
test-targets: $(patsubst %.c,$(BUILD)/%,$(wildcard tests/targets/*.c)) $(TARGETS)/tls_dlopen.so

$(TARGETS)/static_stripped: TARGET_FLAGS += -static -s

$(TARGETS)/%: tests/targets/%.c tests/targets/target.h mk/targets.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) $< -o $@

$(TARGETS)/%.so: tests/targets/%.c mk/targets.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -shared -fPIC -DPLUGIN $< -o $@
