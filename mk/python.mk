# conda-forge's builds of CPython, in the order of the columns of offset_values.h.
PYTHON_BUILDS := 3.10 3.11 3.12 3.13 3.14 3.13t 3.14t
PYTHON_UNKNOWN := 3.15
PYTHONS ?= $(PYTHON_BUILDS)
PYTHONS_DIR ?= $(abspath $(BUILD))/python

python_package = $(if $(filter %t,$(1)),python-freethreading=$(1:t=),python=$(1))
python_of = $(1:%=$(PYTHONS_DIR)/%/bin/python)

$(PYTHONS_DIR)/%/bin/python:
	@prefix=$(PYTHONS_DIR)/$*; $(call from_conda,bin/python,$(call python_package,$*))

.PHONY: python-layouts test-pythons
python-layouts: $(call python_of,$(PYTHON_BUILDS))
	@mkdir -p $(BUILD)
	tests/python/layouts.sh $^ >$(BUILD)/offset_values.h
	mv $(BUILD)/offset_values.h libheap/runtimes/cpython/

PYTHON_TESTS := $(wildcard tests/live/python_*_test.sh) \
	$(patsubst %.c,$(BUILD)/%,$(wildcard tests/live/python_*_test.c))

test-pythons: all test-targets $(PYTHON_TESTS) $(call python_of,$(PYTHONS) $(PYTHON_UNKNOWN))
	@status=0; \
	for python in $(call python_of,$(PYTHONS)); do \
		echo "With $$($$python -VV):"; \
		PYTHON=$$python BUILD=$(BUILD) \
			scripts/run-tests.sh $${python%/bin/*}/logs $(PYTHON_TESTS) || status=1; \
	done; \
	echo "With a version that is not known:"; \
	PYTHON=$(call python_of,$(PYTHON_UNKNOWN)) BUILD=$(BUILD) scripts/run-tests.sh \
		$(PYTHONS_DIR)/$(PYTHON_UNKNOWN)/logs tests/python/unknown_version.sh || status=1; \
	exit $$status

# It is written in the terms of CPython's internal headers, which the linter is not given.
$(BUILD)/lint/tests/python/print_layout.tidy: ;
