#include "libthread/reading.h"

#include <sys/uio.h>

#include "arch/arch.h"
#include "libthread/pages.h"

/* Up to here, the slow way is as quick as asking which way to take. */
#define SHORT_READ (16 * RS_KIB)
/* Servers keep a lock or some counters in a shared page that a worker may lack. Reading it is less
 * harm than an incomplete report, if the mapping is this small and all such together are too. */
#define TINY (16 * RS_KIB)
#define ALL_TINY (64 * RS_KIB)

/* Pages in one state, within one mapping. */
struct run {
	const struct rs_mapping *mapping; /* NULL if unknown, as in the child of a fork */
	enum rs_page_state state;
	uint64_t address;
	uint8_t *into;
	size_t size;
};

static bool is_tiny_and_shared(const struct rs_mapping *mapping)
{
	return (mapping->access & RS_SHARED) && rs_range_size(mapping->range) <= TINY;
}

static bool is_negligible(const struct rs_mappings *mappings, const struct rs_mapping *mapping)
{
	uint64_t total = 0;

	if (!is_tiny_and_shared(mapping))
		return false;
	for (size_t i = 0; i < mappings->count && total <= ALL_TINY; i++)
		if (is_tiny_and_shared(&mappings->at[i]))
			total += rs_range_size(mappings->at[i].range);
	return total <= ALL_TINY;
}

/* Otherwise only code and constants, which no report can do without, and clean pages of a disk. */
bool rs_reading_may_touch(const struct rs_space *space, const struct rs_mapping *mapping)
{
	bool writable = mapping->access & RS_WRITE;
	bool in_memory = rs_mapping_is_memory_file(mapping);

	if (mapping->access & RS_SHARED)
		return (!writable && !in_memory) || is_negligible(&space->mappings, mapping);
	return !writable || !in_memory;
}

static size_t touch(const struct rs_reading *reading, struct run run, size_t done)
{
	return done +
	       rs_space_touch(reading->space, run.address + done, run.into + done, run.size - done);
}

static size_t give_zeroes(struct run run)
{
	memset(run.into, 0, run.size);
	return run.size;
}

static size_t read_file(int fd, struct run run)
{
	uint64_t offset = run.mapping->offset + (run.address - run.mapping->range.start);
	size_t done = 0;

	while (done < run.size) {
		ssize_t got = pread(fd, run.into + done, run.size - done, (off_t)(offset + done));

		if (got < 0)
			return done;
		if (got == 0)
			break;
		done += (size_t)got;
	}
	/* A mapping has zeroes from the end of its file to that of the page. */
	size_t rest = rs_min(run.size - done, -(offset + done) % RS_PAGE);

	memset(run.into + done, 0, rest);
	return done + rest;
}

static size_t read_absent(struct rs_reading *reading, struct run run)
{
	if (!run.mapping)
		return touch(reading, run, 0);
	if (rs_mapping_is_anonymous(run.mapping))
		return give_zeroes(run);
	if (rs_mapping_is_queue(run.mapping))
		return 0;
	int fd = rs_mapping_has_file(run.mapping)
			 ? rs_last_file_get(&reading->file, reading->space, run.mapping)
			 : -1;

	if (fd >= 0)
		return read_file(fd, run);
	return rs_reading_may_touch(reading->space, run.mapping) ? touch(reading, run, 0) : 0;
}

/* This pins each page. The kernel would first give the process its own copy of a shared one. */
static size_t read_fast(const struct rs_reading *reading, struct run run)
{
	if (!reading->fast || rs_ranges_hold(&reading->space->unpinned, run.address))
		return 0;
	ssize_t got =
		process_vm_readv(reading->space->tid, &(struct iovec){ run.into, run.size }, 1,
				 &(struct iovec){ (void *)(uintptr_t)run.address, run.size }, 1, 0);

	return got > 0 ? (size_t)got : 0;
}

static size_t read_swapped(const struct rs_reading *reading, struct run run)
{
	size_t done = touch(reading, run, 0);

	while (done < run.size &&
	       rs_pages_is_guard(reading->space, run.address + done, run.state)) {
		size_t size = rs_min(run.size - done, RS_PAGE - (run.address + done) % RS_PAGE);

		memset(run.into + done, 0, size);
		done = touch(reading, run, done + size);
	}
	return done;
}

static size_t read_run(struct rs_reading *reading, struct run run)
{
	switch (run.state) {
	case RS_PAGE_ABSENT:
		return read_absent(reading, run);
	case RS_PAGE_GUARD:
		return give_zeroes(run);
	case RS_PAGE_SWAPPED:
		return read_swapped(reading, run);
	case RS_PAGE_RESIDENT: /* the slow way also reaches what the process itself may not read */
		return touch(reading, run, read_fast(reading, run));
	default:
		return touch(reading, run, 0);
	}
}

/* A page beside a shared one may be part of the same huge page, which a pin would split. */
static void spread_sharing(enum rs_page_state *states, size_t count)
{
	bool any = false;

	for (size_t i = 0; i < count; i++)
		any |= states[i] == RS_PAGE_COPY_ON_WRITE;
	for (size_t i = 0; any && i < count; i++)
		if (states[i] == RS_PAGE_RESIDENT)
			states[i] = RS_PAGE_COPY_ON_WRITE;
}

/* Reads some of the first pages of `all`; none if the very first is unreadable. */
static size_t read_by_state(struct rs_reading *reading, struct run all)
{
	enum rs_page_state states[RS_PAGES_AT_ONCE];
	uint64_t base = rs_align_down(all.address, RS_PAGE);
	size_t count = rs_pages_states(
		reading->space, (struct rs_range){ all.address, all.address + all.size }, states);
	size_t done = 0;

	spread_sharing(states, count);
	for (size_t next = 0; next < count;) {
		struct run run = { all.mapping, states[next], all.address + done, all.into + done,
				   0 };

		while (next < count && states[next] == run.state)
			next++;
		run.size = rs_min(base + next * RS_PAGE - run.address, all.size - done);
		size_t got = read_run(reading, run);

		done += got;
		if (got < run.size)
			break;
	}
	return done;
}

static size_t read_prefix(struct rs_reading *reading, uint64_t address, uint8_t *into,
			  size_t length, size_t unasked)
{
	size_t done = 0;

	length = rs_min(length, INT64_MAX - rs_min(address, INT64_MAX));
	for (size_t got = 1; got > 0 && done < length; done += got) {
		struct run run = { .mapping = rs_mappings_find(&reading->space->mappings,
							       address + done),
				   .address = address + done,
				   .into = into + done,
				   .size = length - done };

		if (run.mapping)
			run.size = rs_min(run.size, run.mapping->range.end - run.address);
		/* At worst this maps the zero page, which costs the process nothing. */
		got = !run.mapping || (run.size <= unasked && !rs_mapping_has_file(run.mapping))
			      ? touch(reading, run, 0)
			      : 0;
		if (got == 0)
			got = read_by_state(reading, run);
	}
	return done;
}

size_t rs_reading_copy(struct rs_reading *reading, uint64_t address, void *into, size_t length)
{
	return read_prefix(reading, address, into, length, SHORT_READ);
}

void rs_reading_end(struct rs_reading *reading)
{
	rs_last_file_close(&reading->file);
}

size_t rs_space_read(const struct rs_space *space, uint64_t address, void *into, size_t length)
{
	RS_CLEANUP(rs_reading_end) struct rs_reading reading = { .space = space };

	return read_prefix(&reading, address, into, length, 0);
}
