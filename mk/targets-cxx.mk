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
