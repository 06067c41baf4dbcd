#include "libheap/graph/sources.h"

#include <elf.h>
#include <inttypes.h>

#include "libscan/endings.h"
#include "libscan/stacks.h"
#include "libscan/tcb.h"

/* The parts of an image are claimed in turn: what an earlier turn has, a later one cannot get. */
struct finder {
	struct rs_sources *sources;
	struct rs_heap *heap;
	const struct rs_image *image;
	struct rs_ranges taken;
	struct rs_source_list turn;
	struct rs_ranges dead;
	struct rs_ranges parts;
	struct rs_addresses anchored;
	bool main_is_known; /* its stack is offered, or all live */
	bool failed;        /* for lack of memory */
};

static void offer(struct finder *finder, struct rs_range range, enum rs_source_kind kind, pid_t tid)
{
	range = (struct rs_range){ rs_align_up(range.start, RS_WORD),
				   rs_align_down(range.end, RS_WORD) };
	if (range.start < range.end)
		finder->failed |=
			!rs_array_push(&finder->turn, (struct rs_source){ range, kind, tid });
}

static void take(struct finder *finder, const struct rs_ranges *ranges)
{
	for (size_t i = 0; i < ranges->count; i++)
		finder->failed |= !rs_ranges_add(&finder->taken, ranges->at[i]);
	rs_ranges_normalise(&finder->taken);
}

static void end_turn(struct finder *finder)
{
	struct rs_source_list *list = &finder->sources->list;
	size_t first = list->count;
	uint64_t reached = 0;

	rs_array_sort(&finder->turn, rs_range_compare);
	for (size_t i = 0; i < finder->turn.count; i++) {
		struct rs_source source = finder->turn.at[i];
		struct rs_range range = { rs_max(source.range.start, reached), source.range.end };

		reached = rs_max(reached, range.end);
		finder->parts.count = 0;
		finder->failed |= !rs_ranges_add_outside(&finder->parts, range, &finder->taken);
		for (size_t k = 0; k < finder->parts.count; k++) {
			source.range = finder->parts.at[k];
			finder->failed |= !rs_array_push(list, source);
		}
	}
	finder->turn.count = finder->parts.count = 0;
	for (size_t i = first; i < list->count; i++)
		finder->failed |= !rs_ranges_add(&finder->parts, list->at[i].range);
	take(finder, &finder->parts);
}

static void anchor(struct finder *finder, uint64_t address)
{
	uint64_t start = rs_blocks_find(&finder->heap->blocks, address);

	if (start != 0)
		finder->failed |= !rs_array_push(&finder->anchored, start);
}

/* Gives the block, which is empty if `address` is in none. */
static struct rs_range make_opaque(struct finder *finder, uint64_t address)
{
	const struct rs_blocks *blocks = &finder->heap->blocks;
	struct rs_range block = rs_blocks_range(blocks, rs_blocks_find(blocks, address));

	finder->failed |= block.start != 0 && !rs_array_push(&finder->heap->opaque, block);
	for (uint64_t at = block.start; at < block.end; at = rs_tile_end(at))
		((struct rs_tile *)rs_tile_map_get(&blocks->map, at))->any_opaque = true;
	return block;
}

static void bury(struct finder *finder, struct rs_range range)
{
	finder->failed |= !rs_ranges_add(&finder->dead, range);
}

static void offer_keys(struct finder *finder, const struct rs_tcb *tcb)
{
	struct rs_range first = tcb->keys;

	if (!tcb->thread || first.end == 0)
		return;
	offer(finder, first, RS_SOURCE_KEY, tcb->thread->tid);
	for (uint64_t i = 1; tcb->more_keys && i < RS_KEY_TABLES; i++)
		offer(finder,
		      make_opaque(finder, rs_heap_word(finder->heap, first.end + i * RS_WORD)),
		      RS_SOURCE_KEY, tcb->thread->tid);
}

static bool leads_to_block(const struct finder *finder, struct rs_range words)
{
	for (uint64_t at = words.start; at < words.end; at += RS_WORD)
		if (rs_blocks_find(&finder->heap->blocks, rs_heap_word(finder->heap, at)) != 0)
			return true;
	return false;
}

