# Targets with jemalloc linked in, and the tests of heaps under conda-forge's builds of it.
JEMALLOC_VERSIONS ?= 5.2.1 5.3.1
JEMALLOC_TESTS := $(patsubst %,$(BUILD)/tests/live/%_test,jemalloc random_heap busy)
JEMALLOC_TARGET := $(BUILD)/tests/targets/jemalloc_heap
JEMALLOC_LINKED := $(JEMALLOC_TARGET)_static $(JEMALLOC_TARGET)_prefixed
JEMALLOC_NAMES := malloc calloc realloc memalign free malloc_usable_size mallocx xallocx \
	dallocx mallctl

test-targets: $(JEMALLOC_LINKED)

jemalloc_sources = tests/targets/jemalloc_heap.c $(wildcard tests/targets/*.h) mk/allocator-jemalloc.mk

# A static glibc 2.31 crashes if its first malloc counts the CPUs.
$(JEMALLOC_TARGET)_static: $(jemalloc_sources)
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -static-pie -s -Wl,--wrap=__get_nprocs,--defsym=__wrap___get_nprocs=two_cpus \
		$< -ljemalloc_pic -lm -ldl -o $@

# As Redis and Rust have it: under names of its own, while the C library keeps its malloc.
$(JEMALLOC_TARGET)_prefixed: $(jemalloc_sources)
	@mkdir -p $(@D)
	objcopy -g $(foreach name,$(JEMALLOC_NAMES),--redefine-sym $(name)=je_$(name)) \
		"$$($(CC) -print-file-name=libjemalloc_pic.a)" $@.a
	$(CC) $(TARGET_FLAGS) $(foreach name,$(JEMALLOC_NAMES),-D$(name)=je_$(name)) -s $< $@.a \
		-Wl,--exclude-libs,ALL -lm -ldl -o $@

jemalloc_programs = all $(JEMALLOC_TESTS) $(JEMALLOC_LINKED) \
	$(addprefix $(BUILD)/tests/targets/,jemalloc_heap random_heap busy_heap uring_cache \
		clock_in_malloc vector_leftovers)

.PHONY: test-jemalloc test-jemalloc-build
test-jemalloc: $(jemalloc_programs)
	@$(call test_releases,jemalloc,libjemalloc,$(JEMALLOC_VERSIONS),2)

test-jemalloc-build: $(jemalloc_programs)
	@$(if $(wildcard $(JEMALLOC_LIB)/libjemalloc.so.2),, \
		$(error JEMALLOC_LIB="$(JEMALLOC_LIB)" has no libjemalloc.so.2; name the lib folder of a build))
	@ALLOCATOR_ONLY=jemalloc LD_LIBRARY_PATH=$(abspath $(JEMALLOC_LIB)) \
		scripts/run-tests.sh $(BUILD)/jemalloc/logs $(JEMALLOC_TESTS)
