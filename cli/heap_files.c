#include "cli/heap_files.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "cli/heap_formats.h"
#include "cli/output.h"

static bool is_one_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_stdout(const char *name)
{
	struct stat file, out;

	return strcmp(name, "-") == 0 ||
	       (stat(name, &file) == 0 && !S_ISCHR(file.st_mode) &&
		fstat(STDOUT_FILENO, &out) == 0 && is_one_inode(&file, &out));
}

/* Also for two spellings of a file that is not there yet. */
static bool is_same_place(const char *first, const char *second)
{
	RS_AUTO_FREE char *a = strdup(first);
	RS_AUTO_FREE char *b = strdup(second);
	struct stat folder_a, folder_b;

	need_memory(a && b);
	return is_same_file(first, second) ||
	       (strcmp(basename(a), basename(b)) == 0 && stat(dirname(a), &folder_a) == 0 &&
		stat(dirname(b), &folder_b) == 0 && is_one_inode(&folder_a, &folder_b));
}

/* As the shell's ">" would leave it. A page that root has made must open in a user's browser. */
static void give_usual_access(const struct new_file *file)
{
	mode_t mask = umask(0);
	struct stat old;

	umask(mask);
	if (stat(file->path, &old) != 0)
		fchmod(file->fd, DEFFILEMODE & ~mask);
	else if (fchown(file->fd, old.st_uid, old.st_gid) == 0)
		fchmod(file->fd, old.st_mode & DEFFILEMODE);
}

static enum exit_status check_name(const struct heap_files *files, const struct settings *settings,
				   const char *option, const char *name)
{
	const char *rival = settings->json ? "--json" : settings->folded ? "--folded" : NULL;

	if (files->take_stdout)
		rival = files->at[0].option;
	if (rival && is_stdout(name))
		return fail(EXIT_USAGE, "%s and %s both write to standard output; give %s a file",
			    rival, option, option);
	if (is_same_file(name, files->target.path))
		return fail(EXIT_USAGE, "%s would overwrite the target %s; give it another file",
			    option, name);
	if (files->count > 0 && is_same_place(name, files->at[0].file.name))
		return fail(EXIT_USAGE, "%s and %s both name %s; give each its own file",
			    files->at[0].option, option, name);
	return EXIT_DONE;
}

static enum exit_status add(struct heap_files *files, const struct settings *settings,
			    struct heap_file wanted, const char *name)
{
	enum exit_status status =
		name ? check_name(files, settings, wanted.option, name) : EXIT_DONE;

	if (!name || status != EXIT_DONE)
		return status;
	files->take_stdout |= is_stdout(name);
	status = new_file_open(&wanted.file, name);
	if (status == EXIT_DONE && wanted.file.path)
		give_usual_access(&wanted.file);
	files->at[files->count++] = wanted;
	return status;
}

enum exit_status heap_files_open(struct heap_files *files, const struct settings *settings)
{
	const struct heap_file page = { .option = "--html", .write = write_page };
	const struct heap_file profile = { .option = "--pprof", .write = write_pprof };

	*files = (struct heap_files){ 0 };
	enum exit_status status = target_parse(settings->operands.at[0], &files->target);

	if (status == EXIT_DONE)
		status = add(files, settings, page, settings->html);
	return status == EXIT_DONE ? add(files, settings, profile, settings->pprof) : status;
}

static enum exit_status fill(const struct heap_file *wanted, const struct audit *audit)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&bytes, &size);

	need_memory(stream != NULL);
	wanted->write(stream, audit);
	need_memory(!ferror(stream) && fclose(stream) == 0);
	enum exit_status status = new_file_write(&wanted->file, bytes, size);

	free(bytes);
	return status;
}

enum exit_status heap_files_write(struct heap_files *files, const struct audit *audit)
{
	enum exit_status status = EXIT_DONE;

	for (size_t i = 0; status == EXIT_DONE && i < files->count; i++)
		status = fill(&files->at[i], audit);
	for (size_t i = 0; status == EXIT_DONE && i < files->count; i++)
		status = new_file_commit(&files->at[i].file);
	return status;
}

void heap_files_close(struct heap_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		new_file_close(&files->at[i].file);
}