/* The C library wipes neither a thread's argument nor its result, even for the next thread. */
static void bury_handed_over(struct finder *finder, const struct rs_tcb *tcb)
{
	const struct rs_memory *memory = &finder->image->memory;
	struct rs_life life = rs_tcb_life(memory, tcb->address);

	if (tcb->thread) {
		if (life.fate == RS_FATE_UNFINISHED && leads_to_block(finder, life.result) &&
		    rs_is_in_start_routine(finder->heap->subject, tcb->thread))
			bury(finder, life.result);
		return;
	}
	if (life.fate == RS_FATE_ENDED || life.fate == RS_FATE_JOINED) {
		struct rs_range scratch =
			rs_range_overlap(life.scratch, rs_tcb_stack_block(memory, tcb->address));

		bury(finder, life.argument);
		if (leads_to_block(finder, scratch))
			bury(finder, scratch);
	}
	if (life.fate == RS_FATE_UNSTARTED || life.fate == RS_FATE_JOINED)
		bury(finder, life.result);
}

static void bury_exit_frames(struct finder *finder, const struct rs_thread *thread)
{
	struct rs_exit exit;

	if (!rs_exit_find(finder->heap->subject, thread, &exit))
		return;
	for (size_t i = 0; i < exit.dead_count; i++)
		bury(finder, exit.dead[i]);
}

/* The kernel does not stop a thread that calls exit while another's exit is killing it. */
static void keep_lost_thread(struct finder *finder, struct rs_range stack)
{
	finder->main_is_known |= stack.end == 0;
	rs_notes_remark(&finder->heap->notes, "thread-lost",
			"a thread ended without returning or stopping, so all of its stack counts "
			"as live");
}

/* glibc keeps an ended thread's TCB, and the blocks of its dynamic TLS, for the next. */
static void offer_tls(struct finder *finder, const struct rs_tcb *tcb)
{
	const struct rs_memory *memory = &finder->image->memory;
	pid_t tid = tcb->thread ? tcb->thread->tid : 0;
	struct rs_tls_vector vector = rs_tcb_tls_vector(memory, tcb->address);
	struct rs_range stack = rs_tcb_stack_block(memory, tcb->address);
	struct rs_life life = rs_tcb_life(memory, tcb->address);

	anchor(finder, vector.address);
	anchor(finder, tcb->address);
	if (tid == 0 && life.fate == RS_FATE_UNFINISHED && rs_is_exiting(finder->image)) {
		keep_lost_thread(finder, stack);
		return;
	}
	/* For a new thread those blocks are freed, and the dtv is cleared only afterwards. */
	for (uint64_t i = 1; (tid != 0 || life.fate != RS_FATE_UNSTARTED) && i <= vector.count;
	     i++) {
		struct rs_range block =
			make_opaque(finder, rs_tls_vector_allocation(memory, vector, i));

		if (tid != 0)
			offer(finder, block, RS_SOURCE_TLS, tid);
	}
	offer(finder, (struct rs_range){ tcb->address, tcb->address + tcb->size }, RS_SOURCE_TLS,
	      tid);
	if (tid != 0) {
		offer(finder, tcb->static_tls, RS_SOURCE_TLS, tid);
		return;
	}
	if (life.fate == RS_FATE_UNSTARTED) /* musl has it on the stack */
		offer(finder, life.argument, RS_SOURCE_TLS, 0);
	bury(finder, tcb->static_tls);
	/* A stack that the program supplied is the program's again. */
	if (stack.end != 0 && !rs_ranges_hold(&finder->heap->claimed, stack.start))
		bury(finder, (struct rs_range){ stack.start, tcb->address });
}

/* Above the first frame lie argc, argv and envp, and then the auxiliary vector. */
static uint64_t start_of_arguments(const struct finder *finder, struct rs_range stack)
{
	const struct rs_heap *heap = finder->heap;
	uint64_t at = rs_align_down(rs_image_auxv(finder->image, AT_RANDOM), RS_WORD);

	while (rs_range_holds(stack, at) &&
	       (rs_heap_word(heap, at) != finder->image->auxv[0] ||
		rs_heap_word(heap, at + RS_WORD) != finder->image->auxv[1]))
		at -= RS_WORD;
	for (uint64_t argc = 0; rs_range_holds(stack, at) && (argc == 0 || argc > UINT16_MAX);
	     argc = rs_heap_word(heap, at))
		at -= RS_WORD;
	return rs_range_holds(stack, at) ? at : stack.start;
}

