#include "daemon/eager_unwind.h"

#include <elf.h>
#include <errno.h>
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "libscan/walk.h"

struct tracee {
	unw_addr_space_t ptrace_space;
	void *ptrace_state;
	const struct rs_mappings *mappings;
};

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
		      void *argument)
{
	return _UPT_access_mem(space, address, word, write,
			       ((struct tracee *)argument)->ptrace_state);
}

/* libunwind-ptrace finds no table from code whose segment begins within a page, as lld lays it out.
 * It does from the file's first mapping, and then keeps that table for the whole file. */
static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
			  int need_unwind_info, void *argument)
{
	const struct tracee *tracee = argument;
	const struct rs_mapping *first = rs_mappings_find(tracee->mappings, pc);

	while (first && first->offset != 0 && first > tracee->mappings->at)
		first--;
	if (first && rs_mapping_has_file(first))
		_UPT_find_proc_info(tracee->ptrace_space, first->range.start, info, 0,
				    tracee->ptrace_state);
	(void)space;
	return _UPT_find_proc_info(tracee->ptrace_space, pc, info, need_unwind_info,
				   tracee->ptrace_state);
}

static bool is_code(const struct rs_walk_source *source, uint64_t address)
{
	const struct tracee *tracee = source->argument;
	const struct rs_mapping *mapping = rs_mappings_find(tracee->mappings, address);

	return mapping && (mapping->access & RS_EXECUTE);
}

static int unwind_thread(pid_t tid, const struct rs_mappings *mappings, struct rs_frames *frames,
			 struct rs_error *err)
{
	struct rs_context context = { .groups = RS_GROUPS_GENERAL };
	struct iovec general = { &context.general, sizeof context.general };

	if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &general) < 0)
		return rs_fail_os(err, errno, "read the registers of thread %d", tid);
	unw_accessors_t accessors = { .find_proc_info = find_proc_info, .access_mem = access_mem };
	struct tracee tracee = { unw_create_addr_space(&_UPT_accessors, 0), _UPT_create(tid),
				 mappings };
	struct rs_walk_source source = { .space = unw_create_addr_space(&accessors, 0),
					 .argument = &tracee,
					 .is_code = is_code };
	struct rs_walker walker;
	int rc = source.space && tracee.ptrace_space && tracee.ptrace_state
			 ? rs_walker_open(&walker, &source, err)
			 : rs_fail_memory(err);

	if (rc == RS_OK) {
		rc = rs_walk(&walker, &context, frames, err);
		rs_walker_close(&walker);
	}
	if (tracee.ptrace_state)
		_UPT_destroy(tracee.ptrace_state);
	if (tracee.ptrace_space)
		unw_destroy_addr_space(tracee.ptrace_space);
	if (source.space)
		unw_destroy_addr_space(source.space);
	return rc;
}

int rs_unwind_eagerly(void *context, const struct rs_image *image, struct rs_error *err)
{
	struct rs_eager_frames *eager = context;

	rs_eager_frames_free(eager);
	for (size_t i = 0; i < image->threads.count; i++) {
		const struct rs_thread *thread = &image->threads.at[i];

		if (!rs_array_push(eager, (struct rs_frames){ .cut_short = true }))
			return rs_fail_memory(err);
		if (!thread->context.partial &&
		    unwind_thread(thread->tid, &image->mappings, &eager->at[i], err) < 0)
			return err->code;
	}
	return RS_OK;
}

void rs_eager_frames_free(struct rs_eager_frames *eager)
{
	for (size_t i = 0; i < eager->count; i++)
		rs_array_free(&eager->at[i]);
	rs_array_free(eager);
}
