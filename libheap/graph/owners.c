#include "libheap/graph/owners.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "libheap/graph/edges.h"
#include "libscan/tcb.h"

/* Without symbols, pointers this close are taken for members of one variable. */
#define SAME_VARIABLE (2 * RS_WORD)

/* .assume.file-links: where glibc's FILE has _chain, and _prevchain or an unused word. */
#define NEXT_FILE 0x68
#define PREVIOUS_FILE 0xb8

struct finder {
	struct rs_owners *owners;
	struct rs_heap *heap;
	const struct rs_sources *sources;
	const struct rs_module *program; /* or NULL */
	size_t next_word;                /* of the sources */
	uint64_t file_list;              /* the address of _IO_list_all, or 0 */
	bool failed;
};

__attribute__((format(printf, 3, 4))) static void
begin(struct finder *finder, struct rs_owner owner, const char *format, ...)
{
	struct rs_owners *owners = finder->owners;
	va_list arguments;

	/* One that turned out to have no pointer gives up its place. */
	if (owners->count > 0 && owners->at[owners->count - 1].count == 0)
		free(owners->at[--owners->count].name);
	va_start(arguments, format);
	int length = vasprintf(&owner.name, format, arguments);

	va_end(arguments);
	owner.first = owners->owned.count;
	if (length >= 0 && rs_array_push(owners, owner))
		return;
	if (length >= 0)
		free(owner.name);
	finder->failed = true;
}

static void own(struct finder *finder, uint64_t start, uint64_t value, uint64_t slot)
{
	struct rs_owners *owners = finder->owners;
	struct rs_owned owned = { start, value, slot, (uint32_t)owners->count - 1, RS_STRONG, 0 };

	if (owned.start == 0 || finder->failed)
		return;
	finder->failed = !rs_array_push(&owners->owned, owned);
	owners->at[owners->count - 1].count += !finder->failed;
}

static void own_word(struct finder *finder, uint64_t word)
{
	own(finder, rs_blocks_find(&finder->heap->blocks, word), word, 0);
}

static void own_range(struct finder *finder, struct rs_range range)
{
	for (struct rs_reference_walk walk = rs_references_in(finder->heap, range);
	     rs_reference_next(&walk);)
		own(finder, walk.target, walk.word, walk.slot);
}

static enum rs_tier tier_of(const struct rs_module *module)
{
	return module && rs_module_is_libc(module) ? RS_TIER_LIBC : RS_TIER_VARIABLE;
}

static void begin_variable(struct finder *finder, struct rs_owner owner, const char *symbol)
{
	const char *tag = strstr(symbol, "[abi:cxx11]");

	begin(finder, owner, "%.*s", (int)((tag ? tag : strchr(symbol, '\0')) - symbol), symbol);
}

static void find_variables(struct finder *finder, struct rs_range range)
{
	struct rs_modules *modules = finder->heap->subject->modules;
	struct rs_owner owner = { .source = RS_SOURCE_GLOBAL };
	uint64_t named_end = 0;
	uint64_t last_unnamed = 0;

	for (struct rs_reference_walk walk = rs_references_in(finder->heap, range);
	     rs_reference_next(&walk);) {
		uint64_t slot = walk.slot;
		struct rs_symbol symbol;

		if (slot == finder->file_list)
			continue;
		owner.module = slot < named_end ? owner.module : rs_modules_find(modules, slot);
		owner.tier = tier_of(owner.module);
		if (slot >= named_end && rs_modules_symbol(modules, slot, &symbol)) {
			owner.address = symbol.start;
			begin_variable(finder, owner, symbol.name);
			named_end = symbol.start + symbol.size;
			last_unnamed = 0;
		} else if (slot >= named_end) {
			owner.address = slot;
			if (slot - last_unnamed > SAME_VARIABLE)
				begin(finder, owner, "%s+0x%" PRIx64,
				      owner.module ? owner.module->name : "",
				      slot - (owner.module ? owner.module->bias : 0));
			last_unnamed = slot;
		}
		own(finder, walk.target, walk.word, slot);
	}
}

