/* glibc has three rings of TCBs, each through a head among its variables: those in use on
 * its own stacks, those on the program's (with the main thread's), and its cache. musl has one
 * ring, which a thread leaves when it ends. */
#include "libscan/thread_lists.h"

#include <elf.h>

#include "arch/arch.h"
#include "libscan/glibc_thread.h"
#include "libscan/musl_thread.h"

#define HEAD_SIZE (2 * RS_WORD)
/* From 2.33 the heads adjoin. Before, the main thread's lies up to this far above the others. */
#define FARTHEST_HEAD (32 * RS_KIB)
#define MUSL_USUAL_STACK (128 * RS_KIB)
/* Above that stack lie TLS, the TCB and the keys. */
#define MUSL_USUAL_REST (32 * RS_KIB)

enum direction {
	FORWARD,
	BACKWARD
};

struct walk {
	struct rs_image *image;
	enum rs_reach reach;
	struct rs_listed *listed;
	struct rs_listed own; /* the TCBs of the image's threads */
	uint64_t heads[2];    /* of the rings that those are on */
	bool failed;          /* for lack of memory */
};

static bool is_own(const struct walk *walk, uint64_t tcb)
{
	return walk->own.count > 0 &&
	       bsearch(&tcb, walk->own.at, walk->own.count, sizeof tcb, rs_compare_words);
}

static bool is_writable(const struct walk *walk, uint64_t address)
{
	const struct rs_mapping *mapping = rs_mappings_find(&walk->image->mappings, address);

	return mapping && (mapping->access & RS_WRITE) && !rs_mapping_is_device(mapping);
}

static void want(struct walk *walk, uint64_t address, size_t size)
{
	walk->failed |=
		!rs_ranges_add(&walk->listed->wanted, (struct rs_range){ address, address + size });
}

/* `*captured` tells whether the bytes are the image's. */
static bool look(struct walk *walk, uint64_t address, void *into, size_t size, bool *captured)
{
	struct rs_image *image = walk->image;

	*captured = true;
	if (!is_writable(walk, address) || !is_writable(walk, address + size - 1))
		return false;
	if (walk->reach == RS_REACH_FETCH)
		rs_image_fetch(image, (struct rs_range){ address, address + size });
	*captured = rs_memory_read(&image->memory, address, into, size) == size;
	return *captured || (walk->reach == RS_REACH_PEEK &&
			     image->source->peek(image->source, address, into, size) == size);
}

static bool may_be_link(uint64_t word)
{
	return word != 0 && (word - RS_GLIBC_LINKS_AT) % RS_GLIBC_ALIGNMENT == 0;
}

/* A TCB is on its ring before it points to itself, so it is known by its keys. */
static bool read_links(struct walk *walk, uint64_t link, uint64_t links[2])
{
	uint64_t tcb = link - RS_GLIBC_LINKS_AT;
	uint64_t words[(RS_GLIBC_KNOWN_SIZE - RS_GLIBC_LINKS_AT) / RS_WORD];
	bool captured;

	if (!may_be_link(link))
		return false;
	bool readable = look(walk, link, words, sizeof words, &captured);
	bool found = readable && words[(RS_GLIBC_KEY_TABLES_AT - RS_GLIBC_LINKS_AT) / RS_WORD] ==
					 tcb + RS_GLIBC_KEYS_AT;

	/* What cannot be read any more was unmapped since, as a joined thread's stack may be. */
	if (found || (!readable && !captured)) {
		walk->listed->lacking |= !captured;
		want(walk, tcb, RS_GLIBC_KNOWN_SIZE);
	}
	if (found)
		memcpy(links, words, HEAD_SIZE);
	return found;
}

/* Lists TCBs from `link` on, up to one of a thread or to the head. Gives that head, or 0.
 * Links back are not checked, since a thread may be stopped amid a change of the ring. */
static uint64_t follow(struct walk *walk, uint64_t link, enum direction direction)
{
	uint64_t lagging = 0;
	uint64_t links[2];

	for (uint64_t steps = 1; link != lagging && !is_own(walk, link - RS_GLIBC_LINKS_AT);
	     link = links[direction], steps++) {
		if (!read_links(walk, link, links))
			return link;
		walk->failed |= !rs_array_push(walk->listed, link - RS_GLIBC_LINKS_AT);
		if ((steps & (steps - 1)) == 0)
			lagging = link;
	}
	return 0;
}

