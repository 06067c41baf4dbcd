#include "cli/session/target.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "cli/arguments/values.h"
#include "cli/session/named.h"

/* A recording may have a program's name, and comes first; the program's own file does not. */
static bool is_program(const char *path, const struct stat *file)
{
	RS_AUTO_CLOSE int fd = S_ISREG(file->st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	Elf64_Ehdr header = { 0 };

	return fd >= 0 && read(fd, &header, sizeof header) > 0 &&
	       (memcmp(header.e_ident, "#!", 2) == 0 ||
		(memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type != ET_CORE));
}

enum exit_status target_parse(const char *operand, struct target *target)
{
	struct stat file;

	*target = (struct target){ 0 };
	if (parse_id(operand, &target->pid))
		return EXIT_DONE;
	if (!operand[strspn(operand, " \t\r\n")])
		return fail(EXIT_USAGE,
			    "the target is empty; give the id of a running process, or a file");
	if (!operand[strspn(operand, "0123456789 \t\r\n")])
		return fail(EXIT_USAGE, "'%s' is not a process id; give one id, as `ps` shows it",
			    operand);
	target->path = strcmp(operand, "-") == 0 ? "/dev/stdin" : operand;
	if (target->path != operand) /* it is read by its descriptor, also where there is no /dev */
		return EXIT_DONE;
	int absence = stat(target->path, &file) == 0 ? 0 : errno;

	if (!strchr(operand, '/') &&
	    (absence || S_ISDIR(file.st_mode) || is_program(operand, &file))) {
		enum exit_status status = process_named(operand, &target->pid);

		if (status != EXIT_DONE || target->pid != 0) {
			target->path = NULL;
			return status;
		}
	}
	if (!absence)
		return S_ISDIR(file.st_mode)
			       ? fail(EXIT_USAGE, "%s is a folder; give a recording or a core file",
				      operand)
			       : EXIT_DONE;
	if (absence != ENOENT || strpbrk(operand, "./"))
		return fail(EXIT_FAILED, "cannot open %s: %s; check the path", operand,
			    strerror(absence));
	return fail(EXIT_USAGE,
		    "'%s' is not a process id, and no process or file has that name; `ps -e` lists "
		    "the processes",
		    operand);
}

/* An option that was given and says how to stop a process, or NULL. */
static const char *option_for_process(void)
{
	if (settings.snapshot.given)
		return "--snapshot";
	if (settings.max_pause_us)
		return "--max-pause";
	if (settings.restart_timed_waits)
		return "--restart-timed-waits";
	if (settings.capture_flags & ROOTSCAN_CAPTURE_STREAM)
		return "--stream";
	return settings.unwind.index == UNWIND_EAGER ? "--unwind eager" : NULL;
}

enum exit_status target_check_options(const struct target *targets, size_t count)
{
	const char *option = option_for_process();
	size_t files = 0;

	for (size_t i = 0; i < count; i++)
		files += targets[i].path != NULL;
	if (option && files == count)
		return fail(EXIT_USAGE,
			    "%s says how to stop a process, and %s is a file; leave it out", option,
			    targets[0].path);
	if (files > 0 && (settings.capture_flags & ROOTSCAN_CAPTURE_ALL_MEMORY) &&
	    settings.threads.count > 0)
		return fail(EXIT_USAGE, "--all needs every thread; leave out --thread");
	if (settings.sysroot && files == 0)
		return fail(EXIT_USAGE,
			    "--sysroot finds the binaries of a core file, and a process "
			    "has its own; leave it out");
	return EXIT_DONE;
}
