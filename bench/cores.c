#include "bench/cores.h"

#include <err.h>
#include <stdbool.h>

#include "base/util.h"
#include "bench/child.h"

/* gdb warns of pages that no core can hold, so its words are shown only if it fails. */
#define QUIETLY "said=$(\"$@\" 2>&1) || { echo \"$said\" >&2; exit 1; }"

static char file[] = P_tmpdir "/rootscan-bench-XXXXXX";

static void remove_file(void)
{
	unlink(file);
}

const char *core_file(void)
{
	static bool made;

	if (!made) {
		int fd = mkstemp(file);

		if (fd < 0 || close(fd) < 0 || atexit(remove_file) != 0)
			err(EXIT_FAILURE, "cannot make a file in " P_tmpdir);
	}
	made = true;
	return file;
}

void core_file_empty(void)
{
	if (truncate(core_file(), 0) < 0)
		err(EXIT_FAILURE, "cannot empty %s", file);
}

void gcore(const char *pid_text)
{
	char command[sizeof file + 8];

	snprintf(command, sizeof command, "gcore %s", core_file());
	free(run_for_last_line(ARGV("sh", "-c", QUIETLY, "sh", "gdb", "-nx", "-batch-silent",
				    "-iex", "set debuginfod enabled off", "-iex",
				    "set source open off", "--readnever", "-p", pid_text, "-ex",
				    command, "-ex", "detach"),
			       0));
}
