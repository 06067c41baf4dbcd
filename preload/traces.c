#include "preload/traces.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "preload/modules.h"
#include "preload/steps.h"
#include "preload/table.h"

#define ODD UINT64_C(0x9e3779b97f4a7c15)

enum {
	CALL_BITS = 15,
	TRACE_BITS = 19,
	GUESSES = 3,
	KNOWN_PAGES = 4096,
};

struct call {
	struct rs_table_call head;
	struct step step;
	uint32_t name;
	bool is_ours;
	bool is_plain; /* its frame ends a whole number of words above the stack pointer */
	/* The first that were seen. Guessing lets the processor run ahead of the stack's words. */
	struct call *callers[GUESSES];
};

struct walk {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	uint64_t page; /* the number of one that can be read */
};

static uint32_t calls[1 << CALL_BITS];
static uint32_t traces[1 << TRACE_BITS];
static uint64_t trace_bytes;
static uint64_t readable_pages[KNOWN_PAGES];

static bool is_gone(const struct call *call)
{
	return call->head.module &&
	       LOAD(&((struct rs_table_module *)table_record(call->head.module))->unloaded);
}

/* Two threads may add the same one, which only costs room. */
__attribute__((noinline)) static uint32_t add_call(uint32_t *chain, uint64_t returns_to)
{
	uint32_t name = table_add(sizeof(struct call));
	struct code_owner owner;

	if (name == 0 || !module_find(returns_to - 1, &owner))
		return 0;
	struct call *call = table_record(name);
	uint32_t first = LOAD(chain);

	call->head = (struct rs_table_call){ returns_to, owner.module, 0 };
	call->step = step_at(owner.frame_index, returns_to - 1);
	call->name = name;
	call->is_ours = owner.is_ours;
	call->is_plain = !owner.is_ours && call->step.kind == STEP_BY_SP && call->step.end > 0 &&
			 (uint64_t)(call->step.end | call->step.fp) % RS_WORD == 0 &&
			 (call->step.fp_place == FP_UNCHANGED ||
			  (call->step.fp_place == FP_BY_END && call->step.fp < 0 &&
			   call->step.fp >= -call->step.end));
	do {
		call->head.next = first;
		while (call->head.next && is_gone(table_record(call->head.next)))
			call->head.next = ((struct call *)table_record(call->head.next))->head.next;
	} while (!SWAP_IF(chain, &first, name));
	return name;
}

static inline bool is_call(const struct call *call, uint64_t returns_to)
{
	return call && call->head.returns_to == returns_to && !is_gone(call);
}

static struct call *find_call(uint64_t returns_to)
{
	uint32_t *chain = &calls[returns_to * ODD >> (64 - CALL_BITS)];
	uint32_t name = LOAD(chain);

	while (name != 0) {
		struct call *call = table_record(name);

		if (is_call(call, returns_to))
			return call;
		name = call->head.next;
	}
	name = add_call(chain, returns_to);
	wipe(NULL, MOST_STACK);
	return name ? table_record(name) : NULL;
}

static inline struct call *guess_caller(const struct call *callee, uint64_t returns_to)
{
	for (size_t i = 0; i < GUESSES; i++) {
		struct call *caller = LOAD(&callee->callers[i]);

		if (is_call(caller, returns_to))
			return caller;
	}
	return NULL;
}

static inline struct call *find_caller(struct call *callee, uint64_t returns_to)
{
	struct call *caller = guess_caller(callee, returns_to);
	size_t unused = 0;

	if (caller)
		return caller;
	caller = find_call(returns_to);
	while (unused < GUESSES && LOAD(&callee->callers[unused]))
		unused++;
	if (unused < GUESSES)
		STORE(&callee->callers[unused], caller);
	return caller;
}

/* The kernel reads the set before it refuses what to do with it, and no filter forbids this call.
 */
static bool is_readable(uint64_t page)
{
	uint64_t *known = &readable_pages[(page ^ page / KNOWN_PAGES) % KNOWN_PAGES];

	if (page == 0)
		return false;
	if (LOAD(known) == page)
		return true;
	if (rs_raw_call(SYS_rt_sigprocmask, (long[6]){ -1, (long)(page * RS_PAGE), 0, RS_WORD }) !=
	    -EINVAL)
		return false;
	STORE(known, page);
	return true;
}

/* Assembly may describe its frames wrongly, which must not make us fault. */
static inline bool read_word(struct walk *walk, uint64_t address, uint64_t *word)
{
	if (address % RS_WORD != 0 ||
	    (address / RS_PAGE != walk->page && !is_readable(address / RS_PAGE)))
		return false;
	walk->page = address / RS_PAGE;
	*word = *(const uint64_t *)(uintptr_t)address;
	return true;
}

static inline bool leave_handler(struct walk *walk)
{
	bool read = read_word(walk, walk->sp + RS_INTERRUPTED_PC, &walk->pc) &&
		    read_word(walk, walk->sp + RS_INTERRUPTED_FP, &walk->fp) &&
		    read_word(walk, walk->sp + RS_INTERRUPTED_SP, &walk->sp);

	walk->pc++; /* as if that instruction were a call */
	return read;
}