static void weaken(struct finder *finder, uint64_t slot, enum rs_weakness weakness)
{
	struct rs_heap *heap = finder->heap;

	if (rs_blocks_find(&heap->blocks, rs_heap_word(heap, slot)) != 0)
		finder->failed |=
			!rs_array_push(&heap->weak, (struct rs_weak_slot){ slot, weakness });
}

static uint64_t find_file_list(struct rs_modules *modules, const struct rs_module *program)
{
	struct rs_symbol symbol;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (RS_BEGINS(module->name, "libc.so") || RS_BEGINS(module->name, "libc-2."))
			return rs_modules_export(modules, module, "_IO_list_all");
	}
	return program && rs_modules_lookup(modules, program, "_IO_list_all", &symbol)
		       ? symbol.start
		       : 0;
}

/* The list holds each FILE itself, or the program's pointer to one would keep all older ones. */
static void find_open_files(struct finder *finder)
{
	const struct rs_heap *heap = finder->heap;
	uint64_t list = finder->file_list;
	uint64_t file = list ? rs_heap_word(heap, list) : 0;
	uint64_t met = 0; /* as in Brent's search for a cycle */

	begin(finder,
	      (struct rs_owner){ .tier = RS_TIER_REGISTRY,
				 .source = RS_SOURCE_GLOBAL,
				 .module = rs_modules_find(heap->subject->modules, list),
				 .address = list },
	      "_IO_list_all");
	for (uint64_t count = 1; file != 0 && file != met; count++) {
		own(finder, rs_blocks_find(&heap->blocks, file), file, list);
		weaken(finder, file + NEXT_FILE, RS_WEAK_LISTED);
		weaken(finder, file + PREVIOUS_FILE, RS_WEAK_LISTED);
		met = count & (count - 1) ? met : file;
		file = rs_heap_word(heap, file + NEXT_FILE);
	}
}

/* The C library has no more use for a running thread's argument. */
static void weaken_argument(struct finder *finder, const struct rs_thread *thread)
{
	struct rs_range words = rs_tcb_life(&finder->heap->subject->image->memory,
					    rs_thread_pointer(&thread->context))
					.argument;

	for (uint64_t slot = words.start; slot < words.end; slot += RS_WORD)
		weaken(finder, slot, RS_WEAK_PASSING);
}

/* To be called for the threads in the order of the sources' words. */
static void own_words(struct finder *finder, pid_t tid)
{
	const struct rs_disguises *disguises = &finder->heap->disguised;
	const struct rs_sources *sources = finder->sources;

	while (finder->next_word < sources->words.count &&
	       sources->words.at[finder->next_word].tid == tid)
		own_word(finder, sources->words.at[finder->next_word++].value);
	for (size_t i = 0; i < disguises->count && disguises->at[i].tid != 0; i++)
		if (disguises->at[i].tid == tid)
			own(finder, disguises->at[i].target, disguises->at[i].word, 0);
}

static int compare_by_thread(const void *left, const void *right)
{
	const struct rs_source *a = left;
	const struct rs_source *b = right;

	return a->tid != b->tid ? rs_compare((uint64_t)a->tid, (uint64_t)b->tid)
				: rs_range_compare(a, b);
}

static bool thread_precedes(const void *item, uint64_t tid)
{
	return ((const struct rs_source *)item)->tid < (pid_t)tid;
}

/* `by_thread` is sorted by thread, and then by address. */
static void own_of_thread(struct finder *finder, const struct rs_source_list *by_thread, pid_t tid,
			  bool stacks)
{
	size_t low = rs_array_bisect(by_thread, thread_precedes, (uint64_t)tid);

	for (; low < by_thread->count && by_thread->at[low].tid == tid; low++) {
		enum rs_source_kind kind = by_thread->at[low].kind;

		if (stacks ? kind == RS_SOURCE_STACK
			   : kind == RS_SOURCE_TLS || kind == RS_SOURCE_KEY)
			own_range(finder, by_thread->at[low].range);
	}
}

