# Each tests/unit/*_test.c and tests/live/*_test.c is one cmocka program.
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/*_test.c))

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(call objects,tests/support) $(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) $(CLI_LIBS) -lcmocka -o $@
