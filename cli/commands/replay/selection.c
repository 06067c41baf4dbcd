#include "cli/commands/replay/selection.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "cli/arguments/values.h"

#define SPACES " \t\r\n"

static bool ends_in(const char *name, const char *suffix)
{
	const char *dot = strrchr(name, '.');

	return dot && strcasecmp(dot, suffix) == 0;
}

/* A file that may be one counts, so that a broken one fails instead of vanishing. */
static bool is_recording(int folder, const char *name)
{
	struct stat file;
	Elf64_Ehdr header;

	if (fstatat(folder, name, &file, 0) == 0 && !S_ISREG(file.st_mode))
		return false;
	if (ends_in(name, ".core") || ends_in(name, ".zst"))
		return true;
	RS_AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);

	return fd < 0 || (read(fd, &header, sizeof header) == sizeof header &&
			  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static void drop_repeats(struct names *names)
{
	size_t kept = 0;

	for (size_t i = 0; i < names->count; i++) {
		if (kept > 0 && strcmp(names->at[kept - 1], names->at[i]) == 0)
			free(names->at[i]);
		else
			names->at[kept++] = names->at[i];
	}
	names->count = kept;
}

enum exit_status collection_list(const char *folder, struct names *names)
{
	DIR *listing = opendir(folder);

	if (!listing)
		return fail(EXIT_FAILED, "cannot list %s: %s; give a folder of recordings", folder,
			    strerror(errno));
	for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
		/* Results stand for their recording too, whose loss is then noticed. */
		bool results = ends_in(entry->d_name, RESULTS_SUFFIX);

		if (entry->d_name[0] == '.' ||
		    (!results && !is_recording(dirfd(listing), entry->d_name)))
			continue;
		char *name = strndup(entry->d_name, strlen(entry->d_name) -
							    (results ? strlen(RESULTS_SUFFIX) : 0));

		need_memory(name && rs_array_push(names, name));
	}
	closedir(listing);
	if (names->count == 0)
		return fail(EXIT_FAILED,
			    "%s holds no recording; make one with `rootscan record PID -o FILE`",
			    folder);
	rs_array_sort(names, compare_names);
	drop_repeats(names);
	return EXIT_DONE;
}

void collection_free(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->at[i]);
	rs_array_free(names);
}

static bool parse_selector(const char *item, struct selector *selector)
{
	const char *start = item + strspn(item, SPACES);
	size_t digits = strspn(start, "0123456789abcdefABCDEF");

	if (digits == HASH_DIGITS && !start[digits + strspn(start + digits, SPACES)]) {
		for (size_t i = 0; i < digits; i++)
			selector->hash[i] = (char)tolower(start[i]);
		return true;
	}
	const char *dash = strchr(item, '-');
	RS_AUTO_FREE char *before = must_get(strndup(item, strcspn(item, "-")));
	pid_t first, last;

	if (!parse_id(before, &first) || !parse_id(dash ? dash + 1 : before, &last))
		return false;
	selector->first = (uint64_t)first;
	selector->last = (uint64_t)last;
	return first <= last;
}

enum exit_status selection_parse(const char *text, size_t recordings, struct selection *selection)
{
	RS_AUTO_FREE char *list = must_get(strdup(text));
	char *rest = list;

	for (const char *item; (item = strsep(&rest, ",")) != NULL;) {
		struct selector selector = { 0 };

		if (!parse_selector(item, &selector))
			return fail(EXIT_USAGE,
				    "'%s' selects nothing; give numbers such as 1-5,9, or the %d "
				    "digits of a content hash",
				    item, HASH_DIGITS);
		if (selector.last > recordings)
			return fail(EXIT_USAGE, "'%s' is past the last recording; give 1 to %zu",
				    item, recordings);
		need_memory(rs_array_push(selection, selector));
	}
	return EXIT_DONE;
}

static bool has_number(const struct selector *selector, size_t number)
{
	return number >= selector->first && number <= selector->last;
}

bool selection_may_have(const struct selection *selection, size_t number)
{
	for (size_t i = 0; i < selection->count; i++)
		if (*selection->at[i].hash || has_number(&selection->at[i], number))
			return true;
	return selection->count == 0;
}

bool selection_has(struct selection *selection, size_t number, const char *hash)
{
	bool has = selection->count == 0;

	for (size_t i = 0; i < selection->count; i++) {
		struct selector *selector = &selection->at[i];

		if (has_number(selector, number) || (*hash && strcmp(selector->hash, hash) == 0))
			has = selector->found = true;
	}
	return has;
}

enum exit_status selection_check_found(const struct selection *selection)
{
	for (size_t i = 0; i < selection->count; i++)
		if (*selection->at[i].hash && !selection->at[i].found)
			return fail(EXIT_FAILED,
				    "no recording has the hash %s; replay all to see their hashes",
				    selection->at[i].hash);
	return EXIT_DONE;
}
