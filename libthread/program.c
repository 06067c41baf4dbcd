#include "libthread/program.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/util.h"
#include "libthread/proc.h"
#include "libthread/space.h"
#include "protocol/birth_table.h"

#define MOST_SEARCHED (4 * RS_MIB)

enum {
	PIECE = 65536,
	OVERLAP = 32 /* no name that is searched for is longer */
};

void rs_program_read(struct rs_program *program, pid_t tid)
{
	RS_AUTO_CLOSE int dir = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/%d", tid);
	RS_AUTO_CLOSE int words = rs_proc_open(dir, 0, "cmdline");
	char *command = program->command;

	*program = (struct rs_program){ 0 };
	if (readlinkat(dir, "exe", program->path, sizeof program->path - 1) < 0)
		program->path[0] = '\0';
	ssize_t length = rs_proc_read_all(words, command, RS_COMMAND_SIZE - 1);

	program->first_word = strlen(command);
	for (ssize_t i = 0; i < length - 1; i++)
		if (command[i] == '\0')
			command[i] = ' ';
	if (length == RS_COMMAND_SIZE - 1)
		memset(command + length - 3, '.', 3);
}

static bool matches_an_end(const char *pattern, const char *path)
{
	while (fnmatch(pattern, path, FNM_PATHNAME) != 0) {
		path = strchr(path, '/');
		if (!path++)
			return false;
	}
	return true;
}

bool rs_program_matches(const struct rs_program *program, const char *pattern)
{
	char word[RS_COMMAND_SIZE] = "";

	memcpy(word, program->command, program->first_word);
	if (strncmp(pattern, "./", 2) == 0)
		pattern += 2;
	return matches_an_end(pattern, program->path) || matches_an_end(pattern, word);
}

static bool read_mappings(struct rs_space *space, pid_t tid)
{
	struct rs_error ignored;

	return rs_space_open(space, tid) == 0 && rs_space_read_mappings(space, &ignored) == RS_OK &&
	       space->mappings.count > 0;
}

static bool is_in_system_folder(const char *path)
{
	static const char *const folders[] = { "/bin/",     "/sbin/",      "/lib/",
					       "/lib64/",   "/usr/bin/",   "/usr/sbin/",
					       "/usr/lib/", "/usr/lib64/", "/usr/libexec/" };

	for (size_t i = 0; i < RS_COUNT(folders); i++)
		if (strncmp(path, folders[i], strlen(folders[i])) == 0)
			return true;
	return false;
}

static bool is_users_code(const char *path)
{
	return !is_in_system_folder(path) && !strstr(path, "/" RS_PRELOAD_NAME);
}

bool rs_program_is_systems(pid_t tid)
{
	RS_CLEANUP(rs_space_close) struct rs_space space = RS_NO_SPACE;

	if (!read_mappings(&space, tid))
		return false;
	for (const struct rs_mapping *mapping = space.mappings.at;
	     mapping < rs_array_end(&space.mappings); mapping++)
		if ((mapping->access & RS_EXECUTE) && rs_mapping_has_file(mapping) &&
		    is_users_code(mapping->name))
			return false;
	return true;
}

struct name {
	const char *text;
	size_t length;
	int meaning;
};

#define NAME(text, meaning)                     \
	{                                       \
		text, sizeof(text) - 1, meaning \
	}

/* The greatest meaning of the names in the file's first `size` bytes, or 0. */
static int search(int file, uint64_t size, const struct name *names, size_t count)
{
	char piece[PIECE + OVERLAP];
	int meaning = 0;

	size = rs_min(size, MOST_SEARCHED);
	for (uint64_t at = 0; at < size; at += PIECE) {
		ssize_t length = pread(file, piece, rs_min(sizeof piece, size - at), (off_t)at);

		for (size_t i = 0; length > 0 && i < count; i++)
			if (names[i].meaning > meaning &&
			    memmem(piece, (size_t)length, names[i].text, names[i].length))
				meaning = names[i].meaning;
	}
	return meaning;
}

