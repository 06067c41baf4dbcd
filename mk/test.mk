# Each tests/*/*_test.c is one cmocka program; each tests/*/*_test.sh reports in the same form.
VARIANTS ?= plain sanitized
SANITIZED_BUILD := $(BUILD)/sanitized

ALL_TESTS := $(wildcard tests/*/*_test.c tests/*/*_test.sh)
# A name is that of a file, with or without _test, or of a folder.
tests_named = $(or $(filter $(1) tests/$(1)/% $(foreach end,.c .sh _test.c _test.sh,%/$(1)$(end)), \
	$(ALL_TESTS)),$(error No test is named "$(1)"; there are: $(basename $(notdir $(ALL_TESTS)))))
CHOSEN_TESTS = $(sort $(if $(TESTS),$(foreach name,$(TESTS),$(call tests_named,$(name))),$(ALL_TESTS)))
test_programs = $(patsubst %.c,$(1)/%,$(filter %.c,$(CHOSEN_TESTS)))

tests_plain = $(filter %.sh,$(CHOSEN_TESTS)) $(call test_programs,$(BUILD))
# The examples are built without sanitizers only. Tests with probes take turns, so one case is enough.
# The scans of `busy` would take two minutes under sanitizers.
tests_sanitized = $(filter-out %/collector_test %/sampler_test %/sampling_policy_test %/busy_test, \
	$(call test_programs,$(SANITIZED_BUILD)))

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(call objects,tests/support) $(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) $(CLI_LIBS) -lcmocka -o $@

$(BUILD)/tests/unit/trend_test: $(BUILD)/obj/cli/commands/watch/trend.o
CLI_UNIT_TESTS := $(BUILD)/tests/unit/options_test $(BUILD)/tests/unit/history_test
$(CLI_UNIT_TESTS): $(filter-out %/main.o,$(call objects,cli)) $(BUILD)/obj/pprof.pb-c.o
$(CLI_UNIT_TESTS): CLI_LIBS := $(INTERNALS) $(CLI_LIBS)
$(BUILD)/tests/unit/gcinfo_test $(BUILD)/tests/unit/assembly_test: $(call objects,tests/encoders)

# SIMDe does wrapping arithmetic in signed types, and passes vectors by value.
$(BUILD)/obj/tests/unit/kernel_test.o: LANGUAGE += -fwrapv -Wno-psabi

.PHONY: test test-programs test-targets test-build-plain test-build-sanitized
test-programs: all test-targets $(call test_programs,$(BUILD))

test-build-plain: test-programs examples $(DIST)/rootscan

test-build-sanitized:
	@$(MAKE) test-programs BUILD=$(SANITIZED_BUILD) SANITIZE=address,undefined \
		CFLAGS='-O1 -g -fno-omit-frame-pointer'

test:
	@$(call setup,build test dist $(if $(filter true,$(CI)),browser metrics image))
	@echo "Building the tests: $(VARIANTS)"
	@$(MAKE) -s $(PARALLEL) $(addprefix test-build-,$(VARIANTS))
	@BUILD=$(BUILD) scripts/run-tests.sh $(BUILD)/test-logs \
		$(foreach variant,$(VARIANTS),$(tests_$(variant)))
