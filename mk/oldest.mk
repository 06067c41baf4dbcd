# `make test-oldest`, as root, builds and tests in the oldest system that rootscan supports.
OLDEST_RELEASE ?= bullseye
OLDEST_ROOT ?= $(BUILD)/$(OLDEST_RELEASE)

# gcc 10 wrongly warns of members that a designated initialiser leaves out.
.PHONY: test-oldest
test-oldest:
	@$(call setup,oldest)
	@tests/oldest/enter.sh $(OLDEST_RELEASE) $(OLDEST_ROOT) make test BUILD=/build SETUP=yes \
		WERROR= CPPFLAGS=-Wno-missing-field-initializers VARIANTS=plain TESTS="$(TESTS)"
