# `make` builds rootscan, rootscand and librootscan; mk/ holds the other targets.
BUILD ?= build
VERSION := $(shell sed -n 's/.*define ROOTSCAN_VERSION "\(.*\)"/\1/p' protocol/rootscan.h)
SONAME := librootscan.so.0

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2
WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wold-style-definition -Wformat=2 -Wvla -Wundef -Wwrite-strings \
	-Wimplicit-fallthrough -Wpointer-arith $(if $(WERROR),-Werror)
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -Iprotocol -include base/old_glibc.h
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -U_FORTIFY_SOURCE)
# gcc 12 moves a range that came in two registers through memory into a vector, and that load stalls.
TUNING := -mpopcnt -fno-tree-slp-vectorize
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(TUNING) -fPIC -fvisibility=hidden -fstack-protector-strong \
	-pthread $(CPPFLAGS) $(CFLAGS) $(SANITIZERS)
LINK = $(CC) -pthread $(CFLAGS) $(SANITIZERS) -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)

PRIVILEGED_LIBS := -lunwind-ptrace -lunwind-generic -lseccomp -lcap -linih -lsystemd -lrt
DAEMON_LIBS := -ldw -lelf -lz -lzstd -llzma -liberty -ljansson -ldl $(PRIVILEGED_LIBS)
CLI_LIBS := -ljansson -lprotobuf-c -lz -ldl

# Of these folders and all below them, but for whole programs.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(shell find $(1) -name '*.c' -not -path '*/programs/*')))
CLI_OBJECTS := $(call objects,cli) $(BUILD)/obj/pprof.pb-c.o \
	$(addprefix $(BUILD)/obj/,base/array.o base/map.o base/phrase.o protocol/records.o \
		protocol/constants.o)
# All but the programs' main functions and the CLI, for the daemon, tests and benchmarks.
INTERNALS := $(BUILD)/internals.a

.PHONY: all privileged clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(BUILD)/rootscan $(BUILD)/rootscand $(BUILD)/librootscan.so

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

$(INTERNALS): $(call objects,base arch protocol lib* daemon analyser)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/rootscand: $(BUILD)/obj/programs/rootscand.o $(INTERNALS)
	$(LINK) $^ $(DAEMON_LIBS) -o $@

# Nothing loads this: that it links, whole, shows that what runs with privilege needs no parser and
# no analysis. The walk is for eager unwinding, which only a private daemon offers.
privileged: $(BUILD)/privileged.so
$(BUILD)/privileged.so: $(filter-out $(call objects,libimage/elf), \
		$(call objects,base arch protocol libimage libthread daemon libscan/walk.c))
	$(LINK) -shared -Wl,--no-undefined $^ $(PRIVILEGED_LIBS) -o $@

# The library starts no threads, and their local storage would make it need the dynamic loader.
$(BUILD)/$(SONAME): $(filter-out %/team.o %/leash.o,$(call objects,base protocol libclient)) \
		libclient/librootscan.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,libclient/librootscan.map \
		$(filter %.o,$^) -ldl -o $@

$(BUILD)/librootscan.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# Finds the library beside itself in the build folder, and in ../lib once installed.
$(BUILD)/rootscan: $(CLI_OBJECTS) $(BUILD)/librootscan.so
	$(LINK) $(filter %.o,$^) -L$(BUILD) -lrootscan $(CLI_LIBS) \
		-Wl,-rpath,'$$ORIGIN:$$ORIGIN/../lib' -o $@

clean:
	rm -rf $(BUILD)

include $(wildcard mk/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
