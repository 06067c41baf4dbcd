#include "libthread/fork_safety.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "libthread/headroom.h"
#include "libthread/pages.h"
#include "libthread/tracing.h"

#define ROOM_FOR_A_SIGNAL (8 * RS_KIB)
#define LARGEST_STACK (256 * RS_MIB)

enum {
	SPARE_TASKS = 8, /* so that the child takes no place that the process is about to need */
	STRICT_OVERCOMMIT = '2'
};

static bool has_word(struct rs_cursor words, const char *word)
{
	for (struct rs_cursor next; rs_cursor_until(&words, ' ', &next);)
		if (rs_cursor_literal(&next, word) && next.left == 0)
			return true;
	return false;
}

int rs_fork_check_details(struct rs_cursor line, struct rs_error *err)
{
	if (rs_pages_parse_heading(line, &(struct rs_range){ 0 }) &&
	    memmem(line.at, line.left, " /[aio]", strlen(" /[aio]")))
		return rs_fork_object(err, "the process uses asynchronous I/O, and a direct read "
					   "could land in the child's page");
	if (!rs_cursor_literal(&line, "VmFlags:"))
		return RS_OK;
	/* Its fork event would wait for a thread that we have stopped. */
	if (has_word(line, "um") || has_word(line, "uw") || has_word(line, "ui"))
		return rs_fork_object(err, "the process uses userfaultfd, which can see a fork");
	if (has_word(line, "ht") && !has_word(line, "ms"))
		return rs_fork_object(err, "the process has private hugetlb pages, and there may "
					   "be none to spare when it writes to one");
	return RS_OK;
}

struct judging {
	struct rs_fork_survey *survey;
	struct rs_range range;
};

static int judge_line(void *context, struct rs_cursor line, struct rs_error *err)
{
	struct judging *judging = context;

	if (rs_fork_check_details(line, err) < 0)
		return err->code;
	if (!rs_cursor_literal(&line, "VmFlags:"))
		rs_pages_parse_heading(line, &judging->range);
	else if ((has_word(line, "ms") || has_word(line, "dc") || has_word(line, "wf")) &&
		 !rs_ranges_add(&judging->survey->unforked, judging->range))
		return rs_fail_memory(err);
	return RS_OK;
}

static int judge_mappings(struct rs_fork_survey *survey, const struct rs_space *space,
			  struct rs_error *err)
{
	struct judging judging = { .survey = survey };
	int status = rs_space_read_details(space, judge_line, &judging, err);

	/* An address space that has ended meanwhile gave only some of its lines. */
	if (status == RS_OK && (judging.range.end == 0 || !rs_space_lives(space)))
		status = rs_fail(err, RS_EAGAIN,
				 "the threads of the process kept ending; try again");
	rs_ranges_normalise(&survey->unforked);
	return status;
}

/* The child is charged as much as the process, which must still be able to grow as much again. */
static bool exceeds_commit_limit(const struct rs_proc_text *status)
{
	struct rs_proc_text text;

	rs_proc_read(&text, AT_FDCWD, "/proc/sys/vm/overcommit_memory");
	if (text.bytes[0] != STRICT_OVERCOMMIT)
		return false;
	rs_proc_read(&text, AT_FDCWD, "/proc/meminfo");
	return rs_proc_bytes(&text, "Committed_AS") + 2 * rs_proc_bytes(status, "VmData") >
	       rs_proc_bytes(&text, "CommitLimit");
}

static int check_limits(struct rs_fork_survey *survey, int dir, const struct rs_proc_text *status,
			struct rs_error *err)
{
	survey->private_bytes = rs_proc_bytes(status, "RssAnon") + rs_proc_bytes(status, "VmSwap");
	if (rs_fork_room_judge(&survey->room, dir, status, err) < 0)
		return err->code;
	if (rs_task_headroom(dir) < SPARE_TASKS)
		return rs_fork_object(
			err, "the process's control group is near its pids.max; raise that");
	if (exceeds_commit_limit(status))
		return rs_fork_object(err,
				      "a child would bring the machine near its commit limit "
				      "(vm.overcommit_memory is 2); raise vm.overcommit_ratio");
	return RS_OK;
}

int rs_fork_survey_status(struct rs_fork_survey *survey, const struct rs_space *space,
			  struct rs_error *err)
{
	struct rs_proc_text status;

