.PHONY: deb
deb:
	@$(call setup,build deb)
	@$(MAKE) -s $(PARALLEL) all
	@rm -rf $(BUILD)/deb
	@$(MAKE) -s install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/rootscan
	@packaging/deb/build.sh $(BUILD)/deb $(VERSION) $(BUILD)
