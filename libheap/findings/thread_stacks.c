/* The stacks of threads that ended and were never joined, and of those that run: a finding for each
 * function that they began with. */
#include "libheap/findings/kinds.h"
#include "libheap/words.h"
#include "libscan/tcb.h"

/* The start routine is among the last words of a life's `argument`. */
#define ROUTINE_WITHIN (4 * RS_WORD)
#define STACK_SEARCHED (16 * RS_KIB)

enum {
	SAMPLED_STACKS = 9
};

struct stack {
	struct rs_range range;
	uint64_t top;
	uint64_t routine; /* or 0 */
	bool ended;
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

/* By its name up to its parameters, so that templates and Rust's traits count. */
static bool is_library_code(const struct rs_heap *heap, const struct rs_module *module,
			    uint64_t address)
{
	static const char *const marks[] = {
		"std::", "core::", "alloc::", "__rust", "operator ", "execute_native_thread_routine"
	};
	struct rs_symbol symbol;

	if (rs_module_is_libc(module) || RS_BEGINS(module->name, "libstdc++", "libc++", "libstd-"))
		return true;
	if (!rs_modules_symbol(heap->subject->modules, address, &symbol))
		return false;
	for (size_t i = 0; i < RS_COUNT(marks); i++)
		if (memmem(symbol.name, strcspn(symbol.name, "("), marks[i], strlen(marks[i])))
			return true;
	return false;
}

/* The outermost function of the program's that a stack still points into, or 0. */
static uint64_t last_trace(const struct rs_heap *heap, uint64_t top)
{
	struct rs_symbol symbol;

	for (uint64_t below = RS_WORD; below < STACK_SEARCHED; below += RS_WORD) {
		uint64_t word = rs_heap_word(heap, top - below);
		const struct rs_module *module = word != 0 ? module_of_code(heap, word) : NULL;

		if (module && !is_library_code(heap, module, word) &&
		    rs_modules_symbol(heap->subject->modules, word, &symbol))
			return symbol.start;
	}
	return 0;
}

/* The threads of C++ and Rust all begin in their library. Gives the function that most of a sample
 * of them have a trace of, or 0. */
static uint64_t guess_work(const struct rs_heap *heap, const struct stack *stacks, size_t count)
{
	uint64_t traces[SAMPLED_STACKS];
	size_t sampled = rs_min(count, SAMPLED_STACKS);

	for (size_t i = 0; i < sampled; i++)
		traces[i] = last_trace(heap, stacks[i * count / sampled].top);
	qsort(traces, sampled, sizeof *traces, rs_compare_words);
	for (size_t i = 0; i + sampled / 2 < sampled; i++)
		if (traces[i] == traces[i + sampled / 2])
			return traces[i];
	return 0;
}

static uint64_t routine_among(const struct rs_heap *heap, struct rs_range words)
{
	words.start = rs_max(words.start, words.end - ROUTINE_WITHIN);
	for (struct rs_word_walk walk = rs_word_walk_over(heap, words); rs_word_walk_next(&walk);)
		if (module_of_code(heap, walk.word))
			return walk.word;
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
		done = rs_array_push(
			stacks,
			(struct stack){ range, rs_align_down(tcb->static_tls.start, RS_WORD),
					routine_among(heap, life.argument), !tcb->thread });
	}
	/* A program may give one stack to several threads in turn. */
	rs_array_sort(stacks, rs_range_compare);
	for (uint64_t i = 0, reached = 0; i < stacks->count; i++) {
		stacks->at[i].range.start = rs_max(stacks->at[i].range.start, reached);
		reached = rs_max(reached, stacks->at[i].range.end);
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

static void say_routine(struct rs_inquiry *inquiry, struct rs_finding *finding,
			const struct stack *stacks)
{
	const struct rs_module *module = module_of_code(inquiry->heap, stacks->routine);
	bool is_generic = module && is_library_code(inquiry->heap, module, stacks->routine);
	uint64_t guess = is_generic ? guess_work(inquiry->heap, stacks, finding->count) : 0;

	rs_say_address(inquiry, &finding->owner, guess != 0 ? guess : stacks->routine);
	if (guess != 0)
		rs_say(inquiry, &finding->owner, "?");
	if (is_generic && guess == 0)
		rs_say(inquiry, &finding->message,
		       ", started by the standard library of C++ or Rust");
	else if (finding->owner)
		rs_say(inquiry, &finding->message, "%s running %s", stacks->ended ? ", after" : "",
		       finding->owner);
}

/* The stacks are alike in their routine and fate. */
static void report(struct rs_inquiry *inquiry, const struct stack *stacks, size_t count,
		   uint64_t in_blocks)
{
	uint64_t resident = 0;
	uint64_t reserved = 0;

	for (size_t i = 0; i < count; i++) {
		resident += rs_present_in(inquiry->heap->subject->image, stacks[i].range);
		reserved += rs_range_size(stacks[i].range);
	}
	struct rs_finding finding = { .kind = stacks->ended ? RS_FINDING_UNJOINED_THREADS
							    : RS_FINDING_RETAINED,
				      .bytes = resident + in_blocks,
				      .count = count };

	if (finding.bytes < inquiry->least_bytes)
		return;
	rs_say(inquiry, &finding.message, "%s is %s %s%s", as_size(finding.bytes).text,
	       stacks->ended ? "kept by" : "in the stacks of", as_count(count, "thread").text,
	       stacks->ended ? " that ended without being joined" : "");
	say_routine(inquiry, &finding, stacks);
	rs_say(inquiry, rs_evidence(inquiry, &finding),
	       "On average a stack has %s resident, of %s of address space.",
	       as_size(resident / count).text, as_size(reserved / count).text);
	if (in_blocks > 0)
		rs_say(inquiry, rs_evidence(inquiry, &finding),
		       "Their results and thread-local storage keep %s of the heap.",
		       as_size(in_blocks).text);
	rs_say(inquiry, &finding.advice, "%s",
	       stacks->ended
		       ? "Call pthread_join for each thread, or pthread_detach if nothing waits "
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
			in_blocks -= rs_min(in_blocks, rs_range_size(stacks.at[ended].range));
	for (size_t i = 0, end = 0; i < stacks.count; i = end) {
		while (++end < stacks.count && compare_stacks(&stacks.at[i], &stacks.at[end]) == 0)
			continue;
		report(inquiry, &stacks.at[i], end - i,
		       i < ended ? in_blocks * (end - i) / ended : 0);
	}
}
