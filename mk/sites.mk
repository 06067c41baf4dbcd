# The targets of tests/live/sites_test.c.
BIRTHS = $(addprefix $(BUILD)/tests/targets/births,_O0 _stripped) $(BUILD)/tests/targets/births
test-targets: $(BIRTHS)

$(BUILD)/tests/targets/births_O0: TARGET_FLAGS += -O0
$(BUILD)/tests/targets/births_stripped: TARGET_FLAGS += -s
$(BIRTHS): tests/targets/births.cc tests/targets/births.h mk/sites.mk
	@mkdir -p $(@D)
	$(CXX) $(TARGET_FLAGS) $< -o $@
