# `make test-systemd` runs the units under systemd in a virtual machine, on KERNEL.
GUEST := $(BUILD)/guest
KERNEL ?= $(GUEST)/vmlinuz
GUEST_PROGRAMS := $(GUEST)/holder $(BUILD)/tests/targets/cycles

$(GUEST)/holder: $(BUILD)/obj/tests/systemd/holder.o $(INTERNALS)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

$(GUEST)/vmlinuz:
	tests/support/fetch_kernel.sh $@

.PHONY: test-systemd
test-systemd:
	@$(call setup,build systemd)
	@$(MAKE) -s $(PARALLEL) all $(KERNEL) $(GUEST_PROGRAMS)
	@tests/systemd/boot.sh $(KERNEL) $(GUEST)/console.log $(GUEST_PROGRAMS) \
		$(addprefix $(BUILD)/,rootscan rootscand $(SONAME))
