#include "cli/session/processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "cli/arguments/values.h"

enum {
	LONGEST_FILE = 64 << 10,
	LONGEST_COMMAND = 200,
	KERNEL_THREAD = 0x00200000, /* PF_KTHREAD */
	/* In `stat`, counted from the state. */
	PARENT_FIELD = 1,
	FLAGS_FIELD = 6,
	THREADS_FIELD = 17,
	START_FIELD = 19
};

/* Gives the length, and ends the text. */
static size_t read_file(pid_t pid, const char *name, char *text, size_t size)
{
	RS_AUTO_FREE char *path = formatted("/proc/%d/%s", pid, name);
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;

	for (ssize_t got; fd >= 0 && (got = read(fd, text + length, size - 1 - length)) > 0;)
		length += (size_t)got;
	text[length] = '\0';
	return length;
}

char *process_file(pid_t pid, const char *name)
{
	char text[LONGEST_FILE];

	read_file(pid, name, text, sizeof text);
	return must_get(strdup(text));
}

char *process_program(pid_t pid)
{
	static const char deleted[] = " (deleted)"; /* as after an upgrade */
	RS_AUTO_FREE char *path = formatted("/proc/%d/exe", pid);
	char program[PATH_MAX] = "";
	ssize_t length = readlink(path, program, sizeof program - 1);

	if (length >= (ssize_t)sizeof deleted &&
	    strcmp(program + length - strlen(deleted), deleted) == 0)
		program[(size_t)length - strlen(deleted)] = '\0';
	return must_get(strdup(program));
}

char *process_command(const struct listed_process *process)
{
	char words[LONGEST_COMMAND];
	size_t length = read_file(process->pid, "cmdline", words, sizeof words);
	bool cut = length == sizeof words - 1 && words[length - 1] != '\0';

	while (length > 0 && (words[length - 1] == '\0' || words[length - 1] == ' '))
		words[--length] = '\0';
	for (size_t i = 0; i < length; i++)
		if (words[i] == '\0')
			words[i] = ' ';
	return formatted("%s%s", length ? words : process->name, cut ? "..." : "");
}

static bool begins_with_name(const char *path, const struct listed_process *process)
{
	return strncmp(basename(path), process->name, KERNELS_LENGTH) == 0;
}

char *process_whole_name(const struct listed_process *process)
{
	if (strlen(process->name) != KERNELS_LENGTH)
		return must_get(strdup(process->name));
	RS_AUTO_FREE char *program = process_program(process->pid);
	char words[2 * PATH_MAX];
	size_t length = read_file(process->pid, "cmdline", words, sizeof words);

	for (const char *word = words; word < words + length; word += strlen(word) + 1)
		if (begins_with_name(word, process))
			return must_get(strdup(basename(word)));
	return must_get(strdup(begins_with_name(program, process) ? basename(program) : ""));
}

/* False unless it has memory of its own. A name may hold any character. */
static bool read_process(pid_t pid, struct listed_process *process)
{
	RS_AUTO_FREE char *text = process_file(pid, "stat");
	char *name = strchr(text, '(');
	char *rest = strrchr(text, ')');
	uint64_t fields[START_FIELD + 1] = { 0 };

	if (!name || !rest || strlen(rest) < sizeof ") Z")
		return false;
	bool has_ended = rest[2] == 'Z' || rest[2] == 'X';

	*rest = '\0';
	rest += strlen(") Z");
	for (size_t i = 1; i < RS_COUNT(fields); i++)
		fields[i] = strtoull(rest, &rest, 10);
	*process = (struct listed_process){ .pid = pid,
					    .parent = (pid_t)fields[PARENT_FIELD],
					    .started = fields[START_FIELD] };
	snprintf(process->name, sizeof process->name, "%s", name + 1);
	return !(fields[FLAGS_FIELD] & KERNEL_THREAD) && (!has_ended || fields[THREADS_FIELD] > 1);
}

bool process_runs(const struct listed_process *process)
{
	struct listed_process now;

	return read_process(process->pid, &now) && now.started == process->started;
}

int processes_by_id(const void *left, const void *right)
{
	const struct listed_process *one = left, *other = right;

	return (one->pid > other->pid) - (one->pid < other->pid);
}

const struct listed_process *processes_find(const struct process_list *list, pid_t pid)
{
	return list->count == 0 ? NULL
				: bsearch(&(struct listed_process){ .pid = pid }, list->at,
					  list->count, sizeof *list->at, processes_by_id);
}

bool process_descends(const struct process_list *list, const struct listed_process *process,
		      pid_t ancestor)
{
	/* Ids that were reused while we listed could make a circle. */
	for (size_t steps = 0; process && steps <= list->count; steps++) {
		if (process->pid == ancestor || process->parent == ancestor)
			return true;
		process = processes_find(list, process->parent);
	}
	return false;
}

static bool is_our_proc(void)
{
	char self[16] = "";
	pid_t pid;

	return readlink("/proc/self", self, sizeof self - 1) > 0 && parse_id(self, &pid) &&
	       pid == getpid();
}

/* A child of ours may also be one that a shell left us when it executed us. */
static bool is_ours(const struct process_list *all, const struct listed_process *process)
{
	return process->pid == getpid() || (strcmp(process->name, "rootscand") == 0 &&
					    process_descends(all, process, getpid()));
}

enum exit_status processes_list(struct process_list *list)
{
	RS_AUTO_FREE struct process_list all = { 0 };
	struct listed_process process;
	pid_t pid;

	*list = (struct process_list){ 0 };
	if (!is_our_proc())
		return fail(EXIT_FAILED, "/proc is missing, or of another PID namespace; mount one "
					 "for this namespace, as `unshare --mount-proc` does");
	DIR *folder = opendir("/proc");

	if (!folder)
		return fail(EXIT_FAILED, "cannot list /proc: %s; %s", strerror(errno),
			    fix_for(errno, "give a process's id"));
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (parse_id(entry->d_name, &pid) && read_process(pid, &process))
			need_memory(rs_array_push(&all, process));
	closedir(folder);
	rs_array_sort(&all, processes_by_id);
	for (size_t i = 0; i < all.count; i++)
		if (!is_ours(&all, &all.at[i]))
			need_memory(rs_array_push(list, all.at[i]));
	return EXIT_DONE;
}
