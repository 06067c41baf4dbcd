# The C++ target, in a folder with its debugging information and in one without.
TARGETS := $(BUILD)/tests/targets
test-targets: $(TARGETS)/debug/shop $(TARGETS)/stripped/shop

$(TARGETS)/debug/shop: tests/targets/shop.cc mk/targets-cxx.mk
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(TARGET_FLAGS) -shared -fPIC -DPLUGIN $< -o $(@D)/libshop.so
	$(CXX) -std=c++17 $(TARGET_FLAGS) $< -L$(@D) -lshop -Wl,-z,now,-rpath,'$$ORIGIN' -o $@

$(TARGETS)/stripped/shop: $(TARGETS)/debug/shop
	@mkdir -p $(@D)
	strip $(<D)/libshop.so -o $(@D)/libshop.so
	strip $< -o $@

test-targets: $(TARGETS)/containers

$(TARGETS)/containers: tests/targets/containers.cc mk/targets-cxx.mk
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(TARGET_FLAGS) $< -o $@

# The same with libc++. Debian's cannot be installed beside libunwind-dev.
.PHONY: test-libcxx
test-libcxx: all
	@prefix=$(abspath $(BUILD))/libcxx; \
	$(call from_conda,include/c++/v1/vector,libcxx-devel=17); \
	$(CXX) -std=c++17 $(TARGET_FLAGS) -Wno-maybe-uninitialized -nostdinc++ -isystem $$prefix/include/c++/v1 \
		tests/targets/containers.cc -nodefaultlibs -L$$prefix/lib -Wl,-rpath,$$prefix/lib \
		-lc++ -lc++abi -lc -lgcc_s -o $$prefix/containers && \
	BUILD=$(BUILD) CONTAINERS=$$prefix/containers \
		scripts/run-tests.sh $$prefix/logs tests/live/containers_test.sh
