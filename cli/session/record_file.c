#include "cli/session/record_file.h"

#include <string.h>

#include "cli/session/session.h"

static int ask(struct rootscan_client *client, const struct new_file *file, uint64_t flags)
{
	const char *suffix = strrchr(file->name, '.');
	const struct rootscan_record_opts opts = {
		.size = sizeof opts,
		.flags = flags |
			 (suffix && strcasecmp(suffix, ".zst") == 0 ? ROOTSCAN_RECORDING_ZSTD : 0),
	};

	return rootscan_ask_record(client, file->fd, &opts);
}

enum exit_status record_write(struct rootscan_client *client, const struct new_file *file,
			      uint64_t flags,
			      void (*show)(const struct rootscan_record *record, void *view),
			      void *view)
{
	const struct rootscan_record *record;
	bool complete = false;
	int rc = ask(client, file, flags);

	/* To the end even if standard output fails, or a part would pass for the whole. */
	while (rc >= 0 && (rc = session_next(client, &record)) > 0) {
		if (show)
			show(record, view);
		if (record->type == ROOTSCAN_RECORD_SUMMARY)
			complete = record->summary->complete;
	}
	return rc == 0 && !complete ? EXIT_INCOMPLETE : session_outcome(client, rc);
}

bool record_to_path(struct rootscan_client *client, const char *path)
{
	RS_CLEANUP(new_file_close) struct new_file file = { 0 };

	return new_file_open_binary(&file, path) == EXIT_DONE &&
	       !is_failure(record_write(client, &file, 0, NULL, NULL)) &&
	       new_file_outcome(&file, new_file_commit(&file)) == EXIT_DONE;
}
