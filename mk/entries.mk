# One target with each allocator linked in, and a stripped twin of each.
ENTRY_TARGET := $(BUILD)/tests/targets/allocation_calls
ENTRY_BUILDS := $(addprefix $(ENTRY_TARGET)_with_,glibc musl jemalloc tcmalloc prefix)

test-targets: $(ENTRY_BUILDS) $(ENTRY_BUILDS:=.stripped) $(ENTRY_TARGET)_musl \
	$(BUILD)/tests/targets/no_malloc_with_musl

entry_names := malloc calloc realloc memalign posix_memalign free malloc_usable_size \
	mallocx rallocx dallocx sdallocx
entry_link_glibc := -static
entry_link_musl := -static
entry_link_tcmalloc := -static -ltcmalloc_minimal -lstdc++ -lm
entry_link_jemalloc := -static-pie -Wl,--wrap=__get_nprocs,--defsym=__wrap___get_nprocs=two_cpus,-u,_Znwm \
	-ljemalloc_pic -lstdc++ -lm -ldl
entry_link_prefix := $(foreach name,$(entry_names),-D$(name)=_rjem_$(name)) $(ENTRY_TARGET)_prefix.a \
	-Wl,--exclude-libs,ALL -lm -ldl

$(ENTRY_TARGET)_prefix.a: mk/entries.mk
	@mkdir -p $(@D)
	objcopy -g $(foreach name,$(entry_names) aligned_alloc valloc,--redefine-sym $(name)=_rjem_$(name)) \
		"$$($(CC) -print-file-name=libjemalloc_pic.a)" $@

$(ENTRY_TARGET)_with_prefix: $(ENTRY_TARGET)_prefix.a
$(ENTRY_BUILDS): $(ENTRY_TARGET)_with_%: tests/targets/allocation_calls.c tests/targets/target.h mk/entries.mk
	@mkdir -p $(@D)
	$(if $(filter musl,$*),$(MUSL_CC),$(CC)) $(TARGET_FLAGS) $< $(entry_link_$*) -Wl,-S -o $@

$(ENTRY_BUILDS:=.stripped): %.stripped: %
	strip -o $@ $<

$(BUILD)/tests/targets/no_malloc_with_musl: tests/targets/no_malloc.c tests/targets/target.h mk/entries.mk
	@mkdir -p $(@D)
	$(MUSL_CC) $(TARGET_FLAGS) -static -s $< -o $@
