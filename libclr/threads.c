#include "libclr/threads.h"

#include "libscan/tcb.h"

enum {
	MOST_THREADS = 1 << 16,
	STATE_UNSTARTED = 0x400,
	STATE_DEAD = 0x800,
	STATE_REPORTED_DEAD = 0x10000,
};

static int compare_ids(const void *left, const void *right)
{
	return rs_compare((uint32_t)((const struct rs_clr_thread *)left)->own_id,
			  (uint32_t)((const struct rs_clr_thread *)right)->own_id);
}

static pid_t own_id_of(struct rs_clr *clr, const struct rs_thread *thread)
{
	uint64_t tcb = rs_thread_pointer(&thread->context);

	/* The main thread's does not lie on its stack, and so may be still to fetch. */
	rs_clr_number(clr, tcb, 1);
	rs_clr_number(clr, tcb + RS_TCB_SIZE - 1, 1);
	pid_t own = rs_tcb_own_id(&clr->subject->image->memory, tcb);

	if (own <= 0)
		own = rs_tcb_own_id(&clr->later.memory, tcb);
	return own > 0 ? own : thread->tid;
}

static void match(struct rs_clr *clr, struct rs_clr_threads *threads)
{
	const struct rs_image *image = clr->subject->image;

	rs_array_sort(threads, compare_ids);
	for (size_t i = 0; i < image->threads.count && threads->count > 0; i++) {
		const struct rs_thread *captured = &image->threads.at[i];
		struct rs_clr_thread key = { .own_id = own_id_of(clr, captured) };
		struct rs_clr_thread *thread =
			bsearch(&key, threads->at, threads->count, sizeof key, compare_ids);

		if (thread)
			thread->captured = captured;
	}
}

bool rs_clr_list_threads(struct rs_clr *clr, struct rs_clr_threads *threads)
{
	uint64_t faults = clr->faults;
	uint64_t link =
		rs_clr_get(clr, rs_clr_variable(clr, RS_CLR_THREAD_STORE), RS_CLR_STORE_FIRST);

	for (int i = 0; link != 0 && i < MOST_THREADS; i++, link = rs_clr_word(clr, link)) {
		uint64_t address = link - rs_clr_offset(clr, RS_CLR_THREAD_LINK);
		struct rs_clr_thread thread = { .address = address,
						.own_id = (pid_t)rs_clr_get(clr, address,
									    RS_CLR_THREAD_OS_ID) };

		if (thread.own_id > 0 &&
		    !(rs_clr_get(clr, address, RS_CLR_THREAD_STATE) &
		      (STATE_UNSTARTED | STATE_DEAD | STATE_REPORTED_DEAD)) &&
		    !rs_array_push(threads, thread))
			return false;
	}
	threads->whole = link == 0 && clr->faults == faults;
	match(clr, threads);
	return true;
}

uint64_t rs_clr_thread_of(const struct rs_clr_threads *threads, const struct rs_thread *captured)
{
	for (size_t i = 0; i < threads->count; i++)
		if (threads->at[i].captured == captured)
			return threads->at[i].address;
	return 0;
}