/* Takes the pointers of the program's named variables from the last owner, the thread's storage. */
static void name_thread_locals(struct finder *finder, const struct rs_thread *thread)
{
	struct rs_owners *owners = finder->owners;
	struct rs_owner owner = { RS_TIER_VARIABLE, RS_SOURCE_TLS, thread->tid,
				  .module = finder->program };
	struct rs_range block = rs_program_tls(finder->program, thread);
	size_t storage = owners->count - 1;
	size_t first = owners->at[storage].first;
	size_t end = owners->owned.count;
	struct rs_symbol symbol;
	uint64_t last = UINT64_MAX;

	for (size_t i = first; !finder->failed && i < end; i++) {
		uint64_t slot = owners->owned.at[i].slot;

		if (!rs_range_holds(block, slot) ||
		    !rs_modules_tls_symbol(finder->heap->subject->modules, finder->program,
					   slot - block.start, &symbol))
			continue;
		owner.identity = symbol.start + 1;
		if (symbol.start != last)
			begin_variable(finder, owner, symbol.name);
		last = symbol.start;
		owners->owned.at[i].owner = (uint32_t)owners->count - 1;
		owners->at[owners->count - 1].count++;
	}
}

static void find_threads(struct finder *finder, const struct rs_source_list *list)
{
	const struct rs_threads *threads = &finder->heap->subject->image->threads;
	RS_AUTO_FREE struct rs_source_list by_thread = { 0 };

	for (size_t i = 0; i < list->count; i++)
		finder->failed |= !rs_array_push(&by_thread, list->at[i]);
	rs_array_sort(&by_thread, compare_by_thread);
	for (size_t i = 0; i < threads->count; i++) {
		struct rs_owner owner = { RS_TIER_VARIABLE, RS_SOURCE_TLS,
					  .tid = threads->at[i].tid };

		begin(finder, owner, "thread-local storage of %s", threads->at[i].name);
		own_of_thread(finder, &by_thread, owner.tid, false);
		if (finder->program && !finder->failed)
			name_thread_locals(finder, &threads->at[i]);
		weaken_argument(finder, &threads->at[i]);
	}
	for (size_t i = 0; i < threads->count; i++) {
		struct rs_owner owner = { RS_TIER_THREAD, RS_SOURCE_STACK,
					  .tid = threads->at[i].tid, .depth = UINT64_MAX };

		begin(finder, owner, "stack of %s", threads->at[i].name);
		own_of_thread(finder, &by_thread, owner.tid, true);
		own_words(finder, owner.tid);
	}
	begin(finder,
	      (struct rs_owner){
		      .tier = RS_TIER_THREAD, .source = RS_SOURCE_TLS, .depth = UINT64_MAX },
	      "descriptors of ended threads");
	own_of_thread(finder, &by_thread, 0, false);
}

/* A runtime's heap is many mappings, and one owner. */
static void find_mappings(struct finder *finder, const struct rs_source_list *list)
{
	const struct rs_mappings *mappings = &finder->heap->subject->image->mappings;
	const char *runtimes = finder->heap->runtimes;

	for (int named = 0; named <= 1; named++) {
		if (!named)
			begin(finder,
			      (struct rs_owner){ .tier = RS_TIER_MAPPING,
						 .source = RS_SOURCE_MAPPING },
			      "%s%s", *runtimes ? "the heap of " : "anonymous memory", runtimes);
		for (const struct rs_source *source = list->at; source < rs_array_end(list);
		     source++) {
			const struct rs_mapping *mapping =
				source->kind == RS_SOURCE_MAPPING
					? rs_mappings_find(mappings, source->range.start)
					: NULL;

			if (!mapping || (mapping->name[0] != '\0') != named)
				continue;
			if (named)
				begin(finder,
				      (struct rs_owner){ .tier = RS_TIER_MAPPING,
							 .source = RS_SOURCE_MAPPING,
							 .address = source->range.start },
				      "mapping %s", mapping->name);
			own_range(finder, source->range);
		}
	}
}

