/* The input edits words of a captured .NET process, which `make fuzz` names: of the collector's
 * lists, and of each type with its fields and its first few objects. */
#include <limits.h>
#include <stdio.h>

#include "libclr/collector.h"
#include "libheap/runtimes/dotnet/classes.h"
#include "libheap/runtimes/read.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/specimen.h"

enum {
	INSTANCES = 3,
	WORDS_OF_AN_OBJECT = 32,
	WORDS_OF_A_RECORD = 8,
	WORDS_OF_GENERATIONS = 160,
};

static struct specimen specimen;

static void add_type(struct rs_clr *clr, uint64_t address)
{
	struct rs_clr_type type;

	require(rs_clr_read_type(clr, address, &type));
	specimen_add_sites(&specimen, address - WORDS_OF_A_RECORD * RS_WORD, 2 * WORDS_OF_A_RECORD);
	specimen_add_sites(&specimen, type.class_record, WORDS_OF_A_RECORD);
	specimen_add_sites(&specimen, rs_clr_get(clr, type.class_record, RS_CLR_CLASS_FIELDS),
			   WORDS_OF_A_RECORD);
}

static void add_objects(const struct rs_dn *dn)
{
	RS_CLEANUP(rs_map_free) struct rs_map counts = { 0 };
	struct rs_block_walk walk = { .blocks = &dn->heap->blocks };

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		uint64_t type = rs_dn_type_word(dn->heap, start);
		int *count = rs_map_find(&counts, &type, sizeof type);

		if (!rs_dn_class_of(dn, start) || (count && ++*count >= INSTANCES))
			continue;
		specimen_add_sites(
			&specimen, start,
			rs_min(rs_blocks_size(walk.blocks, start) / RS_WORD, WORDS_OF_AN_OBJECT));
		if (!count) {
			require(rs_map_add(&counts, &type, sizeof type, &(int){ 0 }, sizeof(int)));
			add_type(dn->clr, type);
		}
	}
}

void fuzz_prepare(void)
{
	RS_CLEANUP(rs_heap_free) struct rs_heap heap = { 0 };
	char host[PATH_MAX];
	struct rs_error err;

	require(getenv("DOTNET") && getenv("DOTNET_PROGRAM"));
	snprintf(host, sizeof host, "%s/dotnet", getenv("DOTNET"));
	specimen_capture(&specimen, (const char *[]){ host, getenv("DOTNET_PROGRAM"), "all", NULL },
			 "DOTNET_EnableDiagnostics=0");
	require(rs_heap_read(&heap, &specimen.subject, &err) == RS_OK && heap.runtime);
	const struct rs_dn *dn = heap.runtime_state;
	uint64_t region =
		rs_clr_word(dn->clr, rs_clr_collector_variable(dn->clr, RS_CLR_GC_CURRENT_REGION));

	specimen_add_sites(&specimen,
			   rs_clr_collector_variable(dn->clr, RS_CLR_GC_GENERATION_TABLE),
			   WORDS_OF_GENERATIONS);
	specimen_add_sites(&specimen, region, WORDS_OF_GENERATIONS);
	add_objects(dn);
	specimen_add_seeds(0);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	specimen_check(&specimen, 1, data, size);
}
