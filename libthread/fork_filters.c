#include "libthread/fork_filters.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "libthread/filter_reader.h"
#include "libthread/fork_safety.h"

enum {
	WANTED_THREADS = 2, /* one may be on a fiber by the time of the stop */
	MOST_READINGS = 8
};

static const char *name_of_call(int number)
{
	switch (number) {
	case SYS_clone:
		return "clone";
	case SYS_wait4:
		return "wait4";
	case SYS_close_range:
		return "close_range";
	case SYS_munmap:
		return "munmap";
	case SYS_getpid:
		return "getpid";
	case SYS_exit:
		return "exit";
	default:
		return "rt_sigreturn";
	}
}

static const char *effect_of(uint32_t action)
{
	switch (action) {
	case SECCOMP_RET_ERRNO:
		return "refuses";
	case SECCOMP_RET_TRAP:
		return "sends SIGSYS for";
	case SECCOMP_RET_USER_NOTIF:
		return "asks a supervisor about";
	case SECCOMP_RET_TRACE:
		return "asks a tracer about";
	default:
		return "kills for";
	}
}

int rs_fork_filters_allow(const struct rs_filters *filters, const struct rs_fork_calls *calls,
			  struct rs_error *err)
{
	for (const struct seccomp_data *call = calls->at; call < rs_array_end(calls); call++) {
		uint32_t action = rs_filters_judge(filters, call);

		if (!rs_filters_pass(action))
			return rs_fork_object(err,
					      "the process is under seccomp, and a filter %s %s%s; "
					      "allow that call in its profile or SystemCallFilter=",
					      effect_of(action), name_of_call(call->nr),
					      call->nr == SYS_clone ? "(CLONE_FILES)" : "");
	}
	return RS_OK;
}

static const struct rs_read_thread *find(const struct rs_fork_filters *known, pid_t tid)
{
	for (size_t i = 0; i < known->count; i++)
		if (known->at[i].tid == tid)
			return &known->at[i];
	return NULL;
}

bool rs_fork_filters_cover(const struct rs_fork_filters *known, pid_t tid)
{
	return known->count == 0 || find(known, tid);
}

static uint64_t mode_in(const struct rs_proc_text *status)
{
	return rs_proc_number(status, "Seccomp", 10, SECCOMP_MODE_DISABLED);
}

static int check_mode(const struct rs_capture_plan *plan, uint64_t mode, struct rs_error *err)
{
	if (mode == SECCOMP_MODE_FILTER)
		return rs_filter_reader_check(&plan->filter_reader, err);
	return mode == SECCOMP_MODE_DISABLED
		       ? RS_OK
		       : rs_fork_object(err, "the process is under seccomp's strict mode, which "
					     "allows no fork");
}

int rs_fork_filters_foresee(const struct rs_capture_plan *plan, const struct rs_space *space,
			    struct rs_error *err)
{
	struct rs_proc_text status;

	rs_proc_read(&status, space->dir, "status");
	return check_mode(plan, mode_in(&status), err);
}

static bool is_unchanged(const struct rs_fork_filters *known, const struct rs_read_thread *thread)
{
	struct rs_proc_text status;

	return rs_proc_read(&status, thread->dir, "status") >= 0 &&
	       mode_in(&status) == (thread->programs ? SECCOMP_MODE_FILTER : 0) &&
	       rs_proc_number(&status, "Seccomp_filters", 10, UINT64_MAX) == thread->programs &&
	       rs_space_lives(&known->space);
}

int rs_fork_filters_check(const struct rs_fork_filters *known, pid_t tid,
			  const struct rs_proc_text *status, const struct rs_fork_calls *calls,
			  struct rs_error *err)
{
	const struct rs_read_thread *thread = find(known, tid);

	if (mode_in(status) == SECCOMP_MODE_DISABLED)
		return RS_OK;
	if (!thread || !is_unchanged(known, thread))
		return rs_fork_object(err,
				      "the process is under seccomp, and has a filter that was "
				      "not read, or added since; try again");
	return rs_fork_filters_allow(&thread->filters, calls, err);
}

