#include "cli/service/cgroups.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "cli/arguments/values.h"

/* Takes the next line of /proc/PID/cgroup, "ID:CONTROLLERS:PATH". NULL at the end. */
static char *next_path(char **rest, const char **controllers)
{
	for (char *line; (line = strsep(rest, "\n"));) {
		strsep(&line, ":");
		*controllers = strsep(&line, ":");
		if (line)
			return line;
	}
	return NULL;
}

static bool is_in_group(pid_t pid, const char *group)
{
	RS_AUTO_FREE char *text = process_file(pid, "cgroup");
	size_t length = strlen(group += strspn(group, "/"));
	const char *controllers;
	char *rest = text;

	while (length > 0 && group[length - 1] == '/')
		length--;
	for (const char *path; (path = next_path(&rest, &controllers));)
		if (strncmp(path + 1, group, length) == 0 &&
		    (length == 0 || path[length + 1] == '/' || path[length + 1] == '\0'))
			return true;
	return false;
}

/* Gives 0, or an errno value. A group may go at any time, and a threaded one lists no process. */
static int choose_listed(const char *path, const struct process_list *all,
			 struct process_list *chosen)
{
	FILE *ids = fopen(path, "re");
	char line[32];
	pid_t pid;

	if (!ids)
		return errno == ENOENT || errno == ENODEV ? 0 : errno;
	while (fgets(line, sizeof line, ids))
		if (parse_id(line, &pid) && processes_find(all, pid))
			need_memory(rs_array_push(chosen, *processes_find(all, pid)));
	fclose(ids);
	return 0;
}

static enum exit_status choose_below(const char *folder, const struct process_list *all,
				     struct process_list *chosen)
{
	RS_AUTO_FREE char *top = must_get(strdup(folder));
	FTS *walk =
		must_get(fts_open((char *[]){ top, NULL },
				  FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL));
	enum exit_status status = EXIT_DONE;

	for (const FTSENT *entry; status == EXIT_DONE && (entry = fts_read(walk));) {
		int reason = entry->fts_info == FTS_DNR && entry->fts_errno != ENOENT
				     ? entry->fts_errno
				     : 0;

		if (strcmp(entry->fts_name, "cgroup.procs") == 0)
			reason = choose_listed(entry->fts_path, all, chosen);
		if (reason != 0)
			status = fail(EXIT_FAILED, "cannot read %s: %s; %s", entry->fts_path,
				      strerror(reason), fix_for(reason, "run as root"));
	}
	fts_close(walk);
	return status;
}

enum exit_status cgroup_choose(const char *path, const struct process_list *all,
			       struct process_list *chosen)
{
	RS_AUTO_FREE char *listing = formatted("%s/cgroup.procs", path);

	if (access(listing, F_OK) == 0)
		return choose_below(path, all, chosen);
	if (RS_BEGINS(path, "0::"))
		path += strlen("0::");
	for (size_t i = 0; i < all->count; i++)
		if (is_in_group(all->at[i].pid, path))
			need_memory(rs_array_push(chosen, all->at[i]));
	return EXIT_DONE;
}

static bool ends_in(const char *text, size_t length, const char *end)
{
	return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

/* As systemctl completes it. */
static char *full_name(const char *unit)
{
	static const char *const types[] = { ".service", ".scope", ".slice", ".socket", ".mount" };
	size_t length = strcspn(unit += strspn(unit, " \t"), " \t\r\n");

	for (size_t i = 0; i < RS_COUNT(types); i++)
		if (ends_in(unit, length, types[i]))
			return formatted("%.*s", (int)length, unit);
	return formatted("%.*s.service", (int)length, unit);
}

/* Cuts a path after the unit's group; false if it has none. A unit of a user's manager or of a
 * container lies below another that is no slice. systemd puts "_" before some names. */
static bool cut_after_unit(char *path, const char *unit, bool nested_too)
{
	for (char *name = path + 1; *name; name += *name == '/') {
		size_t length = strcspn(name, "/");

		if (length - (*name == '_') == strlen(unit) && ends_in(name, length, unit)) {
			name[length] = '\0';
			return true;
		}
		if (!nested_too && !ends_in(name, length, ".slice") && !ends_in(name, length, ".."))
			return false;
		name += length;
	}
	return false;
}

/* The caller frees it. NULL if the process is not in such a unit. */
static char *group_of_unit(pid_t pid, const char *unit, bool nested_too)
{
	RS_AUTO_FREE char *text = process_file(pid, "cgroup");
	const char *controllers;
	char *rest = text;

	for (char *path; (path = next_path(&rest, &controllers));)
		if ((!*controllers || strcmp(controllers, "name=systemd") == 0) &&
		    cut_after_unit(path, unit, nested_too))
			return must_get(strdup(path));
	return NULL;
}

static enum exit_status choose_of_unit(const char *unit, bool nested_too,
				       const struct process_list *all, struct process_list *chosen)
{
	RS_AUTO_FREE char *first = NULL;

	for (size_t i = 0; i < all->count; i++) {
		RS_AUTO_FREE char *group = group_of_unit(all->at[i].pid, unit, nested_too);

		if (!group)
			continue;
		if (first && strcmp(first, group) != 0)
			return fail(
				EXIT_USAGE,
				"several managers have a unit %s; give --cgroup %s or --cgroup %s",
				unit, first, group);
		first = first ? first : must_get(strdup(group));
		need_memory(rs_array_push(chosen, all->at[i]));
	}
	return EXIT_DONE;
}

enum exit_status unit_choose(const char *unit, const struct process_list *all,
			     struct process_list *chosen)
{
	RS_AUTO_FREE char *name = full_name(unit);
	enum exit_status status = choose_of_unit(name, false, all, chosen);

	return chosen->count > 0 ? status : choose_of_unit(name, true, all, chosen);
}
