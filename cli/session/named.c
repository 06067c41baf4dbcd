#include "cli/session/named.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "cli/arguments/command.h"

#define SPACES " \t\r\n"

enum {
	MOST_LISTED = 12,
	LISTED_LENGTH = 40
};

typedef int comparison(const char *one, const char *other, size_t most);

/* A script has its own name, its interpreter's program, and perhaps a third as its first word. */
static bool has_name(const struct listed_process *process, const char *name, comparison *compare)
{
	RS_AUTO_FREE char *program = process_program(process->pid);
	RS_AUTO_FREE char *first_word = process_file(process->pid, "cmdline");
	RS_AUTO_FREE char *whole = process_whole_name(process);

	return compare(process->name, name, *whole ? SIZE_MAX / 2 : KERNELS_LENGTH) == 0 ||
	       compare(whole, name, SIZE_MAX / 2) == 0 ||
	       compare(basename(program), name, SIZE_MAX / 2) == 0 ||
	       compare(basename(first_word), name, SIZE_MAX / 2) == 0;
}

static void find_matches(const struct process_list *all, const char *name, comparison *compare,
			 struct process_list *matches)
{
	for (size_t i = 0; *name && i < all->count; i++)
		if (has_name(&all->at[i], name, compare))
			need_memory(rs_array_push(matches, all->at[i]));
}

/* The match that all others descend from, or NULL. */
static const struct listed_process *head_of(const struct process_list *all,
					    const struct process_list *matches)
{
	const struct listed_process *head = matches->at;

	for (size_t i = 1; i < matches->count; i++)
		if (process_descends(all, head, matches->at[i].pid))
			head = &matches->at[i];
	for (size_t i = 0; i < matches->count; i++)
		if (!process_descends(all, &matches->at[i], head->pid))
			return NULL;
	return head;
}

static enum exit_status refuse(const struct process_list *matches, const char *name,
			       bool one_family)
{
	RS_AUTO_FREE char *list = formatted("%s", "");

	for (size_t i = 0; i < rs_min(matches->count, MOST_LISTED); i++) {
		RS_AUTO_FREE char *command = process_command(&matches->at[i]);
		RS_AUTO_FREE char *before = list;

		list = formatted("%s%s%d (%.*s%s)", before, i ? ", " : "", matches->at[i].pid,
				 LISTED_LENGTH, command,
				 strlen(command) > LISTED_LENGTH ? "..." : "");
	}
	return fail(EXIT_USAGE, "%zu processes are named %s: %s%s; give one's id%s", matches->count,
		    name, list, matches->count > MOST_LISTED ? " and more" : "",
		    one_family && command_takes(settings.command, &service_options)
			    ? ", or add --children for them all"
			    : "");
}

enum exit_status process_named(const char *name, pid_t *pid)
{
	RS_AUTO_FREE char *bare = must_get(strdup(name + strspn(name, SPACES)));
	RS_AUTO_FREE struct process_list all = { 0 };
	RS_AUTO_FREE struct process_list matches = { 0 };
	enum exit_status status = processes_list(&all);

	for (size_t end = strlen(bare); end > 0 && strchr(SPACES, bare[end - 1]);)
		bare[--end] = '\0';
	find_matches(&all, bare, strncmp, &matches);
	if (matches.count == 0)
		find_matches(&all, bare, strncasecmp, &matches);
	*pid = 0;
	if (matches.count == 0)
		return status;
	const struct listed_process *head = head_of(&all, &matches);

	if (matches.count > 1 && !(head && settings.children))
		return refuse(&matches, bare, head != NULL);
	*pid = head->pid;
	return EXIT_DONE;
}
