#include "librecord/core_gaps.h"

#include <elf.h>

#include "arch/arch.h"

#define INCLUDE_ALL "write 0x3f to /proc/PID/coredump_filter first, or use `rootscan record`"

enum {
	MOST_PARTS = 16 /* mappings of one module */
};

static struct rs_extent first_run(const struct rs_image *image, struct rs_range range)
{
	struct rs_extent run = { 0 };

	rs_memory_next(&image->memory, &range, &run);
	return run;
}

static bool is_alike(const struct rs_mapping *a, const struct rs_mapping *b)
{
	return strcmp(a->name, b->name) == 0;
}

static bool begins_elf(const struct rs_image *image, const struct rs_mapping *mapping)
{
	char magic[SELFMAG];

	return rs_memory_read(&image->memory, mapping->range.start, magic, SELFMAG) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A linker puts the header and the code first, and makes only a few segments. */
static bool is_of_module(const struct rs_image *image, const struct rs_mapping *mapping,
			 bool access_known)
{
	const struct rs_mapping *program =
		rs_mappings_find(&image->mappings, rs_image_auxv(image, AT_PHDR));

	for (const struct rs_mapping *part = mapping; mapping - part < MOST_PARTS; part--) {
		if (is_alike(part, mapping) &&
		    (access_known ? part->access & RS_EXECUTE : begins_elf(image, part)))
			return true;
		if (part == image->mappings.at)
			break;
	}
	return program && is_alike(program, mapping);
}

/* .assume.installed-files: no process keeps pointers in a file that was installed with a program,
 * such as a locale or a font. Were that false, a core of gdb's would give a false leak. */
static bool is_installed(const struct rs_mapping *mapping)
{
	return RS_BEGINS(mapping->name, "/usr/lib", "/usr/share/", "/usr/local/lib",
			 "/usr/local/share/", "/lib/", "/lib64/", "/etc/", "/nix/store/",
			 "/var/cache/fontconfig/") ||
	       rs_mapping_is_assembly(mapping);
}

/* A module's data is left out whole if it was never written, and in part only by MADV_DONTDUMP. */
static bool splits_data(const struct rs_image *image, const struct rs_mapping *mapping)
{
	const struct rs_mapping *sides[] = {
		rs_mappings_find(&image->mappings, mapping->range.start - 1),
		rs_mappings_find(&image->mappings, mapping->range.end)
	};

	for (size_t i = 0; i < RS_COUNT(sides); i++)
		if (sides[i] && is_alike(sides[i], mapping) && (sides[i]->access & RS_WRITE) &&
		    sides[i]->offset - mapping->offset ==
			    sides[i]->range.start - mapping->range.start &&
		    (i == 0 || (mapping->access & RS_WRITE)) &&
		    first_run(image, sides[i]->range).content != RS_MISSING)
			return true;
	return false;
}

/* No core says whether a mapping was shared, and gdb's does not say whether it was writable. */
static bool file_may_hold_roots(const struct rs_image *image, const struct rs_mapping *mapping,
				bool access_known)
{
	if (rs_mapping_is_secret(mapping))
		return true;
	if (rs_mapping_is_device(mapping) || mapping->access == 0)
		return false;
	if (is_of_module(image, mapping, access_known))
		return (!access_known || (mapping->access & RS_WRITE)) &&
		       splits_data(image, mapping);
	if (rs_mapping_is_memory_file(mapping))
		return true;
	return access_known ? mapping->access & RS_WRITE : !is_installed(mapping);
}

static void note_lost_file(struct rs_image *image, const struct rs_mapping *mapping,
			   bool access_known)
{
	if (file_may_hold_roots(image, mapping, access_known))
		rs_notes_gap(&image->notes, "core-filtered", 0, mapping->range.start,
			     "the core lacks the %smapping of %.150s at %#lx; " INCLUDE_ALL,
			     mapping->access & RS_WRITE ? "writable " : "", mapping->name,
			     mapping->range.start);
}

/* The kernel writes nothing of a mapping that was never touched, nor of one that a filter or
 * MADV_DONTDUMP excludes. Only one that cannot be used is safely taken for the former. */
static bool note_lost_memory(struct rs_image *image, const struct rs_mapping *mapping)
{
	if (mapping->access == 0)
		return rs_memory_add(&image->memory,
				     (struct rs_extent){ mapping->range, RS_ZERO, NULL });
	rs_notes_gap(&image->notes, "core-filtered", 0, mapping->range.start,
		     "the core lacks the %.0f KiB at %#lx, which were never touched, or were left "
		     "out by coredump_filter or MADV_DONTDUMP",
		     (double)rs_range_size(mapping->range) / RS_KIB, mapping->range.start);
	return true;
}

/* Where gdb cannot read a page, such as a guard region, it writes zeroes for the mapping's rest. */
static struct rs_range zeroes_at_end(const struct rs_image *image, const struct rs_mapping *mapping)
{
	const struct rs_memory *memory = &image->memory;
	struct rs_range zeroes = { mapping->range.end, mapping->range.end };

	for (size_t i = rs_array_search(memory, zeroes.end - 1);
	     i < memory->count && zeroes.start > mapping->range.start &&
	     memory->at[i].content == RS_ZERO &&
	     rs_range_holds(memory->at[i].range, zeroes.start - 1);
	     i--)
		zeroes.start = rs_max(memory->at[i].range.start, mapping->range.start);
	return zeroes;
}

/* `address` is one at or above which a thread must have written something. */
static bool check_in_use(struct rs_image *image, pid_t tid, uint64_t address,
			 struct rs_ranges *false_zeroes)
{
	const struct rs_mappings *mappings = &image->mappings;
	const struct rs_mapping *mapping = rs_mappings_find(mappings, address);
	size_t next = rs_array_search(mappings, address);

	/* The second is a main stack that has overflowed. */
	if (address == 0 ||
	    (!mapping && next < mappings->count && strcmp(mappings->at[next].name, "[stack]") == 0))
		return true;
	if (!mapping) {
		rs_notes_gap(
			&image->notes, "core-filtered", tid, address,
			"the core lacks the stack or TLS of thread %d, which coredump_filter or "
			"MADV_DONTDUMP has left out; use `rootscan record`",
			tid);
		return true;
	}
	struct rs_range zeroes = zeroes_at_end(image, mapping);

	if (!(mapping->access & RS_WRITE) || !rs_range_holds(zeroes, address))
		return true;
	rs_notes_gap(&image->notes, "core-filtered", tid, zeroes.start,
		     "the core has zeroes for the stack of thread %d, as gdb writes past a guard "
		     "region; use `rootscan record`, or a core of the kernel's",
		     tid);
	return rs_ranges_add(false_zeroes, zeroes);
}

static bool note_lost_stacks(struct rs_image *image)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges false_zeroes = { 0 };
	struct rs_memory all = image->memory;
	bool done = check_in_use(image, image->pid, rs_image_auxv(image, AT_RANDOM), &false_zeroes);

	for (size_t i = 0; done && i < image->threads.count; i++) {
		const struct rs_thread *thread = &image->threads.at[i];

		done = check_in_use(image, thread->tid, rs_sp(&thread->context), &false_zeroes) &&
		       check_in_use(image, thread->tid, rs_thread_pointer(&thread->context),
				    &false_zeroes);
	}
	if (!done || false_zeroes.count == 0)
		return done;
	rs_ranges_normalise(&false_zeroes);
	image->memory = (struct rs_memory){ .pager = all.pager };
	done = rs_memory_add_outside(&image->memory, &all, &false_zeroes);
	rs_array_free(&all);
	return done;
}

bool rs_core_note_gaps(struct rs_image *image, const struct rs_ranges *listed,
		       const struct rs_ranges *empty, bool from_gdb)
{
	for (size_t i = 0; i < image->mappings.count; i++) {
		const struct rs_mapping *mapping = &image->mappings.at[i];
		bool is_listed = rs_ranges_hold(listed, mapping->range.start);

		if (is_listed ? !rs_ranges_hold(empty, mapping->range.start) : !from_gdb)
			continue;
		if (!is_listed || !rs_mapping_is_anonymous(mapping))
			note_lost_file(image, mapping, is_listed);
		else if (!note_lost_memory(image, mapping))
			return false;
	}
	return note_lost_stacks(image);
}
