#include "cli/files/rules_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/util.h"
#include "cli/output/names.h"

#define HEADER "# Leaks that `rootscan leaks --suppressions FILE` does not report.\n"
#define SHORTEN "join rules with ranges and *, as in size=32-64"

enum {
	MOST_BYTES = ROOTSCAN_MAX_SUPPRESSIONS_SIZE,
	MOST_KIB = MOST_BYTES / 1024
};

static void rules_free(struct rules *rules)
{
	rs_array_free(rules);
}

static void append(struct rules *rules, const char *text, size_t length)
{
	need_memory(rs_array_reserve(rules, rules->count + length + 1));
	memcpy(rules->at + rules->count, text, length);
	rules->count += length;
	rules->at[rules->count] = '\0';
}

static void append_string(struct rules *rules, const char *text)
{
	append(rules, text, strlen(text));
}

static void end_line(struct rules *rules)
{
	if (rules->count > 0 && !strchr("\r\n", rules->at[rules->count - 1]))
		append_string(rules, "\n");
}

/* Reads until the end or the limit is passed, so a pipe will do. Returns 0 or an errno. */
static int read_bytes(const char *path, struct rules *file)
{
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	char bytes[BUFSIZ];
	ssize_t length = 0;

	if (fd < 0)
		return errno;
	while (file->count <= MOST_BYTES && (length = read(fd, bytes, sizeof bytes)) > 0)
		append(file, bytes, (size_t)length);
	return length < 0 ? errno : 0;
}

static size_t line_of(const char *text, const char *place)
{
	size_t line = 1;

	for (; text < place; text++)
		line += *text == '\n' || (*text == '\r' && text[1] != '\n');
	return line;
}

static enum exit_status load(struct rootscan_client *client, const char *path, struct rules *file)
{
	append_string(file, "");
	int reason = read_bytes(path, file);

	if (reason)
		return fail(EXIT_USAGE, "cannot read %s: %s; %s", path, strerror(reason),
			    fix_for(reason, "give a suppression file"));
	const char *text = file->at;
	const char *nul = memchr(text, '\0', file->count);

	if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
		return fail(EXIT_USAGE, "%s is in UTF-16; save it as UTF-8", path);
	if (nul)
		return fail(EXIT_USAGE,
			    "%s, line %zu: a NUL byte, as in a binary file or in UTF-16; give text "
			    "in UTF-8",
			    path, line_of(text, nul));
	if (file->count > MOST_BYTES)
		return fail(EXIT_USAGE, "%s has more than %d KiB; " SHORTEN, path, MOST_KIB);
	if (rootscan_check_suppressions(client, text) < 0)
		return fail(EXIT_USAGE, "%s, %s", path, rootscan_error(client));
	return EXIT_DONE;
}

static enum exit_status append_file(struct rootscan_client *client, const char *path,
				    struct rules *rules)
{
	RS_CLEANUP(rules_free) struct rules file = { 0 };
	enum exit_status status = load(client, path, &file);

	if (status != EXIT_DONE)
		return status;
	end_line(rules);
	append(rules, file.at, file.count);
	if (rules->count > MOST_BYTES)
		return fail(EXIT_USAGE,
			    "with %s, the suppression files have more than %d KiB; " SHORTEN, path,
			    MOST_KIB);
	return EXIT_DONE;
}

enum exit_status rules_read(struct rootscan_client *client, const struct words *paths,
			    struct rules *rules)
{
	enum exit_status status = EXIT_DONE;

	for (size_t i = 0; status == EXIT_DONE && i < paths->count; i++)
		status = append_file(client, paths->at[i], rules);
	if (status != EXIT_DONE)
		rules_free(rules);
	return status;
}

void rules_add_group(struct rules *rules, const struct rootscan_group *group)
{
	RS_AUTO_FREE char *line =
		formatted("%s  # %" PRIu64 " %s, %" PRIu64 " bytes in all\n", group->suppression,
			  group->blocks, state_name(group->state), group->bytes);

	append_string(rules, line);
}

static bool has_old_rules(const struct new_file *file)
{
	return !file->is_stream && access(file->name, F_OK) == 0;
}

enum exit_status rules_check_destination(struct rootscan_client *client,
					 const struct new_file *file)
{
	RS_CLEANUP(rules_free) struct rules text = { 0 };

	return has_old_rules(file) ? load(client, file->name, &text) : EXIT_DONE;
}

/* Whether a line of `text` has these words and no more, but for a comment. */
static bool has_rule(const char *text, const char *rule, size_t length)
{
	const char *end = text + strlen(text);

	for (const char *at = text; (at = memmem(at, (size_t)(end - at), rule, length)); at++) {
		const char *rest = at + length + strspn(at + length, " \t");

		if ((at == text || strchr("\r\n", at[-1])) && strchr("#\r\n", *rest))
			return true;
	}
	return false;
}

/* Stops once the text is past the limit. Returns the number of lines added. */
static size_t merge(struct rules *text, const struct rules *rules)
{
	const char *newline = strstr(text->at, "\r\n") ? "\r\n" : "\n";
	size_t added = 0;

	for (size_t at = 0; at < rules->count && text->count <= MOST_BYTES;) {
		const char *line = rules->at + at;
		size_t length = strcspn(line, "\n");
		const char *comment = memrchr(line, '#', length);

		at += length + 1;
		if (comment && has_rule(text->at, line, (size_t)(comment - line) - strlen("  ")))
			continue;
		end_line(text);
		append(text, line, length);
		append_string(text, newline);
		added++;
	}
	return added;
}

enum exit_status rules_write(struct rootscan_client *client, struct new_file *file,
			     const struct rules *rules, size_t *added)
{
	RS_CLEANUP(rules_free) struct rules text = { 0 };
	RS_AUTO_CLOSE int folder =
		file->is_stream ? -1 : open(file->place.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* So that two runs at once lose none of each other's rules. Some network file systems have
	 * no locks, and the file is still replaced whole. */
	if (folder >= 0)
		flock(folder, LOCK_EX);
	bool exists = has_old_rules(file);

	append_string(&text, exists ? "" : HEADER);
	if (exists && load(client, file->name, &text) != EXIT_DONE)
		return EXIT_FAILED;
	*added = merge(&text, rules);
	if (text.count > MOST_BYTES)
		return fail(EXIT_FAILED, "%s would pass %d KiB, and was not changed; " SHORTEN,
			    file->name, MOST_KIB);
	if (rootscan_check_suppressions(client, text.at) < 0)
		return fail(EXIT_FAILED, "%s was not changed, as it would be wrong in %s",
			    file->name, rootscan_error(client));
	if (exists && *added == 0)
		return EXIT_DONE;
	/* Where both go to one place, the rules follow the report. */
	fflush(stdout);
	return new_file_outcome(file, new_file_fill(file, text.at, text.count));
}
