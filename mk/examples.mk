# Each examples/*.c is one program, which may use the public library.
$(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/librootscan.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lrootscan -Wl,-rpath,'$$ORIGIN/..' -o $@

.PHONY: examples demo
examples: $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

demo:
	@$(call setup,build)
	@echo "Building rootscan"
	@$(MAKE) -s $(PARALLEL) all examples
	@examples/demo.sh $(BUILD)
