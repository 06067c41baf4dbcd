# $(call setup,GROUPS) installs what is missing of those groups in scripts/packages.txt.
setup = $(if $(filter no,$(SETUP)),true,scripts/setup.sh $(1))

# For a sub-make: every core, unless the caller has chosen.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: setup
setup:
	@scripts/setup.sh build test deb dist image fuzz lint bench
