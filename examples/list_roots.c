/* Prints the roots of a process. It compiles as C and as C++:
 *
 *	cc list_roots.c $(pkg-config --cflags --libs rootscan) -o list_roots
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <rootscan.h>

static void print(const struct rootscan_record *record)
{
	if (record->type == ROOTSCAN_RECORD_ROOT)
		printf("thread %d holds %#" PRIx64 "\n", record->root->tid, record->root->value);
	else if (record->type == ROOTSCAN_RECORD_NOTE)
		printf("note: %s\n", record->note->code);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		printf("%" PRIu64 " roots, %s\n", record->summary->roots,
		       record->summary->complete ? "complete" : "incomplete");
}

int main(int argc, char **argv)
{
	char *end = NULL;
	long pid = argc == 2 ? strtol(argv[1], &end, 10) : 0;

	if (pid <= 0 || pid > INT32_MAX || *end != '\0') {
		fputs("Usage: list_roots PID\n", stderr);
		return EXIT_FAILURE;
	}
	struct rootscan_client *client;
	const struct rootscan_record *record;
	int status = rootscan_connect(NULL, &client);

	if (status == 0)
		status = rootscan_capture(client, (pid_t)pid, NULL);
	if (status == 0)
		status = rootscan_ask_roots(client, NULL);
	while (status >= 0 && (status = rootscan_next(client, &record)) > 0)
		print(record);
	if (status < 0)
		fprintf(stderr, "list_roots: %s\n", rootscan_error(client));
	rootscan_close(client);
	return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
