/* Edits to what a .NET runtime keeps of its threads, code, types and handles, in a recording. */
#include <fcntl.h>
#include <string.h>

#include "analyser/dotnet.h"
#include "arch/arch.h"
#include "libclr/assemblies.h"
#include "libclr/code_map.h"
#include "librecord/read.h"
#include "tests/fuzz/edit.h"
#include "tests/fuzz/fuzz.h"

static struct rs_image image;
static struct rs_subject subject = { .image = &image };
static struct rs_clr_addresses sites; /* words that are not zero, in pages that the walk reads */

static uint64_t *word_at(uint64_t address)
{
	return (void *)(uintptr_t)rs_memory_view(&image.memory, address, RS_WORD);
}

/* Mostly pointers, since code and names would crowd them out. */
static void add_sites(struct rs_range range)
{
	for (uint64_t at = range.start; at < range.end; at += RS_WORD) {
		const uint64_t *word = word_at(at);

		if (word && *word != 0 &&
		    (*word <= UINT32_MAX || rs_mappings_find(&image.mappings, *word)))
			require(rs_array_push(&sites, at));
	}
}

void fuzz_prepare(void)
{
	RS_AUTO_CLOSE int fd = open("tests/dotnet/parked.core.zst", O_RDONLY | O_CLOEXEC);
	RS_CLEANUP(rs_dotnet_free) struct rs_dotnet dotnet = { 0 };
	struct edit seed[MOST_EDITS] = { 0 };
	struct rs_file_facts facts;
	struct rs_error err;

	require(rs_file_read(&(struct rs_file_plan){ .fd = fd, .room = RS_GIB }, &image, &facts,
			     &err) == RS_OK);
	require(rs_dotnet_find_roots(&dotnet, &subject, &err) == RS_OK && dotnet.exact);
	rs_ranges_normalise(&dotnet.exact->consulted);
	for (size_t i = 0; i < dotnet.exact->consulted.count; i++)
		add_sites(dotnet.exact->consulted.at[i]);
	for (uint32_t i = 0; i < MOST_EDITS; i++)
		seed[i] = (struct edit){ .site = i * 2654435761U,
					 .other_site = i,
					 .operation = (uint8_t)i };
	fuzz_add_seed(seed, sizeof seed);
}

static struct site nth_site(uint32_t index)
{
	uint64_t address = sites.at[index % sites.count];

	return (struct site){ address, *word_at(address) };
}

static void check(void)
{
	RS_CLEANUP(rs_dotnet_free) struct rs_dotnet dotnet = { 0 };
	const struct rs_clr_roots *roots = &dotnet.roots;
	struct rs_clr_addresses listed = { 0 };
	const struct rs_thread *last = image.threads.at;
	struct rs_error err;

	require(rs_dotnet_find_roots(&dotnet, &subject, &err) == RS_OK);
	for (size_t i = 0; i < roots->count; i++) {
		const struct rs_clr_root *root = &roots->at[i];

		require(root->value != 0 && root->method && root->type);
		require((root->source == RS_CLR_DEPENDENT) == (root->primary != 0));
		require(!root->thread || (last && root->thread >= last));
		require(!root->thread || !root->conservative || roots->doubted_threads > 0);
		last = root->thread;
	}
	require(roots->doubted_threads == 0 || roots->notes.count > 0);
	require(!dotnet.exact || (rs_clr_list_modules(dotnet.exact, &listed) &&
				  rs_clr_list_jitted(dotnet.exact, &listed)));
	rs_array_free(&listed);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct changes changes = { 0 };
	struct edit edit;

	for (size_t i = 0; i < MOST_EDITS && (i + 1) * sizeof edit <= size; i++) {
		memcpy(&edit, data + i * sizeof edit, sizeof edit);
		struct site site = nth_site(edit.site);

		change(&changes, word_at(site.address),
		       edited(&edit, site, nth_site(edit.other_site)));
	}
	check();
	undo(&changes);
}
