/* The roots that a thread has outside its stack. */
#include "arch/x86_64/abi.h"
#include "libclr/roots.h"

/* The descriptor does not give these. A Thread's pointer to its innermost dispatcher of tail calls
 * vouches for them: it leads to the stack, or to a sentinel in the runtime's library. */
enum {
	DISPATCHER_AFTER_STATICS = 32,
	BUFFER_AFTER_STATICS = 40,
	BUFFER_SIZE_AT = 4,
	BUFFER_ARGUMENTS_AT = 16,
	BUFFER_IN_USE = 0, /* its state, which comes first */
	LAST_STATE = 2,
	LARGEST_BUFFER = 1 << 16,
};

static int add(struct rs_clr_scan *scan, uint64_t slot, bool conservative)
{
	struct rs_clr_root root = { .thread = scan->stack.captured,
				    .source = RS_CLR_IN_THREAD_DATA,
				    .value = rs_clr_word(scan->clr, slot),
				    .slot = slot,
				    .interior = conservative,
				    .conservative = conservative,
				    .method = "" };

	if (root.value == 0 || (conservative && !rs_ranges_hold(scan->scanner.targets, root.value)))
		return RS_OK;
	return rs_array_push(scan->roots, root) ? RS_OK : rs_fail_memory(scan->err);
}

/* A tail call that needs more stack than its caller had passes its arguments through a buffer. */
static int scan_tail_call(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	uint64_t statics = scan->stack.thread + rs_clr_offset(clr, RS_CLR_THREAD_STATICS);
	uint64_t dispatcher = rs_clr_word(clr, statics + DISPATCHER_AFTER_STATICS);
	uint64_t buffer = rs_clr_word(clr, statics + BUFFER_AFTER_STATICS);
	uint64_t state = buffer ? rs_clr_number(clr, buffer, sizeof(uint32_t)) : LAST_STATE;
	uint64_t size = buffer ? rs_clr_number(clr, buffer + BUFFER_SIZE_AT, sizeof(uint32_t)) : 0;
	int status = RS_OK;

	if (state > LAST_STATE || size > LARGEST_BUFFER ||
	    (!rs_clr_on_stack(&scan->stack, dispatcher) &&
	     !rs_modules_find(clr->subject->modules, dispatcher))) {
		clr->faults++;
		return RS_OK;
	}
	if (state != BUFFER_IN_USE)
		return RS_OK;
	rs_clr_note_doubt(scan, RS_CLR_UNKNOWN_ARGUMENTS);
	for (uint64_t at = BUFFER_ARGUMENTS_AT; status == RS_OK && at < size; at += RS_WORD)
		status = add(scan, buffer + at, true);
	return status;
}

int rs_clr_scan_thread_data(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	uint64_t faults = clr->faults;
	uint64_t statics = rs_clr_get(clr, scan->stack.thread, RS_CLR_THREAD_STATICS);

	if ((statics != 0 && add(scan, statics + rs_clr_offset(clr, RS_CLR_STATICS_ARRAY),
				 scan->roots->collecting) < 0) ||
	    scan_tail_call(scan) < 0)
		return scan->err->code;
	if (clr->faults != faults)
		rs_notes_gap(&scan->roots->notes, "thread-data-unread", scan->stack.captured->tid,
			     scan->stack.thread,
			     "the static fields or the tail call of thread %d could not be read, "
			     "so roots may be missing",
			     scan->stack.captured->tid);
	return RS_OK;
}
