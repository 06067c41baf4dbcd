#include "daemon/eager_unwind.h"

#include <elf.h>
#include <errno.h>
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "libscan/walk.h"

/* The tracer has no mappings at hand, so anything that it can read passes. */
static bool is_code(const struct rs_walk_source *source, uint64_t address)
{
	unw_word_t word;

	return _UPT_access_mem(source->space, address, &word, 0, source->argument) == 0;
}

static int walk(const struct rs_walk_source *source, const struct rs_context *context,
		struct rs_frames *frames, struct rs_error *err)
{
	struct rs_walker walker;
	int rc = rs_walker_open(&walker, source, err);

	if (rc < 0)
		return rc;
	rc = rs_walk(&walker, context, frames, err);
	rs_walker_close(&walker);
	return rc;
}

int rs_unwind_eagerly(pid_t tid, struct rs_frames *frames, struct rs_error *err)
{
	struct rs_context context = { .groups = RS_GROUPS_GENERAL };
	struct iovec general = { &context.general, sizeof context.general };

	if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &general) < 0)
		return rs_fail_os(err, errno, "read the registers of thread %d", tid);
	struct rs_walk_source source = {
		.space = unw_create_addr_space(&_UPT_accessors, 0),
		.argument = _UPT_create(tid),
		.is_code = is_code,
	};
	int rc = source.space && source.argument ? walk(&source, &context, frames, err)
						 : rs_fail_memory(err);

	if (source.argument)
		_UPT_destroy(source.argument);
	if (source.space)
		unw_destroy_addr_space(source.space);
	return rc;
}
