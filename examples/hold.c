/* Holds a process while it prints its roots. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <rootscan.h>

int main(int argc, char **argv)
{
	struct rootscan_client *client;
	const struct rootscan_record *record;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: hold PID");
	int status = rootscan_connect(NULL, &client);

	if (status == 0)
		status = rootscan_suspend(client, (pid_t)strtol(argv[1], NULL, 10), NULL);
	if (status == 0)
		status = rootscan_ask_roots(client, NULL);
	while (status >= 0 && (status = rootscan_next(client, &record)) > 0)
		if (record->type == ROOTSCAN_RECORD_ROOT)
			printf("thread %d holds %#lx\n", record->root->tid, record->root->value);
		else if (record->type == ROOTSCAN_RECORD_NOTE)
			printf("note: %s\n", record->note->code);
	if (status < 0 || rootscan_resume(client, NULL) < 0)
		errx(EXIT_FAILURE, "%s", rootscan_error(client));
	rootscan_close(client);
}
