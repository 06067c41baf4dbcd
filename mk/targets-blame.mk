# The targets of tests/live/blame_test.sh. NAME_stripped is NAME_static without its symbols.
TARGETS := $(BUILD)/tests/targets
test-targets: $(addprefix $(TARGETS)/,every_call every_call_stripped unusual_flow leaky_module.so)

$(TARGETS)/every_call $(TARGETS)/unusual_flow: $(TARGETS)/%: tests/targets/%.cc mk/targets-blame.mk
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(TARGET_FLAGS) $< -o $@

$(TARGETS)/every_call_static: tests/targets/every_call.cc mk/targets-blame.mk
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(TARGET_FLAGS) -static $< -o $@

$(TARGETS)/every_call_stripped: $(TARGETS)/every_call_static
	strip $< -o $@

$(TARGETS)/leaky_module.so: tests/targets/redis/leaky_module.c mk/targets-blame.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -shared -fPIC $< -o $@