static void add_head(struct walk *walk, uint64_t head)
{
	if (head != 0 && head != walk->heads[0])
		walk->heads[walk->heads[0] != 0] = head;
}

/* Follows the rings whose heads lie in `range`, but for those that we know. Counts them. */
static size_t search_heads(struct walk *walk, struct rs_range range, bool matters)
{
	size_t count = 0;

	for (uint64_t start = range.start, end; start < range.end; start = end) {
		uint64_t words[RS_PAGE / RS_WORD + 1];
		bool captured;

		end = rs_min(rs_align_down(start, RS_PAGE) + RS_PAGE, range.end);
		/* A head may straddle two pages. */
		size_t size = end - start + (end < range.end ? RS_WORD : 0);

		if (!look(walk, start, words, size, &captured))
			continue;
		walk->listed->lacking |= matters && !captured;
		want(walk, start, size);
		for (size_t i = 0; i + 1 < size / RS_WORD; i++) {
			uint64_t head = start + i * RS_WORD;

			if (head != walk->heads[0] && head != walk->heads[1])
				count += words[i] == head ||
					 (may_be_link(words[i]) && may_be_link(words[i + 1]) &&
					  follow(walk, words[i], FORWARD) == head);
		}
	}
	return count;
}

static size_t search_beside(struct walk *walk, uint64_t head, bool matters)
{
	return head == 0 ? 0
			 : search_heads(walk,
					(struct rs_range){ head - HEAD_SIZE, head + 2 * HEAD_SIZE },
					matters);
}

/* A ring with a thread on it is walked both ways from there, so its head need not be captured. */
static void list_glibcs(struct walk *walk)
{
	const struct rs_memory *memory = &walk->image->memory;
	bool threaded = false;

	for (const uint64_t *own = walk->own.at; own < rs_array_end(&walk->own); own++) {
		uint64_t links[2];
		uint32_t flag;

		if (rs_memory_read(memory, *own + RS_GLIBC_THREADED_AT, &flag, sizeof flag) == 0 ||
		    !read_links(walk, *own + RS_GLIBC_LINKS_AT, links))
			continue;
		threaded |= flag != 0;
		add_head(walk, follow(walk, links[FORWARD], FORWARD));
		add_head(walk, follow(walk, links[BACKWARD], BACKWARD));
	}
	uint64_t head = walk->heads[0];

	if (head != 0 && walk->heads[1] == 0 && search_beside(walk, head, threaded) == 0 &&
	    threaded)
		search_heads(walk, (struct rs_range){ head - rs_min(head, FARTHEST_HEAD), head },
			     true);
	if (!walk->listed->lacking || walk->reach != RS_REACH_PEEK)
		return;
	/* By the next capture, the cache may be in use. */
	for (size_t i = 0; i < RS_COUNT(walk->heads); i++)
		search_beside(walk, walk->heads[i], false);
}

/* Lists the TCB in `range` whose mapping begins at `base`. */
static bool search_musls(struct walk *walk, struct rs_range range, uint64_t base)
{
	uint64_t words[MUSL_USUAL_REST / RS_WORD];
	size_t size = rs_range_size(range);
	struct rs_extent seen = { range, RS_PRESENT, (const uint8_t *)words };
	const struct rs_memory memory = { .at = &seen, .count = 1 };
	struct rs_musl_thread thread;
	bool captured;

	if (size == 0 || !look(walk, range.start, words, size, &captured))
		return false;
	for (uint64_t at = range.start; at < range.end; at += RS_WORD) {
		if (words[(at - range.start) / RS_WORD] != at ||
		    !rs_musl_thread_read(&memory, at, &thread) || thread.mapping.start != base)
			continue;
		/* One that runs by now was being created, and its creator had the argument. */
		walk->listed->lacking |= !captured && thread.life.fate != RS_FATE_UNFINISHED;
		walk->failed |= !rs_array_push(walk->listed, at);
		want(walk, range.start, size);
		want(walk, thread.life.argument.start, rs_range_size(thread.life.argument));
		return true;
	}
	return false;
}

/* .assume.musl-stack: the TCB of an ended thread, which is on no list, lies at the top of a
 * stack above a guard; or at the usual height, if the kernel has merged that with the next mapping.
 * Were that false, a scan of stacks alone would miss its result. */
