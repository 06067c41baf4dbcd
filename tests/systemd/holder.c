/* Usage: holder PID SECONDS. Holds a process for so long, through the system's daemon. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "protocol/rootscan.h"

int main(int argc, char **argv)
{
	struct rootscan_capture_opts opts = { .size = sizeof opts, .max_pause_us = 60 * RS_SECOND };
	struct rootscan_client *client;

	if (argc != 3)
		return EXIT_FAILURE;
	int status = rootscan_connect(NULL, &client);

	if (status == 0)
		status = rootscan_suspend(client, (pid_t)strtol(argv[1], NULL, 10), &opts);
	if (status == 0) {
		sleep((unsigned)strtoul(argv[2], NULL, 10));
		status = rootscan_resume(client, NULL);
	}
	if (status < 0)
		fprintf(stderr, "holder: %s\n", rootscan_error(client));
	rootscan_close(client);
	return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
