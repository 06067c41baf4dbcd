# Each tests/fuzz/NAME_fuzz.c is one libFuzzer program, built by clang in a folder of its own.
FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 5
FUZZ_SEED ?= 1
FUZZ_BUILD := $(BUILD)/fuzz

$(BUILD)/tests/fuzz/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/obj/tests/fuzz/fuzz.o \
		$(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(filter %.o,$^) $(INTERNALS) $(DAEMON_LIBS) -o $@

$(addprefix $(BUILD)/tests/fuzz/,heap_fuzz python_fuzz dotnet_fuzz): $(BUILD)/obj/tests/fuzz/specimen.o
$(BUILD)/tests/fuzz/gcinfo_fuzz $(BUILD)/tests/fuzz/assembly_fuzz: $(call objects,tests/encoders)

.PHONY: fuzz fuzz-programs
fuzz-programs: $(FUZZERS:%=$(BUILD)/tests/fuzz/%_fuzz)

fuzz:
	@$(call setup,build test fuzz)
	@echo "Building the fuzzers"
	@$(MAKE) -s $(PARALLEL) test-targets
	@$(MAKE) -s $(PARALLEL) fuzz-programs BUILD=$(FUZZ_BUILD) CC=clang \
		SANITIZE=fuzzer-no-link,address,undefined CFLAGS='-O1 -g -fno-omit-frame-pointer'
	@ln -sfn ../../tests/targets $(FUZZ_BUILD)/tests/targets
	@$(if $(filter dotnet,$(FUZZERS)),$(if $(HAS_DOTNET),$(MAKE) -s $(DOTNET_PROGRAMS)/Hoards.dll,$(SKIP_DOTNET)))
	@DOTNET=$(DOTNET) DOTNET_PROGRAM=$(DOTNET_PROGRAMS)/Hoards.dll tests/fuzz/run.sh $(FUZZ_BUILD)/tests/fuzz \
		$(FUZZ_SECONDS) $(FUZZ_SEED) $(filter-out $(if $(HAS_DOTNET),,dotnet),$(FUZZERS))
