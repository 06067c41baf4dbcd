# Each examples/*.c is one program, and so is examples/collector/. They use the public library.
LINK_EXAMPLE = $(LINK) $(filter %.o,$^) -L$(BUILD) -lrootscan -Wl,-rpath,'$$ORIGIN/..' -o $@

$(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/librootscan.so
	@mkdir -p $(@D)
	$(LINK_EXAMPLE)

$(BUILD)/examples/collector: $(call objects,examples/collector) $(BUILD)/librootscan.so
	@mkdir -p $(@D)
	$(LINK_EXAMPLE)

.PHONY: examples demo
examples: $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c)) $(BUILD)/examples/collector

demo:
	@$(call setup,build)
	@echo "Building rootscan"
	@$(MAKE) -s $(PARALLEL) all examples
	@examples/demo.sh $(BUILD)