/* .assume.names-first: a program's first mapping has the names of its libraries and dynamic
 * symbols. Were that false, a debugger or sanitizer would find its process traced already, and a
 * plugin that is loaded late and unloaded again would be missed. */
static int search_program(pid_t pid, const struct name *names, size_t count)
{
	RS_CLEANUP(rs_space_close) struct rs_space space = RS_NO_SPACE;
	RS_AUTO_CLOSE int file = rs_proc_open(AT_FDCWD, 0, "/proc/%d/exe", pid);

	if (!read_mappings(&space, pid))
		return 0;
	return search(file, rs_range_size(space.mappings.at[0].range), names, count);
}

enum rs_ptrace_use rs_program_ptrace_use(pid_t pid)
{
	static const struct name names[] = { NAME("\0libasan.so", RS_PTRACE_ON_ITSELF),
					     NAME("\0liblsan.so", RS_PTRACE_ON_ITSELF),
					     NAME("\0libclang_rt.asan", RS_PTRACE_ON_ITSELF),
					     NAME("\0__interceptor_malloc\0", RS_PTRACE_ON_ITSELF),
					     NAME("\0ptrace\0", RS_PTRACE_ON_OTHERS) };

	return (enum rs_ptrace_use)search_program(pid, names, RS_COUNT(names));
}

/* A name may be stored as the end of a longer one. */
static const struct name loaders[] = { NAME("dlopen\0", RS_CODE_HOST),
				       NAME("dlmopen\0", RS_CODE_HOST) };

enum rs_code_kind rs_program_code(pid_t pid)
{
	if (!rs_program_is_systems(pid))
		return RS_CODE_USERS;
	return (enum rs_code_kind)search_program(pid, loaders, RS_COUNT(loaders));
}

enum rs_code_kind rs_program_library_code(pid_t tid, int fd, struct rs_range code)
{
	char entry[64];
	char library[PATH_MAX] = "";
	struct stat status;

	snprintf(entry, sizeof entry, "/proc/%d/fd/%d", tid, fd);
	if (readlinkat(AT_FDCWD, entry, library, sizeof library - 1) < 0)
		return RS_CODE_SYSTEMS;
	if (is_users_code(library))
		return RS_CODE_USERS;
	/* The C library has those names because it defines them. */
	if (!is_in_system_folder(library) || strstr(library, "/libc.so.") ||
	    fstatat(AT_FDCWD, entry, &status, 0) < 0 || !S_ISREG(status.st_mode))
		return RS_CODE_SYSTEMS;
	RS_AUTO_CLOSE int file = rs_proc_open(AT_FDCWD, O_NONBLOCK, "/proc/%d/fd/%d", tid, fd);

	/* The names precede the code, or share its mapping. */
	return (enum rs_code_kind)search(file, code.start ? code.start : code.end, loaders,
					 RS_COUNT(loaders));
}

bool rs_program_gives_rights(struct rs_program *program, pid_t pid, uint64_t address)
{
	RS_CLEANUP(rs_space_close) struct rs_space space = RS_NO_SPACE;
	char name[sizeof program->path] = "";
	char path[sizeof name + 32];
	struct stat file;

	if (rs_space_open(&space, pid) == 0)
		rs_space_touch(&space, address, name, sizeof name - 1);
	snprintf(path, sizeof path, "/proc/%d/%s/%s", pid, name[0] == '/' ? "root" : "cwd", name);
	if (fstatat(AT_FDCWD, path, &file, 0) < 0 || !S_ISREG(file.st_mode) ||
	    !(((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
	      ((file.st_mode & S_ISGID) && file.st_gid != getegid()) ||
	      getxattr(path, "security.capability", NULL, 0) > 0))
		return false;
	*program = (struct rs_program){ 0 };
	snprintf(program->path, sizeof program->path, "%s", name);
	snprintf(program->command, sizeof program->command, "%s", name);
	return true;
}
