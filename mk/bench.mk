# bench/*.c make the driver; each of bench/programs/ is a target or a yardstick that it starts.
BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(addprefix $(BENCH)/,churn floor holder shapes sites workload workload-bdwgc workload-lsan workload.py)

$(BENCH)/bench: $(call objects,bench) $(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) $^ $(CLI_LIBS) -o $@

$(BENCH)/floor: $(BUILD)/obj/bench/programs/floor.o $(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

$(BENCH)/holder: $(BUILD)/obj/bench/programs/holder.o $(BUILD)/librootscan.so
	@mkdir -p $(@D)
	$(LINK_EXAMPLE) -lgc

$(BENCH)/workload-bdwgc: WORKLOAD_FLAGS := -DWITH_BDWGC -lgc
$(BENCH)/workload-lsan: WORKLOAD_FLAGS := -fsanitize=leak

$(filter-out %.py,$(filter $(BENCH)/workload%,$(BENCH_PROGRAMS))): bench/programs/workload.c base/clock.h mk/bench.mk
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) $< $(WORKLOAD_FLAGS) -lseccomp -o $@

$(BENCH)/churn $(BENCH)/shapes: $(BENCH)/%: bench/programs/%.c
	@mkdir -p $(@D)
	$(COMPILE) -g $(LDFLAGS) $< -ldl -o $@

$(BENCH)/sites: $(BUILD)/tests/targets/sites
	install -D $< $@

$(BENCH)/workload.py: bench/programs/workload.py
	install -D $< $@

.PHONY: bench bench-programs
bench-programs: all $(BENCH)/bench $(BENCH_PROGRAMS)

# SECTIONS="pause kernels" runs only those.
bench:
	@$(call setup,build bench)
	@$(MAKE) -s $(PARALLEL) bench-programs
	@DOTNET=$(BENCH_DOTNET) $(BENCH)/bench $(SECTIONS)
