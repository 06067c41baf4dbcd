# Man pages, completions and the generated pages of docs/reference/. In a template, the line @TABLES@
# stands for what `tables` prints.
DESCRIBE := $(BUILD)/describe
CONFIG_PATH := $(shell sed -n 's/.*define RS_CONFIG_PATH "\(.*\)"/\1/p' daemon/config.h)
MAN_PAGES := $(patsubst %.in,$(BUILD)/%,$(wildcard man/*.in))
COMPLETIONS := $(addprefix $(BUILD)/packaging/rootscan.,bash zsh fish)

all: $(MAN_PAGES) $(COMPLETIONS)

$(DESCRIBE): $(call objects,packaging/describe) $(filter-out %/main.o,$(CLI_OBJECTS)) \
		$(BUILD)/obj/protocol/wire.o $(BUILD)/obj/base/error.o $(BUILD)/librootscan.so
	$(LINK) $(filter %.o,$^) -L$(BUILD) -lrootscan $(CLI_LIBS) -Wl,-rpath,'$$ORIGIN' -o $@

.PHONY: docs
docs: $(DESCRIBE)
	for page in records messages options; do $< $$page >docs/reference/$$page.md || exit; done

as_roff = sed 's/\\/\\e/g; s/-/\\-/g; s/\t/    /g; s/^/\\\&/'

tables = true
$(COMPLETIONS): tables = $(DESCRIBE) $(subst .,,$(suffix $@))
$(BUILD)/man/rootscan.1: tables = $(DESCRIBE) manual
$(BUILD)/man/rootscand.conf.5: tables = fold -s -w 72 systemd/rootscand.conf | \
	sed 's/^[^\#]/\# &/' | $(as_roff)
$(BUILD)/man/librootscan.3: tables = $(as_roff) examples/list_roots.c

$(MAN_PAGES) $(COMPLETIONS): $(BUILD)/%: %.in $(DESCRIBE) systemd/rootscand.conf \
		examples/list_roots.c mk/manual.mk
	@mkdir -p $(@D)
	$(tables) >$@.tables
	sed -e 's|@VERSION@|$(VERSION)|; s|@CONFIG@|$(CONFIG_PATH)|' \
		-e '/^@TABLES@$$/{r $@.tables' -e 'd}' $< >$@
