# librootscan looks for rootscand in ../bin, and rootscan for the library in ../lib.
PREFIX ?= /usr/local
LDCONFIG ?= ldconfig

expanded_prefix = $(patsubst ~/%,$(HOME)/%,$(PREFIX))
prefix = $(if $(filter-out /%,$(firstword $(expanded_prefix))),$(CURDIR)/)$(expanded_prefix)
root = $(DESTDIR)$(prefix)
refresh_loader_cache = $(if $(DESTDIR),,if [ "$$(id -u)" = 0 ]; then $(LDCONFIG); fi)

# rootscand reads one path whatever the prefix, so only a system-wide installation writes there.
config = $(if $(filter /usr /usr/local,$(prefix:/=)),$(DESTDIR)$(CONFIG_PATH))
man_path = share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))

UNITS := lib/systemd/system
UNIT_FILES := rootscand.socket rootscand.service rootscan-watch@.service \
	rootscan-filters.socket rootscan-filters.service
BASH_COMPLETION := share/bash-completion/completions/rootscan
ZSH_COMPLETION := share/zsh/site-functions/_rootscan
FISH_COMPLETION := share/fish/vendor_completions.d/rootscan.fish

DOCS = $(wildcard docs/*.md docs/*/*)
INSTALLED = bin/rootscan bin/rootscand include/rootscan.h lib/$(SONAME) lib/librootscan.so \
	lib/pkgconfig/rootscan.pc lib/sysusers.d/rootscan.conf $(addprefix $(UNITS)/,$(UNIT_FILES)) \
	share/rootscan/rootscand.conf share/rootscan/blame.conf $(BASH_COMPLETION) \
	$(ZSH_COMPLETION) $(FISH_COMPLETION) $(foreach page,$(MAN_PAGES),$(call man_path,$(page))) \
	$(DOCS:docs/%=share/doc/rootscan/%) $(addprefix share/rootscan/,$(wildcard deploy/*))

# $(call install_data,FILE,PATH_UNDER_PREFIX)
install_data = install -D -m 644 $(1) "$(root)/$(strip $(2))"

.PHONY: install uninstall
install: all
	install -D -m 755 -t "$(root)/bin" $(BUILD)/rootscan $(BUILD)/rootscand
	install -D -m 644 -t "$(root)/include" protocol/rootscan.h
	install -D -m 644 -t "$(root)/lib" $(BUILD)/$(SONAME)
	ln -sf $(SONAME) "$(root)/lib/librootscan.so"
	install -D -m 644 /dev/null "$(root)/lib/pkgconfig/rootscan.pc"
	sed -e 's|@PREFIX@|$(subst &,\&,$(prefix))|; s|@VERSION@|$(VERSION)|; /^prefix=/s| |\\ |g' \
		libclient/rootscan.pc.in >"$(root)/lib/pkgconfig/rootscan.pc"
	install -D -m 644 -t "$(root)/$(UNITS)" $(addprefix systemd/,$(UNIT_FILES))
	sed -i 's|^ExecStart=rootscand|ExecStart="$(subst &,\&,$(prefix))/bin/rootscand"|' \
		"$(root)/$(UNITS)/rootscand.service"
	sed -i 's|exec rootscan |exec "$(subst &,\&,$(prefix))/bin/rootscan" |' \
		"$(root)/$(UNITS)/rootscan-watch@.service"
	$(call install_data,systemd/rootscan.sysusers,lib/sysusers.d/rootscan.conf)
	$(call install_data,systemd/rootscand.conf,share/rootscan/rootscand.conf)
	$(call install_data,systemd/blame.conf,share/rootscan/blame.conf)
	install -D -m 644 -t "$(root)/share/rootscan/deploy" $(wildcard deploy/*)
	$(if $(config),[ -e "$(config)" ] || install -D -m 644 systemd/rootscand.conf "$(config)")
	$(call install_data,$(BUILD)/packaging/rootscan.bash,$(BASH_COMPLETION))
	$(call install_data,$(BUILD)/packaging/rootscan.zsh,$(ZSH_COMPLETION))
	$(call install_data,$(BUILD)/packaging/rootscan.fish,$(FISH_COMPLETION))
	$(foreach page,$(MAN_PAGES),$(call install_data,$(page),$(call man_path,$(page))) &&) true
	$(foreach doc,$(DOCS),$(call install_data,$(doc),$(doc:docs/%=share/doc/rootscan/%)) &&) true
	$(refresh_loader_cache)

uninstall:
	rm -f $(foreach file,$(INSTALLED),"$(root)/$(file)")
	$(refresh_loader_cache)
