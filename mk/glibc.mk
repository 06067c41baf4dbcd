# Runs the tests of leaks on targets that are built against, and loaded by, another glibc.
GLIBC_VERSIONS ?= 2.28 2.34 2.39
GLIBCS := $(abspath $(BUILD))/glibc

.PHONY: test-glibc test-sysroot
test-glibc:
	@status=0; \
	for version in $(GLIBC_VERSIONS); do \
		prefix=$(GLIBCS)/$$version/conda; \
		$(call from_conda,lib/libgcc_s.so.1,sysroot_linux-64=$$version libgcc); \
		$(MAKE) -s test-sysroot SYSROOT=$$prefix/x86_64-conda-linux-gnu/sysroot \
			LIBGCC=$$prefix/lib || status=1; \
	done; \
	exit $$status

# SYSROOT is a folder with a glibc and its headers, laid out as by conda-forge or Debian.
# pthread_exit loads libgcc_s; LIBGCC is the folder of one that this glibc can load.
sysroot_libs = $(wildcard $(addprefix $(abspath $(SYSROOT))/,usr/lib/x86_64-linux-gnu lib64 usr/lib64))
sysroot_loader = $(or $(firstword $(wildcard $(addsuffix /ld-linux-x86-64.so.2,$(sysroot_libs)))), \
	$(error SYSROOT="$(SYSROOT)" has no ld-linux-x86-64.so.2; name a folder that holds a glibc))
sysroot_link = $(patsubst %,-Xlinker -rpath=%,$(sysroot_libs) $(LIBGCC)) \
	-Wl,--disable-new-dtags,-I,$(sysroot_loader)
# The compiler's static unwinder may need a function of glibc 2.35. No static target unwinds.
sysroot_static := -Wl,--wrap=_dl_find_object,--defsym=__wrap__dl_find_object=abort
sysroot_targets = $(GLIBCS)/targets-$(firstword $(shell echo $(sysroot_loader) | cksum))

test-sysroot: all $(patsubst %,$(BUILD)/tests/live/%_test,glibc leaks random_heap busy)
	@echo "With the glibc in $(SYSROOT):"
	@$(MAKE) -s $(PARALLEL) test-targets TARGETS=$(sysroot_targets) \
		CC='$(CC) --sysroot=$(abspath $(SYSROOT)) $(addprefix -B,$(sysroot_libs))' \
		TARGET_LOADER='$(sysroot_link)' TARGET_STATIC='$(sysroot_static)'
	@ALLOCATOR_ONLY=glibc TEST_TARGETS=$(sysroot_targets) \
		scripts/run-tests.sh $(sysroot_targets)/logs $(filter %_test,$^)
