#include "cli/commands/watch/recordings.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/session/record_file.h"

enum {
	DEFAULT_KEEP = 3
};

enum exit_status recordings_check(const struct recordings *recordings)
{
	if (!recordings->folder != !recordings->above)
		return fail(EXIT_USAGE, "--record-above and --record-to go together; give both");
	if (!recordings->folder)
		return recordings->keep ? fail(EXIT_USAGE, "--keep counts recordings; add "
							   "--record-above SIZE --record-to DIR")
					: EXIT_DONE;
	if (access(recordings->folder, W_OK | X_OK) != 0)
		return fail(
			EXIT_FAILED,
			"cannot record to %s: %s; give --record-to a folder that you may write to",
			recordings->folder, strerror(errno));
	return EXIT_DONE;
}

/* Another file may have taken the name, and even the inode's number. */
static bool is_as_written(const struct recording *recording)
{
	const struct stat *then = &recording->written;
	struct stat now;

	return lstat(recording->path, &now) == 0 && now.st_dev == then->st_dev &&
	       now.st_ino == then->st_ino && now.st_size == then->st_size &&
	       now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static void remove_oldest(struct recordings *recordings)
{
	struct recording *oldest = recordings->at;

	if (is_as_written(oldest) && unlink(oldest->path) != 0)
		fail(EXIT_FAILED, "cannot remove %s: %s; remove it by hand", oldest->path,
		     strerror(errno));
	free(oldest->path);
	memmove(oldest, oldest + 1, --recordings->count * sizeof *oldest);
}

/* The names of one process's files sort by time. */
static char *new_path(const char *folder, const struct rootscan_summary *summary)
{
	time_t seconds = (time_t)(summary->captured_at_us / RS_SECOND);
	struct tm parts = { 0 };
	char when[32];

	gmtime_r(&seconds, &parts);
	strftime(when, sizeof when, "%Y%m%dT%H%M%S", &parts);
	return formatted("%s/rootscan-%d-%s.%06" PRIu64 "Z.core.zst", folder, summary->pid, when,
			 summary->captured_at_us % RS_SECOND);
}

const char *recordings_add(struct recordings *recordings, struct rootscan_client *client,
			   const struct rootscan_summary *summary)
{
	struct recording recording = { .path = new_path(recordings->folder, summary) };

	if (!record_to_path(client, recording.path)) {
		free(recording.path);
		return NULL;
	}
	/* If this fails, the file never counts as ours, and stays. */
	lstat(recording.path, &recording.written);
	need_memory(rs_array_push(recordings, recording));
	if (recordings->count > (recordings->keep ? recordings->keep : DEFAULT_KEEP))
		remove_oldest(recordings);
	return recording.path;
}