static void find_deposits(struct finder *finder)
{
	static const char *const names[RS_FACILITIES] = { "epoll descriptor", "io_uring descriptor",
							  "timer" };
	const struct rs_disguises *disguises = &finder->heap->disguised;
	const struct rs_deposit *last = NULL;

	for (size_t i = 0; i < disguises->count && disguises->at[i].slot == 0; i++) {
		const struct rs_deposit *deposit = disguises->at[i].deposit;

		if (!deposit)
			continue;
		if (!last || last->facility != deposit->facility || last->id != deposit->id)
			begin(finder,
			      (struct rs_owner){ .tier = RS_TIER_MAPPING,
						 .source = RS_SOURCE_KERNEL },
			      "%s %" PRIu32,
			      deposit->facility < RS_FACILITIES ? names[deposit->facility]
								: "object",
			      deposit->id);
		last = deposit;
		own(finder, disguises->at[i].target, deposit->value, 0);
	}
}

static void own_counted(struct finder *finder, const struct rs_addresses *blocks, uint64_t depth,
			const char *name)
{
	begin(finder,
	      (struct rs_owner){
		      .tier = RS_TIER_COUNTED, .source = RS_SOURCE_MAPPING, .depth = depth },
	      "%s", name);
	for (size_t i = 0; i < blocks->count; i++)
		own_word(finder, blocks->at[i]);
}

int rs_owners_find(struct rs_owners *owners, struct rs_heap *heap, const struct rs_sources *sources,
		   const struct rs_verdicts *verdicts, struct rs_error *err)
{
	const struct rs_module *program = rs_modules_program(heap->subject->modules);
	struct finder finder = { .owners = owners,
				 .heap = heap,
				 .sources = sources,
				 .program = program,
				 .file_list = find_file_list(heap->subject->modules, program) };

	for (size_t i = 0; i < sources->list.count; i++)
		if (sources->list.at[i].kind == RS_SOURCE_GLOBAL)
			find_variables(&finder, sources->list.at[i].range);
	find_threads(&finder, &sources->list);
	find_mappings(&finder, &sources->list);
	find_deposits(&finder);
	find_open_files(&finder);
	begin(&finder, (struct rs_owner){ .tier = RS_TIER_HELD, .source = RS_SOURCE_MAPPING },
	      "in use by threads or the allocator");
	own_words(&finder, 0);
	own_counted(&finder, &verdicts->spared, 0, "immortal objects");
	own_counted(&finder, &verdicts->pardoned, 1, "references that were never dropped");
	begin(&finder, (struct rs_owner){ .tier = RS_TIER_LEAKED, .source = RS_SOURCE_MAPPING },
	      "leaked");
	for (size_t i = 0; i < verdicts->heads.count; i++)
		if (verdicts->heads.at[i].state == RS_STATE_LEAKED)
			own_word(&finder, verdicts->heads.at[i].start);
	begin(&finder, (struct rs_owner){ .tier = RS_TIER_GARBAGE, .source = RS_SOURCE_MAPPING },
	      "garbage");
	for (size_t i = 0; i < verdicts->garbage.count; i++)
		own_word(&finder, verdicts->garbage.at[i].start);
	return finder.failed ? rs_fail_memory(err) : RS_OK;
}

struct rs_range rs_program_tls(const struct rs_module *program, const struct rs_thread *thread)
{
	uint64_t size = rs_align_up(program->tls_size, rs_max(program->tls_align, 1));
	uint64_t tcb = rs_thread_pointer(&thread->context);

