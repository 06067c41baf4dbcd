#include "libthread/roster.h"

#include <fcntl.h>

#include "base/open_files.h"
#include "libthread/namespaces.h"
#include "libthread/proc.h"

/* The files get only these descriptors, and give way if other work would have too few. */
enum {
	FIRST_DESCRIPTOR = 512,
	MOST_FILES = 1024
};

static struct rs_roster_entry enter(const struct rs_target *target, struct rs_thread *thread,
				    bool keep_file)
{
	RS_AUTO_CLOSE int comm = rs_proc_open(target->tasks, 0, "%d/comm", thread->tid);

	rs_proc_read_name(comm, thread->name, sizeof thread->name);
	return (struct rs_roster_entry){
		thread->tid, rs_pid_at_depth(target->tasks, thread->tid, target->pid_depth),
		keep_file ? fcntl(comm, F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR) : -1
	};
}

static struct rs_roster_entry *find(const struct rs_roster *roster, pid_t tid)
{
	return roster->count == 0 ? NULL
				  : bsearch(&tid, roster->at, roster->count, sizeof *roster->at,
					    rs_tid_compare);
}

static bool is_short(const struct rs_target *target)
{
	struct rs_error ignored;

	return rs_open_files_need(target->tasks, RS_OPEN_FILES_OF_STEP, &ignored) < 0;
}

int rs_roster_call(struct rs_roster *roster, const struct rs_target *target,
		   struct rs_threads *threads)
{
	struct rs_roster present = { 0 };
	bool grown = false;
	int status = RS_OK;

	if (!rs_array_reserve(&present, threads->count))
		return RS_ENOMEM;
	for (; present.count < threads->count; present.count++) {
		struct rs_thread *thread = &threads->at[present.count];
		struct rs_roster_entry *known = find(roster, thread->tid);
		struct rs_roster_entry *entry = &present.at[present.count];

		if (known && rs_proc_read_name(known->comm, thread->name, sizeof thread->name)) {
			*entry = *known;
			known->comm = -1;
		} else {
			*entry = enter(target, thread, present.count < MOST_FILES);
			grown |= entry->comm >= 0;
		}
		thread->tid = entry->known_as;
		if (thread->tid == 0)
			status = RS_EAGAIN;
	}
	rs_roster_free(roster);
	for (size_t i = 0; i < present.count && grown && is_short(target); i++)
		rs_close(&present.at[i].comm);
	rs_array_sort(&present, rs_tid_compare);
	*roster = present;
	return status;
}

void rs_roster_free(struct rs_roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		rs_close(&roster->at[i].comm);
	rs_array_free(roster);
}
