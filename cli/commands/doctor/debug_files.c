#include <elf.h>
#include <fcntl.h>
#include <ftw.h>

#include "base/util.h"
#include "cli/arguments/settings.h"
#include "cli/commands/doctor/checks.h"
#include "cli/output/status.h"
#include "cli/session/download.h"

enum {
	OPEN_FOLDERS = 16
};

static int stop_at_elf(const char *path, const struct stat *status, int type)
{
	RS_AUTO_CLOSE int fd = type == FTW_F && S_ISREG(status->st_mode)
				       ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
				       : -1;
	char magic[SELFMAG];

	return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static bool holds_elf(const char *folder)
{
	return ftw(folder, stop_at_elf, OPEN_FOLDERS) == 1;
}

struct check check_debug_files(bool of_process)
{
	const struct words *folders = &settings.debug_dirs;
	const char *obstacle = download_wanted() ? download_obstacle() : NULL;
	RS_AUTO_FREE char *places = formatted("%s", folders->count ? "" : "/usr/lib/debug, ");

	for (size_t i = 0; i < folders->count; i++) {
		RS_AUTO_FREE char *before = places;

		places = formatted("%s%s, ", before, folders->at[i]);
		if (!holds_elf(folders->at[i]))
			return check_says(
				CHECK_WARNING,
				"%s has no debug file that you may read; check --debug-dir",
				folders->at[i]);
	}
	if (settings.sysroot && of_process)
		return check_says(CHECK_WARNING,
				  "--sysroot finds the binaries of a core file, and a "
				  "process has its own; leave it out");
	if (settings.sysroot && !holds_elf(settings.sysroot))
		return check_says(CHECK_WARNING,
				  "%s has no program or library that you may read; check --sysroot",
				  settings.sysroot);
	if (obstacle)
		return check_says(CHECK_WARNING, "DEBUGINFOD_URLS is of no use: %s", obstacle);
	return check_says(CHECK_OK, "from %sbeside each program%s%s%s", places,
			  settings.sysroot ? ", under " : "",
			  settings.sysroot ? settings.sysroot : "",
			  download_wanted() ? ", and from DEBUGINFOD_URLS" : "");
}
