# Runs the tests of heaps under other builds of mimalloc than the system's.
MIMALLOCS := $(abspath $(BUILD))/mimalloc
MIMALLOC_TESTS := $(patsubst %,$(BUILD)/tests/live/%_test,mimalloc random_heap busy)
MIMALLOC_TARGETS := mimalloc_heap random_heap busy_heap uring_cache

.PHONY: test-mimalloc-3 test-mimalloc-source
# conda-forge has only version 3, which must be refused.
test-mimalloc-3: all $(BUILD)/tests/targets/mimalloc_heap $(firstword $(MIMALLOC_TESTS))
	@prefix=$(MIMALLOCS)/conda; \
	$(call from_conda,lib/libmimalloc.so.3,mimalloc=3); \
	ln -sf lib/libmimalloc.so.3 $$prefix/libmimalloc.so.2; \
	LD_LIBRARY_PATH=$$prefix:$$prefix/lib MIMALLOC_REFUSED='allocates with mimalloc 3' \
		scripts/run-tests.sh $$prefix/logs $(filter %_test,$^)

# MIMALLOC_SOURCE is a folder with a release's src/ and include/. It is built as a shared library,
# and into static, stripped targets. MIMALLOC_FLAGS adds to the compiler's options.
mimalloc_build = $(MIMALLOCS)/$(firstword $(shell echo $(MIMALLOC_SOURCE) $(MIMALLOC_FLAGS) | cksum))
mimalloc_unit = $(or $(wildcard $(MIMALLOC_SOURCE)/src/static.c), \
	$(error MIMALLOC_SOURCE="$(MIMALLOC_SOURCE)" has no src/static.c; name mimalloc's source folder))
mimalloc_tests = $(if $(MIMALLOC_REFUSED),$(firstword $(MIMALLOC_TESTS)),$(MIMALLOC_TESTS))

test-mimalloc-source: all $(MIMALLOC_TARGETS:%=$(BUILD)/tests/targets/%) $(MIMALLOC_TESTS)
	@mkdir -p $(mimalloc_build)
	$(CC) -O2 -w -DNDEBUG -DMI_MALLOC_OVERRIDE -fPIC -ftls-model=initial-exec -fno-builtin-malloc \
		$(MIMALLOC_FLAGS) -I$(MIMALLOC_SOURCE)/include -c $(mimalloc_unit) \
		-o $(mimalloc_build)/mimalloc.o
	$(CC) -shared -s $(mimalloc_build)/mimalloc.o -o $(mimalloc_build)/libmimalloc.so.2
	@$(MAKE) -s -B $(MIMALLOC_TARGETS:%=$(mimalloc_build)/%) TARGETS=$(mimalloc_build) \
		TARGET_LOADER='-static -s $(mimalloc_build)/mimalloc.o -Wl,--wrap=mallopt,--defsym=__wrap_mallopt=getpid'
	@echo "Preloaded:"
	@ALLOCATOR_ONLY=mimalloc LD_LIBRARY_PATH=$(mimalloc_build) \
		scripts/run-tests.sh $(mimalloc_build)/logs $(mimalloc_tests)
	@echo "Static and stripped:"
	@ALLOCATOR_ONLY=mimalloc MIMALLOC_LINKED=1 TEST_TARGETS=$(mimalloc_build) \
		scripts/run-tests.sh $(mimalloc_build)/static-logs $(mimalloc_tests)