static void list_musls_stacks(struct walk *walk)
{
	const struct rs_mappings *mappings = &walk->image->mappings;
	size_t next_own = 0;

	for (size_t i = 1; i < mappings->count; i++) {
		const struct rs_mapping *guard = &mappings->at[i - 1];
		struct rs_range stack = mappings->at[i].range;
		uint64_t usual = stack.start + MUSL_USUAL_STACK;

		while (next_own < walk->own.count && walk->own.at[next_own] < stack.start)
			next_own++;
		if (guard->access != 0 || guard->range.end != stack.start ||
		    guard->name[0] != '\0' ||
		    (next_own < walk->own.count && walk->own.at[next_own] < stack.end))
			continue;
		if (!search_musls(walk, (struct rs_range){ stack.end - RS_PAGE, stack.end },
				  guard->range.start))
			search_musls(walk,
				     (struct rs_range){
					     usual, rs_min(usual + MUSL_USUAL_REST, stack.end) },
				     guard->range.start);
	}
}

/* Gives false if the threads are not musl's. */
static bool list_musls(struct walk *walk)
{
	const struct rs_memory *memory = &walk->image->memory;
	struct rs_musl_thread thread;
	bool found = false;

	for (size_t i = 0; i < walk->own.count; i++) {
		if (!rs_musl_thread_read(memory, walk->own.at[i], &thread))
			continue;
		found = true;
		/* Each has a mapping, so a ring with more is damaged. */
		for (size_t left = walk->image->mappings.count;
		     left > 0 && !is_own(walk, thread.next) &&
		     rs_musl_thread_read(memory, thread.next, &thread);
		     left--)
			walk->failed |= !rs_array_push(walk->listed, thread.address);
	}
	if (found)
		list_musls_stacks(walk);
	return found;
}

static void begin(struct walk *walk)
{
	const struct rs_threads *threads = &walk->image->threads;

	for (size_t i = 0; i < threads->count; i++) {
		const struct rs_context *context = &threads->at[i].context;
		uint64_t first;

		if (!rs_is_kernel_worker(context) &&
		    rs_memory_word(&walk->image->memory, rs_thread_pointer(context), &first) &&
		    first == rs_thread_pointer(context))
			walk->failed |= !rs_array_push(&walk->own, first);
	}
	rs_array_sort(&walk->own, rs_compare_words);
}

static bool end(struct walk *walk)
{
	struct rs_listed *listed = walk->listed;
	size_t kept = 0;

	rs_array_sort(listed, rs_compare_words);
	for (size_t i = 0; i < listed->count; i++)
		if (kept == 0 || listed->at[i] != listed->at[kept - 1])
			listed->at[kept++] = listed->at[i];
	listed->count = kept;
	rs_listed_free(&walk->own);
	return !walk->failed;
}

bool rs_list_absent_threads(struct rs_image *image, enum rs_reach reach, struct rs_listed *listed)
{
	struct walk walk = { .image = image, .reach = reach, .listed = listed };

	begin(&walk);
	if (!list_musls(&walk))
		list_glibcs(&walk);
	return end(&walk);
}

bool rs_list_all_threads(struct rs_subject *subject, struct rs_listed *listed)
{
	struct rs_image *image = subject->image;
	struct walk walk = { .image = image, .reach = RS_REACH_IMAGE, .listed = listed };
	bool is_static = rs_image_auxv(image, AT_BASE) == 0;

	begin(&walk);
	if (list_musls(&walk))
		return end(&walk);
	list_glibcs(&walk);
	for (size_t i = 0; i < rs_modules_count(subject->modules); i++) {
		const struct rs_module *module = rs_modules_at(subject->modules, i);
		struct rs_range rest = module->data;

		if (!rs_module_is_libc(module) && !(is_static && module->executable))
			continue;
		for (struct rs_extent run; rs_memory_next(&image->memory, &rest, &run);)
			for (uint64_t at = rs_align_up(run.range.start, RS_WORD);
			     run.content == RS_PRESENT && at < run.range.end; at += RS_WORD)
				follow(&walk, rs_mirror_word(&image->mirror, at), FORWARD);
	}
	return end(&walk);
}

void rs_listed_free(struct rs_listed *listed)
{
	rs_array_free(listed);
	rs_ranges_free(&listed->wanted);
}