void rs_fork_filters_free(struct rs_fork_filters *known)
{
	for (size_t i = 0; i < known->count; i++) {
		rs_close(&known->at[i].dir);
		rs_array_free(&known->at[i].filters);
	}
	rs_array_free(known);
	rs_space_close(&known->space);
}

static bool are_unchanged(const struct rs_fork_filters *known)
{
	for (size_t i = 0; i < known->count; i++)
		if (!is_unchanged(known, &known->at[i]))
			return false;
	return known->count > 0;
}

struct search {
	struct rs_fork_filters *known;
	const struct rs_capture_plan *plan;
	rs_fork_trial *trial;
	void *context;
	struct rs_capture_cost *cost;
	size_t readings;
};

static int read_thread(struct search *search, struct rs_read_thread *thread, struct rs_error *err)
{
	struct rs_space *space = &search->known->space;
	struct rs_filter_report report;

	if (space->mappings.count == 0) {
		rs_space_close(space);
		if (rs_space_open(space, thread->tid) < 0 || rs_space_read_mappings(space, err) < 0)
			return rs_fork_object(err, "the process's memory cannot be opened");
		space->reader = search->plan->target->reader;
	}
	search->readings++;
	if (rs_filter_reader_ask(search->plan, thread->tid, &report, &thread->filters, search->cost,
				 err) < 0)
		return err->code;
	thread->programs = report.programs;
	return search->trial(search->context, space, &report.registers, &thread->filters, err);
}

/* RS_EAGAIN if it has ended. */
static int try_thread(struct search *search, pid_t tid, struct rs_error *err)
{
	struct rs_read_thread thread = {
		.tid = tid, .dir = rs_proc_open(search->plan->target->tasks, O_DIRECTORY, "%d", tid)
	};
	struct rs_proc_text text;

	rs_proc_read(&text, thread.dir, "status");
	int status = rs_proc_bytes(&text, "VmSize") == 0
			     ? RS_EAGAIN
			     : check_mode(search->plan, mode_in(&text), err);

	if (status == RS_OK && mode_in(&text) == SECCOMP_MODE_FILTER)
		status = read_thread(search, &thread, err);
	if (status == RS_OK && !rs_array_push(search->known, thread))
		status = rs_fail_memory(err);
	if (status < 0) {
		rs_close(&thread.dir);
		rs_array_free(&thread.filters);
	}
	return status;
}

int rs_fork_filters_read(struct rs_fork_filters *known, const struct rs_capture_plan *plan,
			 bool anew, rs_fork_trial *trial, void *context,
			 struct rs_capture_cost *cost, struct rs_error *err)
{
	struct search search = { known, plan, trial, context, cost, 0 };
	RS_AUTO_FREE struct rs_tids tids = { 0 };
	int status = RS_OK;

	if (!anew && are_unchanged(known))
		return RS_OK;
	rs_fork_filters_free(known);
	rs_proc_list_threads(plan->target->tasks, &tids);
	/* The oldest come first, and are the likeliest to last. */
	for (size_t i = 0;
	     i < tids.count && known->count < WANTED_THREADS && search.readings < MOST_READINGS;
	     i++) {
		struct rs_error why;
		int tried = try_thread(&search, tids.at[i], &why);

		if (tried < 0 && tried != RS_EAGAIN && status == RS_OK)
			status = (*err = why).code;
	}
	if (known->count > 0)
		status = RS_OK;
	if (search.readings == 0) /* the stop may then take any thread that has no filter */
		rs_fork_filters_free(known);
	return status;
}

int rs_fork_filters_check_child(const struct rs_fork_filters *known, pid_t parent,
				struct seccomp_data call, struct rs_error *err)
{
	const struct rs_read_thread *thread = find(known, parent);

	return thread ? rs_fork_filters_allow(&thread->filters,
					      &(struct rs_fork_calls){ { call }, 1 }, err)
		      : RS_OK;
}
