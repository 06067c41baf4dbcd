# A stamp for each file that clang-tidy has passed, so that only changes are checked again.
project_files = $(sort $(shell find * -name '$(1)' -not -path 'build/*' -not -path '$(BUILD)/*'))
C_SOURCES := $(call project_files,*.c)
LINTED = $(or $(FILES),$(C_SOURCES) $(call project_files,*.h) $(call project_files,*.cc) \
	$(call project_files,*.sh) .ci/run)
LINTED_C = $(filter %.c %.cc %.h,$(LINTED))
LINTED_SHELL = $(filter %.sh .ci/run,$(LINTED))
# A tenth of the default number of steps for each function, which take most of the time of a lint.
ANALYSER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=22500

$(BUILD)/lint/%.tidy: %.c $(wildcard .clang-tidy */.clang-tidy */*/.clang-tidy)
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -MM -MP -MT $@ -MF $(@:.tidy=.d) $<
	@clang-tidy --quiet $< -- $(LANGUAGE) $(WARNINGS) -fno-caret-diagnostics $(ANALYSER_BUDGET)
	@touch $@

.PHONY: lint lint-format lint-tidy lint-shell lint-structure format
lint:
	@$(call setup,build lint)
	@$(MAKE) -s $(PARALLEL) --keep-going --output-sync lint-format lint-shell lint-tidy \
		$(if $(FILES),,lint-structure)
	@echo "lint: no findings"

lint-format:
	$(if $(LINTED_C),clang-format --dry-run --Werror $(LINTED_C))

lint-shell:
	$(if $(LINTED_SHELL),shellcheck --external-sources $(LINTED_SHELL))

lint-tidy: $(patsubst %.c,$(BUILD)/lint/%.tidy,$(filter %.c,$(or $(FILES),$(C_SOURCES))))

lint-structure: all $(call objects,standalone)
	scripts/lint-structure.sh $(BUILD)/obj

format:
	@clang-format -i $(LINTED_C)

-include $(wildcard $(C_SOURCES:%.c=$(BUILD)/lint/%.d))