	if (rs_proc_read(&status, space->dir, "status") < 0 && status.length == 0)
		return rs_fail(err, RS_EAGAIN, "the threads of the process kept ending; try again");
	return rs_fork_check_status(&status, err) < 0
		       ? err->code
		       : check_limits(survey, space->dir, &status, err);
}

int rs_fork_survey(struct rs_fork_survey *survey, const struct rs_space *space,
		   struct rs_error *err)
{
	return rs_fork_survey_status(survey, space, err) < 0 ? err->code
							     : judge_mappings(survey, space, err);
}

int rs_fork_check_status(const struct rs_proc_text *status, struct rs_error *err)
{
	struct rs_cursor features;

	if (status->length == 0 || status->length == sizeof status->bytes - 1)
		return rs_fork_object(err, "a thread's status cannot be read whole");
	if (rs_proc_field(status, RS_FEATURES_FIELD, &features) &&
	    has_word(features, RS_SHADOW_STACK_FEATURE))
		return rs_fork_object(err, "the process has a shadow stack, which rejects a signal "
					   "frame of ours");
	return RS_OK;
}

int rs_fork_check_thread(const struct rs_proc_text *status, pid_t tid, struct rs_error *err)
{
	struct {
		uint64_t mode, selector, offset, length;
	} dispatch = { 0 };

	if (rs_fork_check_status(status, err) < 0)
		return err->code;
	/* Before Linux 6.4 we cannot ask. But dispatch is of no use without a handler of SIGSYS. */
	if (rs_trace(RS_PTRACE_GET_DISPATCH, tid, sizeof dispatch, (uintptr_t)&dispatch) < 0)
		dispatch.mode =
			rs_proc_number(status, "SigCgt", 16, UINT64_MAX) >> (SIGSYS - 1) & 1;
	return dispatch.mode == 0 ? RS_OK
				  : rs_fork_object(err, "the process may intercept its own system "
							"calls (syscall user dispatch)");
}

static ino_t namespace_of(int dir, const char *name)
{
	struct stat file;

	return fstatat(dir, name, &file, 0) == 0 ? file.st_ino : 0;
}

int rs_fork_check_namespaces(int dir, struct rs_error *err)
{
	/* The first child in a PID namespace is its init, whose death closes it for good. */
	if (namespace_of(dir, "ns/pid") != namespace_of(dir, "ns/pid_for_children") ||
	    namespace_of(dir, "ns/time") != namespace_of(dir, "ns/time_for_children"))
		return rs_fork_object(err, "the process has set up a namespace for its next child");
	return RS_OK;
}

/* A guard is an inaccessible mapping or, from glibc 2.42, a guard region. The kernel then merges
 * the stacks of all threads, and any other memory beside them, into one mapping. */
static bool is_between_guard_and_tcb(const struct rs_space *space, const struct rs_mapping *stack,
				     const struct rs_context *registers)
{
	const struct rs_mapping *below = rs_mappings_find(&space->mappings, stack->range.start - 1);
	uint64_t sp = rs_sp(registers);
	uint64_t tcb = rs_thread_pointer(registers);

	if (tcb <= sp || tcb >= stack->range.end ||
	    rs_pages_hold_guard(space, (struct rs_range){ sp, tcb }))
		return false;
	return (below && below->access == 0) ||
	       rs_pages_hold_guard(
		       space, (struct rs_range){
				      sp - rs_min(sp - stack->range.start, LARGEST_STACK), sp });
}

/* .assume.own-stack: below the red zone, the main stack is unused, and so is memory that has a
 * guard below it and the thread's TCB above. Of a fiber's or a signal stack we do not know
 * the end. */
int rs_fork_check_stack(const struct rs_space *space, const struct rs_context *registers,
			uint64_t frames, struct rs_error *err)
{
	uint64_t sp = rs_sp(registers);
	const struct rs_mapping *stack = rs_mappings_find(&space->mappings, sp);
	uint64_t needed = sp - frames + ROOM_FOR_A_SIGNAL;

	if (!stack || (stack->access & (RS_WRITE | RS_SHARED)) != RS_WRITE ||
	    !(strcmp(stack->name, "[stack]") == 0 ||
	      is_between_guard_and_tcb(space, stack, registers)))
		return rs_fork_object(err, "no thread is on a stack whose bounds are known");
	if (sp - stack->range.start < needed ||
	    rs_pages_hold_guard(space, (struct rs_range){ sp - needed, sp }))
		return rs_fork_object(err, "no thread has room on its stack");
	return RS_OK;
}
