#include "cli/service/members.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "cli/service/cgroups.h"
#include "cli/service/mark.h"
#include "cli/session/target.h"

bool service_is_wanted(void)
{
	return settings_choose_processes() || (settings.children && !settings.at_exit);
}

enum exit_status service_check_options(void)
{
	if (settings.children + !!settings.cgroup + !!settings.unit + !!settings.marked > 1)
		return fail(EXIT_USAGE, "--children, --cgroup, --unit and --marked each choose the "
					"processes; give one of them");
	if (settings.at_exit && settings_choose_processes())
		return fail(EXIT_USAGE, "--at-exit runs a command, and the other options choose "
					"running processes; for the command's, give --children");
	if (settings.only.count > 0 && !settings.children && !service_is_wanted())
		return fail(EXIT_USAGE, "--only chooses among several processes; add --children");
	return EXIT_DONE;
}

enum exit_status service_find_head(pid_t *head)
{
	struct target target = { 0 };
	enum exit_status status =
		settings.children ? target_parse(settings.operands.at[0], &target) : EXIT_DONE;

	*head = target.pid;
	if (status == EXIT_DONE && target.path)
		return fail(EXIT_USAGE,
			    "%s is a file, not a process; give an id or a name without a folder, "
			    "or for a recording leave out --children",
			    target.path);
	return status == EXIT_DONE ? target_check_options(&target, 1) : status;
}

static enum exit_status choose(const struct process_list *all, pid_t head,
			       struct process_list *chosen)
{
	if (settings.cgroup)
		return cgroup_choose(settings.cgroup, all, chosen);
	if (settings.unit)
		return unit_choose(settings.unit, all, chosen);
	for (size_t i = 0; i < all->count; i++)
		if (settings.marked || process_descends(all, &all->at[i], head))
			need_memory(rs_array_push(chosen, all->at[i]));
	return EXIT_DONE;
}

static bool matches_an_end(const char *pattern, const char *path)
{
	for (; path; path = strchr(path, '/'), path = path ? path + 1 : NULL)
		if (fnmatch(pattern, path, FNM_PATHNAME) == 0)
			return true;
	return false;
}

static bool passes_only(const struct member *member)
{
	RS_AUTO_FREE char *whole_name = process_whole_name(&member->listed);

	for (size_t i = 0; i < settings.only.count; i++)
		if (matches_an_end(settings.only.at[i], member->program) ||
		    matches_an_end(settings.only.at[i], whole_name) ||
		    matches_an_end(settings.only.at[i], member->listed.name))
			return true;
	return settings.only.count == 0;
}

static uint64_t proportional_size(pid_t pid)
{
	RS_AUTO_FREE char *sums = process_file(pid, "smaps_rollup");
	const char *line = strstr(sums, "\nPss:");

	return line ? strtoull(line + strlen("\nPss:"), NULL, 10) * RS_KIB : 0;
}

/* Its path may change in an upgrade. */
static ino_t program_file(pid_t pid)
{
	RS_AUTO_FREE char *link = formatted("/proc/%d/exe", pid);
	struct stat file;

	return stat(link, &file) == 0 ? file.st_ino : 0;
}

static void member_free(struct member *member)
{
	free(member->program);
	free(member->command);
	free(member->mark);
	free(member->trouble);
}

static void admit(struct members *members, const struct process_list *chosen,
		  const struct listed_process *process)
{
	struct member member = { .listed = *process };

	if (settings.marked && !(member.mark = mark_read(process->pid, settings.marked)))
		return;
	member.program_file = program_file(process->pid);
	member.program = process_program(process->pid);
	if (!passes_only(&member)) {
		member_free(&member);
		return;
	}
	RS_AUTO_FREE char *parents = process_program(process->parent);

	member.command = process_command(process);
	member.is_worker = *parents && strcmp(parents, member.program) == 0 &&
			   processes_find(chosen, process->parent);
	member.pss_bytes = proportional_size(process->pid);
	need_memory(rs_array_push(members, member));
}

static int oldest_first(const void *left, const void *right)
{
	const struct member *one = left, *other = right;
	int order = rs_compare(one->listed.started, other->listed.started);

	return order ? order : processes_by_id(&one->listed, &other->listed);
}

/* All shares are read before any scan, so that they are of about one moment, and add up. */
enum exit_status members_find(struct members *members, pid_t head)
{
	RS_AUTO_FREE struct process_list all = { 0 };
	RS_AUTO_FREE struct process_list chosen = { 0 };
	enum exit_status status = processes_list(&all);

	*members = (struct members){ 0 };
	if (status == EXIT_DONE)
		status = choose(&all, head, &chosen);
	rs_array_sort(&chosen, processes_by_id);
	/* In the first version of control groups, a process's threads may be in several. */
	for (size_t i = 0; status == EXIT_DONE && i < chosen.count; i++)
		if (i == 0 || chosen.at[i].pid != chosen.at[i - 1].pid)
			admit(members, &chosen, &chosen.at[i]);
	rs_array_sort(members, oldest_first);
	return status;
}

enum exit_status members_refuse_none(pid_t head)
{
	if (settings.only.count > 0)
		return fail(EXIT_FAILED, "no process of the service matches --only; leave that out "
					 "to see them all");
	if (settings.cgroup)
		return fail(EXIT_FAILED,
			    "no process that we can see is in the control group %s; `cat "
			    "/proc/PID/cgroup` shows a process's group",
			    settings.cgroup);
	if (settings.unit)
		return fail(EXIT_FAILED,
			    "no process that we can see is in the unit %s; check it with "
			    "`systemctl status`",
			    settings.unit);
	if (settings.marked)
		return fail(EXIT_FAILED,
			    "no process that we may look at has a file %s that everyone may read; "
			    "check the path, and run as root",
			    settings.marked);
	return fail(EXIT_FAILED, "there is no process %d; check the id with `ps`", head);
}

void members_free(struct members *members)
{
	for (size_t i = 0; i < members->count; i++)
		member_free(&members->at[i]);
	rs_array_free(members);
}

const char *service_name(const struct members *members, pid_t head)
{
	if (!settings.children)
		return settings.unit     ? settings.unit
		       : settings.cgroup ? settings.cgroup
					 : settings.marked;
	for (size_t i = 0; i < members->count; i++)
		if (members->at[i].listed.pid == head)
			return members->at[i].listed.name;
	return members->count > 0 ? members->at->listed.name : "";
}

bool member_runs(const struct member *member)
{
	ino_t now = program_file(member->listed.pid);

	return (!now || !member->program_file || now == member->program_file) &&
	       process_runs(&member->listed);
}

const char *member_program_name(const struct member *member)
{
	return *member->program ? basename(member->program) : member->listed.name;
}

struct rootscan_process member_record(const struct member *member)
{
	return (struct rootscan_process){ .pid = member->listed.pid,
					  .parent = member->listed.parent,
					  .moment = ROOTSCAN_MOMENT_RUNNING,
					  .program = member->program,
					  .command = member->command,
					  .pss_bytes = member->pss_bytes };
}