static void bury_main_stack(struct finder *finder)
{
	const struct rs_mappings *mappings = &finder->image->mappings;
	const struct rs_mapping *main = rs_mappings_named(mappings, "[stack]");
	struct rs_range area =
		main ? rs_mappings_area(mappings, main->range.start) : (struct rs_range){ 0 };

	bury(finder, (struct rs_range){ area.start, start_of_arguments(finder, area) });
}

static int offer_stacks(struct finder *finder, struct rs_ranges *stack_blocks, struct rs_error *err)
{
	const struct rs_threads *threads = &finder->image->threads;
	struct rs_stacks stacks;

	for (size_t t = 0; t < threads->count; t++) {
		if (rs_stacks_find(finder->heap->subject, &threads->at[t], &stacks, err) < 0)
			return err->code;
		for (const struct rs_stack *stack = stacks.at; stack < rs_array_end(&stacks);
		     stack++) {
			struct rs_range live = stack->live;

			finder->main_is_known |= stack->kind == RS_STACK_MAIN;
			if (rs_ranges_hold(&finder->heap->claimed, live.start)) {
				struct rs_range block =
					make_opaque(finder, rs_max(stack->sp, live.start));

				live = rs_range_overlap(live, block);
				finder->failed |= !rs_ranges_add(stack_blocks, block);
			} else if (stack->kind == RS_STACK_FIBER && !stack->exact) {
				continue; /* it may reach over others' memory; its mapping has it */
			}
			offer(finder, live, RS_SOURCE_STACK, threads->at[t].tid);
			if (stack->exact && stack->kind != RS_STACK_FIBER)
				bury(finder,
				     (struct rs_range){ stack->whole.start, stack->live.start });
		}
	}
	if (!finder->main_is_known)
		bury_main_stack(finder);
	return RS_OK;
}

static void offer_globals(struct finder *finder)
{
	const struct rs_modules *modules = finder->heap->subject->modules;

	for (size_t i = 0; i < rs_modules_count(modules); i++)
		offer(finder, rs_modules_at(modules, i)->data, RS_SOURCE_GLOBAL, 0);
}

static void offer_mappings(struct finder *finder)
{
	const struct rs_mappings *mappings = &finder->image->mappings;

	for (const struct rs_mapping *mapping = mappings->at; mapping < rs_array_end(mappings);
	     mapping++)
		if (!rs_mapping_is_device(mapping) &&
		    (rs_mapping_is_anonymous(mapping) || (mapping->access & RS_WRITE) ||
		     !rs_modules_find(finder->heap->subject->modules, mapping->range.start)))
			offer(finder, mapping->range, RS_SOURCE_MAPPING, 0);
}

/* Pages of files are left out of a capture if they cannot hold a pointer. Anonymous ones are not.
 */
static void check_captured(struct finder *finder)
{
	const struct rs_image *image = finder->image;

	for (size_t i = 0; i < finder->sources->list.count; i++) {
		const struct rs_source *source = &finder->sources->list.at[i];
		struct rs_range rest = source->range;

		for (struct rs_extent run; rs_memory_next(&image->memory, &rest, &run);) {
			const struct rs_mapping *mapping =
				rs_mappings_find(&image->mappings, run.range.start);

			if (run.content == RS_PRESENT && source->kind == RS_SOURCE_MAPPING)
				finder->sources->unsplit_bytes += rs_range_size(run.range);
			else if (run.content == RS_MISSING && mapping &&
				 rs_mapping_is_anonymous(mapping))
				rs_notes_missing(&finder->heap->notes, source->tid, run.range);
		}
	}
}

/* .assume.vectors-die-in-calls: a caller saves its own vector registers, and the C library keeps no
 * block's only address in one across a system call. Were that false, we would report a false leak.
 * What they do hold is whatever memcpy last moved, such as the addresses in an allocator's cache.
 */
static size_t live_registers(const struct rs_heap *heap, const struct rs_thread *thread,
			     struct rs_register registers[RS_REGISTERS_MAX])
{
	const struct rs_module *module =
		rs_modules_find(heap->subject->modules, rs_pc(&thread->context));
	bool waits_in_libc =
		rs_call_number(&thread->context) >= 0 && module && rs_module_is_libc(module);
	struct rs_exit exit;

