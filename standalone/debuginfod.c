#include "cli/session/debuginfod.h"

const char *debuginfod_load(struct debuginfod *calls)
{
	(void)calls;
	return "the single file has no debuginfod client; use rootscan's package or `make "
	       "install`, "
	       "or fetch the files and give --debug-dir";
}
