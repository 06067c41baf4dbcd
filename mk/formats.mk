# What the formats of `heap` need made first: pprof's encoder, and the page as one file.
GENERATED := $(BUILD)/generated
PAGE_SCRIPTS := $(addprefix cli/show/formats/page/,common.js address.js tree.js search.js \
	trail.js chart.js tables.js overview.js findings.js main.js)

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: cli/show/formats/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=cli/show/formats --c_out=$(@D) $<

$(BUILD)/obj/pprof.pb-c.o: $(GENERATED)/pprof.pb-c.c
	@mkdir -p $(@D)
	$(COMPILE) -w -c $< -o $@

$(BUILD)/obj/cli/show/formats/pprof.o $(BUILD)/lint/cli/show/formats/pprof.tidy: $(GENERATED)/pprof.pb-c.h
$(BUILD)/obj/cli/show/formats/pprof.o $(BUILD)/lint/cli/show/formats/pprof.tidy: LANGUAGE += -isystem $(GENERATED)

$(GENERATED)/heap-page.html: cli/show/formats/page/assemble.sh cli/show/formats/page/page.html cli/show/formats/page/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	$^ >$@

$(BUILD)/obj/cli/show/formats/page.o: $(GENERATED)/heap-page.html
$(BUILD)/obj/cli/show/formats/page.o: LANGUAGE += -Wa,-I$(GENERATED)
