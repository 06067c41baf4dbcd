# `make dist`: one static file, in a tarball. `make image`: that file as an OCI image.
DIST := $(BUILD)/dist
DIST_NAME := rootscan-$(VERSION)-linux-x86_64
IMAGE := $(DIST)/$(DIST_NAME).oci.tar

# Each file of standalone/ takes the place of the one with its name.
STANDALONE_OBJECTS := $(call objects,standalone) $(BUILD)/obj/pprof.pb-c.o \
	$(filter-out $(addprefix %/,cli/main.o daemon/host.o daemon_path.o debuginfod.o), \
		$(call objects,base arch protocol lib* daemon analyser cli))
STANDALONE_LIBS := $(filter-out -lsystemd -ldl,$(DAEMON_LIBS) $(CLI_LIBS)) -lunwind -llzma -lbz2

# The linker lists the archives that it takes, for the notices. Debian's libunwind.a allows no PIE.
$(BUILD)/rootscan-static: $(STANDALONE_OBJECTS)
	$(LINK) -static -Wl,--gc-sections,--trace $^ $(STANDALONE_LIBS) -o $@ >$@.inputs

$(DIST)/rootscan: $(BUILD)/rootscan-static
	@mkdir -p $(@D)
	strip --strip-debug $< -o $@

$(DIST)/NOTICES: $(BUILD)/rootscan-static packaging/dist/notices.sh
	@mkdir -p $(@D)
	packaging/dist/notices.sh $<.inputs >$@

$(DIST)/$(DIST_NAME).tar.gz: $(DIST)/rootscan $(DIST)/NOTICES README.md $(wildcard docs/*.md docs/*/* deploy/*)
	tar -czf $@ --sort=name --owner=0 --group=0 --mode=u=rwX,go=rX \
		--transform 's|^|$(DIST_NAME)/|' README.md CHANGELOG.md docs deploy -C $(DIST) rootscan NOTICES
	cd $(@D) && sha256sum $(@F) >$(@F).sha256

$(IMAGE): $(DIST)/rootscan $(DIST)/NOTICES packaging/dist/image.sh
	packaging/dist/image.sh $(DIST) $(VERSION) $@

.PHONY: dist image test-dist test-old-kernel test-kubernetes
dist:
	@$(call setup,build dist)
	@$(MAKE) -s $(PARALLEL) $(DIST)/$(DIST_NAME).tar.gz
	@printf '%s\n' $(DIST)/rootscan $(DIST)/$(DIST_NAME).tar.gz

image:
	@$(call setup,build dist image)
	@$(MAKE) -s $(PARALLEL) $(IMAGE)
	@echo $(IMAGE)

# The tests find the programs beside their own folder, so they get a copy of it.
DIST_TESTS = $(filter tests/live/% tests/recordings/%,$(CHOSEN_TESTS))
test-dist:
	@$(call setup,build test dist)
	@$(MAKE) -s $(PARALLEL) test-build-plain
	@rm -rf $(BUILD)/with-dist && mkdir $(BUILD)/with-dist
	@cp -al $(addprefix $(BUILD)/,tests examples $(SONAME) librootscan.so) $(BUILD)/with-dist
	@ln $(DIST)/rootscan $(BUILD)/with-dist/rootscan && ln $(DIST)/rootscan $(BUILD)/with-dist/rootscand
	@BUILD=$(BUILD)/with-dist scripts/run-tests.sh $(BUILD)/with-dist/test-logs \
		$(filter %.sh,$(DIST_TESTS)) $(patsubst %.c,$(BUILD)/with-dist/%,$(filter %.c,$(DIST_TESTS)))

OLD_KERNEL ?= $(BUILD)/guest/vmlinuz-$(OLDEST_RELEASE)
OLD_KERNEL_PROGRAMS := $(DIST)/rootscan $(addprefix $(BUILD)/tests/targets/,workers family fork_filtered)

$(BUILD)/guest/vmlinuz-%:
	tests/support/fetch_kernel.sh $@ $*

test-old-kernel:
	@$(call setup,build dist systemd)
	@$(MAKE) -s $(PARALLEL) $(OLD_KERNEL) $(OLD_KERNEL_PROGRAMS)
	@tests/oldest/boot.sh $(OLD_KERNEL) $(BUILD)/old-kernel.log $(OLD_KERNEL_PROGRAMS)

KUBERNETES_DIR ?= $(abspath $(BUILD))/kubernetes
test-kubernetes:
	@prefix=$(KUBERNETES_DIR); $(call from_conda,bin/kubectl,kubernetes-server kubernetes-client etcd)
	@KUBERNETES=$(KUBERNETES_DIR)/bin scripts/run-tests.sh $(BUILD)/test-logs tests/deploy/kubernetes.sh