static inline bool leave_frame(struct walk *walk, struct step step)
{
	uint64_t end = (step.kind == STEP_BY_SP ? walk->sp : walk->fp) + (uint64_t)step.end;

	if (step.kind < STEP_BY_SP)
		return step.kind == STEP_SIGNAL && leave_handler(walk);
	if ((step.kind == STEP_REALIGNED && !read_word(walk, end, &end)) || end <= walk->sp)
		return false;
	if (step.fp_place == FP_LOST)
		walk->fp = 0;
	else if (step.fp_place != FP_UNCHANGED &&
		 !read_word(walk, (step.fp_place == FP_BY_END ? end : walk->fp) + (uint64_t)step.fp,
			    &walk->fp))
		return false;
	walk->sp = end;
	return read_word(walk, end - RS_WORD, &walk->pc);
}

/* Recursion can give each allocation a trace of its own, so new ones get shorter as they pile up.
 */
static uint32_t depth_of_new_traces(void)
{
	uint64_t bytes = LOAD(&trace_bytes);

	return bytes < 32 * RS_MIB ? RS_TABLE_DEPTH : bytes < 128 * RS_MIB ? 12 : 3;
}

static inline bool are_equal(const uint32_t *a, const uint32_t *b, size_t count)
{
	uint32_t difference = 0;

	for (size_t i = 0; i < count; i++)
		difference |= a[i] ^ b[i];
	return difference == 0;
}

static void find_chain(struct draft *draft)
{
	uint64_t hash = draft->cut;

	for (size_t i = 0; i < draft->count; i++)
		hash = (hash << 7 | hash >> 57) + draft->calls[i] * ODD;
	draft->chain = &traces[(hash ^ hash >> 32) * ODD >> (64 - TRACE_BITS)];
	__builtin_prefetch(draft->chain);
}

static uint32_t find_trace(const struct draft *draft)
{
	for (uint32_t name = LOAD(draft->chain); name != 0;) {
		const struct rs_table_trace *trace = table_record(name);

		if (trace->count == draft->count && trace->cut == draft->cut &&
		    are_equal(trace->calls, draft->calls, draft->count))
			return name;
		name = trace->next;
	}
	return 0;
}

uint32_t trace_end(struct draft *draft)
{
	uint32_t name = find_trace(draft);

	if (name == 0 && draft->count > depth_of_new_traces()) {
		draft->count = depth_of_new_traces();
		draft->cut = true;
		find_chain(draft);
		name = find_trace(draft);
	}
	size_t size = sizeof(struct rs_table_trace) + draft->count * sizeof *draft->calls;

	if (name != 0 || draft->count == 0 || (name = table_add(size)) == 0)
		return name;
	struct rs_table_trace *trace = table_record(name);

	__atomic_fetch_add(&trace_bytes, size, __ATOMIC_RELAXED);
	*trace = (struct rs_table_trace){ LOAD(draft->chain), (uint16_t)draft->count, draft->cut };
	for (size_t i = 0; i < draft->count; i++)
		trace->calls[i] = draft->calls[i];
	while (!SWAP_IF(draft->chain, &trace->next, name))
		;
	return name;
}

/* The same steps as leave_frame() and find_caller(), in a third of the time, for as long as the
 * frames lie in the known page and their callers are guessed. Gives the call that comes next. */
static inline struct call *pass_plain_frames(struct call *call, struct walk *walk, uint32_t *names,
					     size_t *count)
{
	uint64_t limit = walk->sp / RS_PAGE == walk->page && walk->sp % RS_WORD == 0
				 ? (walk->page + 1) * RS_PAGE
				 : 0;
	const uint64_t *fp = &walk->fp;
	uint64_t sp = walk->sp;
	size_t done = *count;

	while (call->is_plain && done < RS_TABLE_DEPTH - 1) {
		uint64_t end = sp + (uint64_t)call->step.end;

		if (end > limit)
			break;
		uint64_t returns_to = *(const uint64_t *)(uintptr_t)(end - RS_WORD);
		struct call *caller = guess_caller(call, returns_to);

		if (!caller)
			break;
		if (call->step.fp_place != FP_UNCHANGED)
			fp = (const uint64_t *)(uintptr_t)(end + (uint64_t)call->step.fp);
		names[done++] = call->name;
		sp = end;
		call = caller;
	}
	walk->fp = *fp;
	walk->sp = sp;
	*count = done;
	return call;
}

void trace_begin(struct draft *draft, const struct rs_frame_link *link)
{
	struct walk walk = { link->returns_to, (uintptr_t)(link + 1), link->fp,
			     (uintptr_t)link / RS_PAGE };
	uint32_t *names = draft->calls;
	size_t count = 0;
	bool cut = true;

	for (struct call *call = find_call(walk.pc); call && count < RS_TABLE_DEPTH;
	     call = find_caller(call, walk.pc)) {
		call = pass_plain_frames(call, &walk, names, &count);
		names[count] = call->name;
		count += !call->is_ours;
		if (!leave_frame(&walk, call->step) || walk.pc == 0) {
			cut = call->step.kind != STEP_OUTERMOST && walk.pc != 0;
			break;
		}
	}
	draft->count = (uint32_t)count;
	draft->cut = cut;
	find_chain(draft);
}