	if (rs_is_kernel_worker(&thread->context))
		return 0;
	if (rs_exit_find(heap->subject, thread, &exit)) {
		memcpy(registers, exit.live, exit.live_count * sizeof *registers);
		return exit.live_count;
	}
	return rs_context_registers(
		&thread->context, &heap->subject->image->vector_layout,
		waits_in_libc ? RS_GROUPS_ALL & ~RS_GROUPS_VECTOR : RS_GROUPS_ALL, registers);
}

static void add_word(struct finder *finder, uint64_t value, pid_t tid)
{
	if (value != 0 && (tid == 0 || !rs_ranges_hold(&finder->heap->traced, value)))
		finder->failed |= !rs_array_push(&finder->sources->words,
						 (struct rs_source_word){ value, tid });
}

static void list_words(struct finder *finder)
{
	const struct rs_heap *heap = finder->heap;
	const struct rs_threads *threads = &finder->image->threads;
	struct rs_register registers[RS_REGISTERS_MAX];

	for (size_t t = 0; t < threads->count; t++) {
		size_t count = live_registers(heap, &threads->at[t], registers);

		for (size_t i = 0; i < count; i++)
			for (size_t lane = 0; lane < registers[i].bits / 64; lane++)
				add_word(finder, registers[i].value[lane], threads->at[t].tid);
	}
	for (size_t i = 0; i < heap->opaque.count; i++)
		add_word(finder, heap->opaque.at[i].start, 0);
	for (size_t i = 0; i < finder->anchored.count; i++)
		add_word(finder, finder->anchored.at[i], 0);
	for (size_t i = 0; i < heap->held.count; i++)
		add_word(finder, heap->held.at[i], 0);
}

static int find(struct finder *finder, struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges stack_blocks = { 0 };
	RS_AUTO_FREE struct rs_tcbs tcbs = { 0 };
	int status = rs_tcbs_list(finder->heap->subject, &tcbs, err);

	finder->heap->opaque.count = 0;
	take(finder, &finder->heap->metadata);
	for (size_t i = 0; i < tcbs.count; i++)
		bury_handed_over(finder, &tcbs.at[i]);
	for (size_t i = 0; i < finder->image->threads.count; i++)
		bury_exit_frames(finder, &finder->image->threads.at[i]);
	take(finder, &finder->dead);
	for (size_t i = 0; i < tcbs.count; i++)
		offer_keys(finder, &tcbs.at[i]);
	end_turn(finder);
	for (size_t i = 0; i < tcbs.count; i++)
		offer_tls(finder, &tcbs.at[i]);
	end_turn(finder);
	if (status < 0 || offer_stacks(finder, &stack_blocks, err) < 0)
		return err->code;
	end_turn(finder);
	take(finder, &finder->dead);
	for (size_t i = 0; i < stack_blocks.count; i++)
		offer(finder, stack_blocks.at[i], RS_SOURCE_MAPPING, 0);
	end_turn(finder);
	take(finder, &finder->heap->claimed);
	offer_globals(finder);
	end_turn(finder);
	offer_mappings(finder);
	end_turn(finder);
	rs_array_sort(&finder->sources->list, rs_range_compare);
	list_words(finder);
	rs_ranges_normalise(&finder->heap->opaque);
	check_captured(finder);
	return finder->failed ? rs_fail_memory(err) : RS_OK;
}

int rs_sources_find(struct rs_sources *sources, struct rs_heap *heap, struct rs_error *err)
{
	struct finder finder = { .sources = sources, .heap = heap, .image = heap->subject->image };
	int status = find(&finder, err);

	rs_ranges_free(&finder.taken);
	rs_ranges_free(&finder.dead);
	rs_ranges_free(&finder.parts);
	rs_array_free(&finder.turn);
	rs_array_free(&finder.anchored);
	return status;
}

void rs_sources_free(struct rs_sources *sources)
{
	rs_array_free(&sources->list);
	rs_array_free(&sources->words);
}

const struct rs_source *rs_sources_at(const struct rs_sources *sources, uint64_t slot)
{
	size_t index = rs_array_search(&sources->list, slot);

	return index < sources->list.count && sources->list.at[index].range.start <= slot
		       ? &sources->list.at[index]
		       : NULL;
}
