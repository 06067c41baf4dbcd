# A target with tcmalloc linked in, and the tests of heaps under conda-forge's builds of it.
TCMALLOC_VERSIONS ?= 2.9.1 2.17.2 2.18.1
TCMALLOC_TESTS := $(patsubst %,$(BUILD)/tests/live/%_test,tcmalloc random_heap busy)
TCMALLOC_STATIC := $(BUILD)/tests/targets/tcmalloc_heap_static

test-targets: $(TCMALLOC_STATIC)

# Position-independent, or plain numbers would point into its heap and hide leaks.
$(TCMALLOC_STATIC): tests/targets/tcmalloc_heap.c $(wildcard tests/targets/*.h) mk/allocator-tcmalloc.mk
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -static-pie -s $< -ltcmalloc_minimal -lstdc++ -lm -o $@

.PHONY: test-tcmalloc
test-tcmalloc: all $(TCMALLOC_TESTS) $(TCMALLOC_STATIC) \
		$(addprefix $(BUILD)/tests/targets/,tcmalloc_heap random_heap busy_heap uring_cache)
	@$(call test_releases,tcmalloc,gperftools,$(TCMALLOC_VERSIONS),4)
