/* The stacks of threads that ended and were never joined, and of those that run: a finding for each
 * function that they began with. */
#include "libheap/findings/kinds.h"
#include "libheap/words.h"
#include "libscan/tcb.h"

/* The start routine is among the last words of a life's `argument`. */
#define ROUTINE_WITHIN (4 * RS_WORD)
#define STACK_SEARCHED (16 * RS_KIB)

struct stack {
	uint64_t routine; /* or 0 */
	bool ended;
	struct rs_range range;
	uint64_t resident;
	uint64_t threads;
	uint64_t reserved;
};

struct stacks {
	RS_ARRAY_OF(struct stack);
};

static const struct rs_module *module_of_code(const struct rs_heap *heap, uint64_t address)
{
	const struct rs_mapping *mapping =
		rs_mappings_find(&heap->subject->image->mappings, address);

	return mapping && (mapping->access & RS_EXECUTE)
		       ? rs_modules_find(heap->subject->modules, address)
		       : NULL;
}

static bool is_library_code(const struct rs_heap *heap, const struct rs_module *module,
			    uint64_t address)
{
	struct rs_symbol symbol;

	return rs_module_is_libc(module) ||
	       RS_BEGINS(module->name, "libstdc++", "libc++", "libstd-") ||
	       (rs_modules_symbol(heap->subject->modules, address, &symbol) &&
		(RS_BEGINS(symbol.name, "std::", "<std::", "core::", "<core::", "alloc::",
			   "<alloc::", "__rust", "execute_native_thread_routine", "operator ") ||
		 strstr(symbol.name, " std::")));
}

/* The threads of C++ and Rust all begin in their library. The outermost code of the program's that
 * a stack still points to tells more. */
static uint64_t programs_function(const struct rs_heap *heap, const struct rs_tcb *tcb,
				  uint64_t routine)
{
	uint64_t top = rs_align_down(tcb->static_tls.start, RS_WORD);
	struct rs_symbol symbol;

	for (uint64_t below = RS_WORD; below < STACK_SEARCHED; below += RS_WORD) {
		uint64_t word = rs_heap_word(heap, top - below);
		const struct rs_module *module = word != 0 ? module_of_code(heap, word) : NULL;

		if (module && !is_library_code(heap, module, word) &&
		    rs_modules_symbol(heap->subject->modules, word, &symbol))
			return symbol.start;
	}
	return routine;
}

static uint64_t routine_of(const struct rs_heap *heap, const struct rs_tcb *tcb,
			   struct rs_range words)
{
	words.start = rs_max(words.start, words.end - ROUTINE_WITHIN);
	for (struct rs_word_walk walk = rs_word_walk_over(heap, words); rs_word_walk_next(&walk);) {
		const struct rs_module *module = module_of_code(heap, walk.word);

		if (module)
			return is_library_code(heap, module, walk.word)
				       ? programs_function(heap, tcb, walk.word)
				       : walk.word;
	}
	return 0;
}

static bool list_stacks(const struct rs_heap *heap, struct stacks *stacks)
{
	const struct rs_image *image = heap->subject->image;
	RS_AUTO_FREE struct rs_tcbs tcbs = { 0 };
	struct rs_error err;
	bool done = rs_tcbs_list(heap->subject, &tcbs, &err) == RS_OK;

	for (size_t i = 0; done && i < tcbs.count; i++) {
		const struct rs_tcb *tcb = &tcbs.at[i];
		struct rs_life life = rs_tcb_life(&image->memory, tcb->address);
		struct rs_range range = rs_tcb_stack_block(&image->memory, tcb->address);

		/* A running thread's stack from malloc is a block, and counts for its owner. */
		if (range.end == 0 || (tcb->thread ? rs_ranges_hold(&heap->claimed, range.start)
						   : life.fate != RS_FATE_ENDED))
			continue;
		done = rs_array_push(stacks, (struct stack){ routine_of(heap, tcb, life.argument),
							     !tcb->thread, range,
							     rs_present_in(image, range), 1,
							     rs_range_size(range) });
	}
	return done;
}

/* Their results, and the C library's tables of their thread-local storage. */
static uint64_t kept_by_ended_threads(const struct rs_inquiry *inquiry)
{
	for (size_t i = 0; i < inquiry->owners->count; i++)
		if (rs_is_ended_threads(&inquiry->owners->at[i]))
			return inquiry->retention->at[2 * i].retained.bytes +
			       inquiry->retention->at[2 * i + 1].retained.bytes;
	return 0;
}

static void report(struct rs_inquiry *inquiry, const struct stack *sum, uint64_t in_blocks)
{
	struct rs_finding finding = { .kind = sum->ended ? RS_FINDING_UNJOINED_THREADS
							 : RS_FINDING_RETAINED,
				      .bytes = sum->resident + in_blocks,
				      .count = sum->threads };

	if (finding.bytes < inquiry->least_bytes)
		return;
	rs_say_address(inquiry, &finding.owner, sum->routine);
	rs_say(inquiry, &finding.message, "%s is %s %s", as_size(finding.bytes).text,
	       sum->ended ? "kept by" : "in the stacks of", as_count(sum->threads, "thread").text);
	if (sum->ended)
		rs_say(inquiry, &finding.message, " that ended without being joined");
	if (finding.owner)
		rs_say(inquiry, &finding.message, sum->ended ? ", after running %s" : " running %s",
		       finding.owner);
	rs_say(inquiry, rs_evidence(inquiry, &finding),
	       "Each stack has %s resident, of %s of address space.",
	       as_size(sum->resident / sum->threads).text,
	       as_size(sum->reserved / sum->threads).text);
	if (in_blocks > 0)
		rs_say(inquiry, rs_evidence(inquiry, &finding),
		       "Their results and thread-local storage keep %s of the heap.",
		       as_size(in_blocks).text);
	rs_say(inquiry, &finding.advice, "%s",
	       sum->ended ? "Call pthread_join for each thread, or pthread_detach if nothing waits "
			    "for it. "
			    "For a std::thread, call join or detach; in Rust, join or drop its "
			    "JoinHandle."
			  : "A stack keeps every page that it has ever touched. Use fewer threads, "
			    "or less "
			    "recursion and smaller local arrays in them.");
	rs_inquiry_add(inquiry, finding);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct stack *a = left;
	const struct stack *b = right;

	return a->ended != b->ended ? b->ended - a->ended : rs_compare(a->routine, b->routine);
}

void rs_find_thread_stacks(struct rs_inquiry *inquiry)
{
	RS_AUTO_FREE struct stacks stacks = { 0 };
	uint64_t in_blocks = kept_by_ended_threads(inquiry);
	uint64_t ended = 0;

	inquiry->failed |= !list_stacks(inquiry->heap, &stacks);
	rs_array_sort(&stacks, compare_stacks);
	for (; ended < stacks.count && stacks.at[ended].ended; ended++)
		if (rs_ranges_hold(&inquiry->heap->claimed, stacks.at[ended].range.start))
			in_blocks -= rs_min(in_blocks, stacks.at[ended].reserved);
	for (size_t i = 0; i < stacks.count;) {
		struct stack sum = stacks.at[i];

		while (++i < stacks.count && compare_stacks(&sum, &stacks.at[i]) == 0) {
			sum.threads++;
			sum.resident += stacks.at[i].resident;
			sum.reserved += stacks.at[i].reserved;
		}
		report(inquiry, &sum, sum.ended && ended > 0 ? in_blocks * sum.threads / ended : 0);
	}
}
