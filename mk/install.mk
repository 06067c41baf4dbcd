# librootscan looks for rootscand in ../bin, and rootscan for the library in ../lib.
PREFIX ?= /usr/local
LDCONFIG ?= ldconfig

expanded_prefix = $(patsubst ~/%,$(HOME)/%,$(PREFIX))
prefix = $(if $(filter-out /%,$(firstword $(expanded_prefix))),$(CURDIR)/)$(expanded_prefix)
root = $(DESTDIR)$(prefix)
refresh_loader_cache = $(if $(DESTDIR),,if [ "$$(id -u)" = 0 ]; then $(LDCONFIG); fi)

INSTALLED := bin/rootscan bin/rootscand include/rootscan.h lib/$(SONAME) lib/librootscan.so \
	lib/pkgconfig/rootscan.pc

.PHONY: install uninstall
install: all
	install -D -m 755 -t "$(root)/bin" $(BUILD)/rootscan $(BUILD)/rootscand
	install -D -m 644 -t "$(root)/include" libclient/rootscan.h
	install -D -m 644 -t "$(root)/lib" $(BUILD)/$(SONAME)
	ln -sf $(SONAME) "$(root)/lib/librootscan.so"
	install -D -m 644 /dev/null "$(root)/lib/pkgconfig/rootscan.pc"
	sed -e 's|@PREFIX@|$(subst &,\&,$(prefix))|; s|@VERSION@|$(VERSION)|; /^prefix=/s| |\\ |g' \
		libclient/rootscan.pc.in >"$(root)/lib/pkgconfig/rootscan.pc"
	$(refresh_loader_cache)

uninstall:
	rm -f $(foreach file,$(INSTALLED),"$(root)/$(file)")
	$(refresh_loader_cache)