	return (struct rs_range){ tcb > size ? tcb - size : tcb, tcb };
}

bool rs_owners_add_variable(struct rs_owners *owners, struct rs_heap *heap, struct rs_owner owner,
			    uint64_t slot, uint64_t value)
{
	struct finder finder = { .owners = owners, .heap = heap };
	uint64_t start = rs_blocks_find(&heap->blocks, value);
	const char *function = owner.function;

	if (start == 0)
		return true;
	owner.function = NULL;
	begin(&finder, owner, "%s", owner.name);
	own(&finder, start, value, slot);
	weaken(&finder, slot, RS_WEAK_OWNED);
	return !finder.failed &&
	       (!function || (owners->at[owners->count - 1].function = strdup(function)));
}

bool rs_owners_add_instance(struct rs_owners *owners, struct rs_heap *heap, uint32_t index,
			    uint64_t slot, uint64_t value)
{
	struct finder finder = { .owners = owners, .heap = heap };
	struct rs_owned owned = {
		rs_blocks_find(&heap->blocks, value), value, slot, index, RS_STRONG, 0
	};

	weaken(&finder, slot, RS_WEAK_OWNED);
	return !finder.failed && (owned.start == 0 || rs_array_push(&owners->owned, owned));
}

static int compare_owners(const void *left, const void *right)
{
	const struct rs_owner *a = left;
	const struct rs_owner *b = right;

	if ((a->count == 0) != (b->count == 0))
		return a->count == 0 ? 1 : -1;
	if (a->tier != b->tier)
		return rs_compare(a->tier, b->tier);
	if (a->depth != b->depth)
		return rs_compare(a->depth, b->depth);
	return !a->what != !b->what ? rs_compare(!a->what, !b->what)
				    : rs_compare(a->serial, b->serial);
}

static void free_owner(struct rs_owner *owner)
{
	free(owner->name);
	free(owner->function);
}

/* In place, since each head of garbage has one. */
static void permute(struct rs_owned *owned, uint32_t *goals, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (uint32_t goal; (goal = goals[i]) != i;) {
			struct rs_owned displaced = owned[goal];

			owned[goal] = owned[i];
			owned[i] = displaced;
			goals[i] = goals[goal];
			goals[goal] = goal;
		}
}

bool rs_owners_settle(struct rs_owners *owners)
{
	RS_AUTO_FREE uint32_t *places = calloc(owners->count + 1, sizeof *places);
	RS_AUTO_FREE uint32_t *goals = calloc(owners->owned.count + 1, sizeof *goals);

	if (!places || !goals || owners->owned.count >= UINT32_MAX)
		return false;
	for (uint32_t i = 0; i < owners->count; i++) {
		owners->at[i].serial = i;
		owners->at[i].count = 0;
	}
	for (size_t i = 0; i < owners->owned.count; i++)
		owners->at[owners->owned.at[i].owner].count++;
	rs_array_sort(owners, compare_owners);
	while (owners->count > 0 && owners->at[owners->count - 1].count == 0)
		free_owner(&owners->at[--owners->count]);
	for (size_t i = 0, first = 0; i < owners->count; i++) {
		places[owners->at[i].serial] = (uint32_t)i;
		owners->at[i].first = first;
		first += owners->at[i].count;
		owners->at[i].count = 0;
	}
	for (size_t i = 0; i < owners->owned.count; i++) {
		struct rs_owned *owned = &owners->owned.at[i];
		struct rs_owner *owner = &owners->at[owned->owner = places[owned->owner]];

		goals[i] = (uint32_t)(owner->first + owner->count++);
	}
	permute(owners->owned.at, goals, owners->owned.count);
	return true;
}

void rs_owners_free(struct rs_owners *owners)
{
	for (size_t i = 0; i < owners->count; i++)
		free_owner(&owners->at[i]);
	rs_array_free(&owners->owned);
	rs_array_free(owners);
}
