#include "cli/show/formats/exports.h"

#include "base/util.h"
#include "base/write_all.h"
#include "cli/output/text.h"
#include "cli/session/session.h"

static const char *const options[EXPORT_FORMATS] = { "--html", "--pprof" };

static enum exit_status check_name(const struct exports *exports, size_t format,
				   const struct target *target)
{
	const char *option = options[format];
	const char *name = exports->names[format];

	if (exports->on_stdout && is_standard_output(name))
		return fail(EXIT_USAGE, "%s and %s both write to standard output; give %s a file",
			    exports->on_stdout, option, option);
	if (is_same_file(name, target->path))
		return fail(EXIT_USAGE, "%s would overwrite the target %s; give it another file",
			    option, name);
	for (size_t i = 0; i < settings.suppressions.count; i++)
		if (is_same_file(name, settings.suppressions.at[i]))
			return fail(
				EXIT_USAGE,
				"%s would overwrite the suppressions in %s; give it another file",
				option, name);
	for (size_t other = 0; other < format; other++)
		if (is_same_file(name, exports->names[other]))
			return fail(EXIT_USAGE, "%s and %s both name %s; give each its own file",
				    options[other], option, name);
	return EXIT_DONE;
}

static enum exit_status open_one(struct exports *exports, size_t format,
				 const struct target *target)
{
	enum exit_status status = check_name(exports, format, target);

	if (status != EXIT_DONE)
		return status;
	if (is_standard_output(exports->names[format]))
		exports->on_stdout = options[format];
	return new_file_open_binary(&exports->files[format], exports->names[format]);
}

enum exit_status exports_open(struct exports *exports)
{
	struct target target;

	if (settings.json && exports->folded)
		return fail(EXIT_USAGE,
			    "--json and --folded both write to standard output; leave one out");
	if (exports->folded)
		make_private_if_empty(STDOUT_FILENO);
	exports->on_stdout = settings.json ? "--json" : exports->folded ? "--folded" : NULL;
	enum exit_status status = target_parse(settings.operands.at[0], &target);

	for (size_t i = 0; status == EXIT_DONE && i < EXPORT_FORMATS; i++)
		if (exports->names[i])
			status = open_one(exports, i, &target);
	return status;
}

static enum exit_status fill(const struct new_file *file, size_t format,
			     const struct profile *profile, const struct audit *audit)
{
	RS_AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	FILE *stream = must_get(open_memstream(&bytes, &size));

	if (format == EXPORT_PAGE)
		write_page(stream, audit);
	else
		write_pprof(stream, profile);
	need_memory(!ferror(stream) && fclose(stream) == 0);
	return new_file_outcome(file, rs_write_all(file->fd, bytes, size));
}

enum exit_status exports_write(struct exports *exports, const struct profile *profile,
			       const struct audit *audit)
{
	struct new_file *files = exports->files;
	enum exit_status status = EXIT_DONE;

	for (size_t i = 0; status == EXIT_DONE && i < EXPORT_FORMATS; i++)
		if (exports->names[i])
			status = fill(&files[i], i, profile, audit);
	for (size_t i = 0; status == EXIT_DONE && i < EXPORT_FORMATS; i++)
		if (exports->names[i])
			status = new_file_outcome(&files[i], new_file_commit(&files[i]));
	if (status != EXIT_DONE || settings.json || !exports->on_stdout)
		return status;
	if (exports->folded)
		write_folded(stdout, profile);
	for (size_t i = 0; i < profile->notes->count; i++)
		session_warn_of(&profile->notes->at[i]);
	return EXIT_DONE;
}

void exports_mention(const struct exports *exports)
{
	for (size_t i = 0; i < EXPORT_FORMATS; i++)
		if (exports->names[i])
			text_line("Wrote %s.", exports->names[i]);
}

void exports_close(struct exports *exports)
{
	for (size_t i = 0; i < EXPORT_FORMATS; i++)
		new_file_close(&exports->files[i]);
}
