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

$(DIST)/$(DIST_NAME).tar.gz: $(DIST)/rootscan $(DIST)/NOTICES README.md $(wildcard docs/*.md docs/*/*)
	tar -czf $@ --sort=name --owner=0 --group=0 --mode=u=rwX,go=rX \
		--transform 's|^|$(DIST_NAME)/|' README.md CHANGELOG.md docs deploy -C $(DIST) rootscan NOTICES
	cd $(@D) && sha256sum $(@F) >$(@F).sha256

$(IMAGE): $(DIST)/rootscan $(DIST)/NOTICES packaging/dist/image.sh
	packaging/dist/image.sh $(DIST) $(VERSION) $@

.PHONY: dist image test-dist test-old-kernel
dist:
	@$(call setup,build dist)
	@$(MAKE) -s $(PARALLEL) $(DIST)/$(DIST_NAME).tar.gz
	@printf '%s\n' $(DIST)/rootscan $(DIST)/$(DIST_NAME).tar.gz

image:
	@$(call setup,build dist image)
	@$(MAKE) -s $(PARALLEL) $(IMAGE)
	@echo $(IMAGE)
