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
	KNOWN_PAGES = 4096,
};

struct call {
	struct rs_table_call head;
	struct step step;
	uint32_t name;
	bool is_ours;
	/* The first that were seen. Guessing lets the processor run ahead of the stack's words. */
	struct call *callers[2];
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

static inline struct call *find_caller(struct call *callee, uint64_t returns_to)
{
	struct call *first = LOAD(&callee->callers[0]);

	if (is_call(first, returns_to))
		return first;
	struct call *second = LOAD(&callee->callers[1]);

	if (is_call(second, returns_to))
		return second;
	struct call *caller = find_call(returns_to);

	if (!second)
		STORE(&callee->callers[first != NULL], caller);
	return caller;
}

/* The kernel reads the set before it refuses what to do with it, and no filter forbids this call. */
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

/* Recursion can give each allocation a trace of its own, so new ones get shorter as they pile up. */
static size_t depth_of_new_traces(void)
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

static uint32_t find_trace(const uint32_t *names, size_t count, bool cut, uint32_t **chain)
{
	uint64_t hash = cut;

	for (size_t i = 0; i < count; i++)
		hash = (hash << 7 | hash >> 57) + names[i] * ODD;
	*chain = &traces[(hash ^ hash >> 32) * ODD >> (64 - TRACE_BITS)];
	for (uint32_t name = LOAD(*chain); name != 0;) {
		const struct rs_table_trace *trace = table_record(name);

		if (trace->count == count && trace->cut == cut && are_equal(trace->calls, names, count))
			return name;
		name = trace->next;
	}
	return 0;
}

static uint32_t intern(const uint32_t *names, size_t count, bool cut)
{
	uint32_t *chain;
	uint32_t name = find_trace(names, count, cut, &chain);
	size_t depth = depth_of_new_traces();

	if (name == 0 && count > depth) {
		count = depth;
		cut = true;
		name = find_trace(names, count, cut, &chain);
	}
	size_t size = sizeof(struct rs_table_trace) + count * sizeof *names;

	if (name != 0 || (name = table_add(size)) == 0)
		return name;
	struct rs_table_trace *trace = table_record(name);

	__atomic_fetch_add(&trace_bytes, size, __ATOMIC_RELAXED);
	*trace = (struct rs_table_trace){ LOAD(chain), (uint16_t)count, cut };
	for (size_t i = 0; i < count; i++)
		trace->calls[i] = names[i];
	while (!SWAP_IF(chain, &trace->next, name))
		;
	return name;
}

uint32_t trace_from(const struct rs_frame_link *link)
{
	struct walk walk = { link->returns_to, (uintptr_t)(link + 1), link->fp,
			     (uintptr_t)link / RS_PAGE };
	uint32_t names[RS_TABLE_DEPTH];
	size_t count = 0;
	bool cut = true;

	for (struct call *call = find_call(walk.pc); call && count < RS_TABLE_DEPTH;
	     call = find_caller(call, walk.pc)) {
		names[count] = call->name;
		count += !call->is_ours;
		if (!leave_frame(&walk, call->step) || walk.pc == 0) {
			cut = call->step.kind != STEP_OUTERMOST && walk.pc != 0;
			break;
		}
	}
	return count > 0 ? intern(names, count, cut) : 0;
}
