/* The roots that a thread has outside its stack. */
#include "arch/arch.h"
#include "libclr/formats/gcrefmap.h"
#include "libclr/keepers.h"

/* The contract does not give these. A Thread's pointer to its innermost dispatcher of tail calls
 * vouches for them: it leads to the stack, or to a sentinel in the runtime's library. */
enum {
	DISPATCHER_AFTER_STATICS = 32,
	BUFFER_AFTER_STATICS = 40,
	BUFFER_SIZE_AT = 4,
	BUFFER_MAP_AT = 8,
	BUFFER_ARGUMENTS_AT = 16,
	BUFFER_IN_USE = 0,        /* its state, which comes first */
	BUFFER_KEEPS_CONTEXT = 1, /* the callee has taken its arguments */
	LAST_STATE = 2,
	LARGEST_BUFFER = 1 << 16,
};

static void add(struct rs_clr_scan *scan, uint64_t slot, bool conservative)
{
	struct rs_clr_root root = { .thread = scan->stack.captured,
				    .source = RS_CLR_IN_THREAD_DATA,
				    .value = rs_clr_word(scan->clr, slot),
				    .slot = slot,
				    .interior = conservative,
				    .conservative = conservative };

	if (!conservative || rs_ranges_hold(&scan->objects, root.value))
		rs_clr_add_root(scan, root);
}

static void keep_context(struct rs_clr_scan *scan, uint64_t buffer)
{
	struct rs_clr *clr = scan->clr;
	uint64_t map = rs_clr_word(clr, buffer + BUFFER_MAP_AT);
	struct rs_arguments arguments = { 0 };

	if (map != 0 && rs_gcrefmap_decode_buffer(rs_clr_input(clr), map, &arguments) != RS_DECODED)
		scan->keepers_doubted = true;
	for (const struct rs_argument *argument = arguments.at; argument < rs_array_end(&arguments);
	     argument++)
		if (argument->kind != RS_ARGUMENT_OBJECT && argument->kind != RS_ARGUMENT_INTERIOR)
			rs_clr_keep_context(
				scan, argument->kind,
				rs_clr_word(clr, buffer + BUFFER_ARGUMENTS_AT + argument->offset),
				"", 0);
}

/* A tail call that needs more stack than its caller had passes its arguments through a buffer. */
static void scan_tail_call(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	uint64_t statics = scan->stack.thread + rs_clr_offset(clr, RS_CLR_THREAD_STATICS);
	uint64_t dispatcher = rs_clr_word(clr, statics + DISPATCHER_AFTER_STATICS);
	uint64_t buffer = rs_clr_word(clr, statics + BUFFER_AFTER_STATICS);
	uint64_t state = buffer ? rs_clr_number(clr, buffer, sizeof(uint32_t)) : LAST_STATE;
	uint64_t size = buffer ? rs_clr_number(clr, buffer + BUFFER_SIZE_AT, sizeof(uint32_t)) : 0;

	if (state > LAST_STATE || size > LARGEST_BUFFER ||
	    (!rs_clr_on_stack(&scan->stack, dispatcher) &&
	     !rs_modules_find(clr->subject->modules, dispatcher))) {
		clr->faults++;
		return;
	}
	if (state == BUFFER_KEEPS_CONTEXT)
		keep_context(scan, buffer);
	if (state != BUFFER_IN_USE)
		return;
	rs_clr_note_doubt(scan, RS_CLR_UNKNOWN_ARGUMENTS);
	for (uint64_t at = BUFFER_ARGUMENTS_AT; at < size; at += RS_WORD)
		add(scan, buffer + at, true);
}

void rs_clr_scan_thread_data(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	uint64_t faults = clr->faults;
	uint64_t statics = rs_clr_get(clr, scan->stack.thread, RS_CLR_THREAD_STATICS);

	if (statics != 0)
		add(scan, statics + rs_clr_offset(clr, RS_CLR_STATICS_ARRAY),
		    scan->roots->collecting);
	scan_tail_call(scan);
	if (clr->faults != faults)
		rs_notes_gap(&scan->roots->notes, "thread-data-unread", scan->stack.captured->tid,
			     scan->stack.thread,
			     "the static fields or the tail call of thread %d could not be read, "
			     "so roots may be missing",
			     scan->stack.captured->tid);
}
