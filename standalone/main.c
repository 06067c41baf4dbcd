/* The single file of `make dist`. It is rootscand when it is called by that name. */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include "analyser/analyser.h"
#include "cli/run.h"
#include "daemon/daemon.h"

int main(int argc, char **argv)
{
	if (strcmp(program_invocation_short_name, "rootscand") != 0)
		return run_command_line(argc, argv);
	prctl(PR_SET_NAME, "rootscand"); /* and not "exe" */
	return rs_daemon_main(argc, argv, rs_analyser_serve);
}
