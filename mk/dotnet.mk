# `make test-dotnet` runs tests/dotnet/*_real.sh on a real runtime, which it installs if need be.
DOTNET_PREFIX := $(abspath $(BUILD))/dotnet/conda
# The folder that holds dotnet, sdk/ and packs/.
DOTNET ?= $(DOTNET_PREFIX)/lib/dotnet
DOTNET_PROGRAMS := $(BUILD)/dotnet/programs
DOTNET_TESTS ?= $(wildcard tests/dotnet/*_real.sh) $(BUILD)/tests/dotnet/framework

HAS_DOTNET = $(or $(wildcard $(DOTNET)/dotnet),$(shell command -v micromamba))
SKIP_DOTNET = echo "skipped: micromamba is not installed, and DOTNET names no .NET SDK"; [ "$$CI" != true ]

$(DOTNET_PREFIX)/lib/dotnet/dotnet:
	micromamba create -q -y -p $(DOTNET_PREFIX) --override-channels -c conda-forge dotnet-sdk=10

$(DOTNET_PROGRAMS)/%.dll: tests/dotnet/%.cs tests/dotnet/compile.sh | $(DOTNET)/dotnet
	tests/dotnet/compile.sh $(DOTNET) $< $@

$(BUILD)/tests/dotnet/framework: $(BUILD)/obj/tests/dotnet/framework.o \
		$(call objects,tests/support) $(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) $(CLI_LIBS) -lcmocka -o $@

# Programs that another SDK compiled still need this one to run.
dotnet-programs: $(DOTNET)/dotnet $(BUILD)/tests/dotnet/framework

.PHONY: test-dotnet dotnet-programs
dotnet-programs: all $(patsubst tests/dotnet/%.cs,$(DOTNET_PROGRAMS)/%.dll,$(wildcard tests/dotnet/*.cs))

test-dotnet:
	@$(if $(HAS_DOTNET),,$(SKIP_DOTNET); exit;) \
	$(MAKE) -s $(PARALLEL) dotnet-programs && \
	BUILD=$(BUILD) DOTNET=$(DOTNET) scripts/run-tests.sh $(BUILD)/dotnet/logs $(DOTNET_TESTS)

# The benchmark uses an SDK that is there already, and installs none.
BENCH_DOTNET := $(if $(wildcard $(DOTNET)/dotnet),$(abspath $(DOTNET)))

$(BUILD)/bench/service: bench/programs/Service.cs tests/dotnet/compile.sh
	tests/dotnet/compile.sh $(DOTNET) $< $(@D)/Service.dll
	printf '#!/bin/sh\nexec "$$DOTNET/dotnet" "$${0%%/*}/Service.dll" "$$@"\n' >$@
	chmod +x $@

bench-programs: $(if $(BENCH_DOTNET),$(BUILD)/bench/service)
