# What the formats of `heap` need made first: pprof's encoder, and the page as one file.
GENERATED := $(BUILD)/generated
PAGE_SCRIPTS := $(addprefix cli/page/,common.js overview.js tree.js chart.js tables.js main.js)

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: cli/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=cli --c_out=$(@D) $<

$(BUILD)/obj/pprof.pb-c.o: $(GENERATED)/pprof.pb-c.c
	@mkdir -p $(@D)
	$(COMPILE) -w -c $< -o $@

$(BUILD)/obj/cli/heap_pprof.o $(BUILD)/lint/cli/heap_pprof.tidy: $(GENERATED)/pprof.pb-c.h
$(BUILD)/obj/cli/heap_pprof.o $(BUILD)/lint/cli/heap_pprof.tidy: LANGUAGE += -isystem $(GENERATED)

$(GENERATED)/heap-page.html: cli/page/assemble.sh cli/page/page.html cli/page/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	$^ >$@

$(BUILD)/obj/cli/heap_page.o: $(GENERATED)/heap-page.html
$(BUILD)/obj/cli/heap_page.o: LANGUAGE += -Wa,-I$(GENERATED)
