#include "cli/commands/heap/files.h"

#include "base/util.h"
#include "base/write_all.h"
#include "cli/show/formats/formats.h"

static enum exit_status check_name(const struct heap_files *files, const char *option,
				   const char *name)
{
	const char *rival = files->take_stdout ? files->at[0].option : files->rival;

	if (rival && is_standard_output(name))
		return fail(EXIT_USAGE, "%s and %s both write to standard output; give %s a file",
			    rival, option, option);
	if (is_same_file(name, files->target.path))
		return fail(EXIT_USAGE, "%s would overwrite the target %s; give it another file",
			    option, name);
	if (files->count > 0 && is_same_file(name, files->at[0].file.name))
		return fail(EXIT_USAGE, "%s and %s both name %s; give each its own file",
			    files->at[0].option, option, name);
	return EXIT_DONE;
}

static enum exit_status add(struct heap_files *files, struct heap_file wanted, const char *name)
{
	enum exit_status status = name ? check_name(files, wanted.option, name) : EXIT_DONE;

	if (!name || status != EXIT_DONE)
		return status;
	files->take_stdout |= is_standard_output(name);
	status = new_file_open_binary(&wanted.file, name);
	files->at[files->count++] = wanted;
	return status;
}

enum exit_status heap_files_open(struct heap_files *files, const char *html, const char *pprof,
				 const char *rival)
{
	const struct heap_file page = { .option = "--html", .write = write_page };
	const struct heap_file profile = { .option = "--pprof", .write = write_pprof };

	*files = (struct heap_files){ .rival = rival };
	enum exit_status status = target_parse(settings.operands.at[0], &files->target);

	if (status == EXIT_DONE)
		status = add(files, page, html);
	return status == EXIT_DONE ? add(files, profile, pprof) : status;
}

static enum exit_status fill(const struct heap_file *wanted, const struct audit *audit)
{
	RS_AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	FILE *stream = must_get(open_memstream(&bytes, &size));

	wanted->write(stream, audit);
	need_memory(!ferror(stream) && fclose(stream) == 0);
	return new_file_outcome(&wanted->file, rs_write_all(wanted->file.fd, bytes, size));
}

enum exit_status heap_files_write(struct heap_files *files, const struct audit *audit)
{
	enum exit_status status = EXIT_DONE;

	for (size_t i = 0; status == EXIT_DONE && i < files->count; i++)
		status = fill(&files->at[i], audit);
	for (size_t i = 0; status == EXIT_DONE && i < files->count; i++)
		status = new_file_outcome(&files->at[i].file, new_file_commit(&files->at[i].file));
	return status;
}

void heap_files_close(struct heap_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		new_file_close(&files->at[i].file);
}
