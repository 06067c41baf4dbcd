/* Writing a client's image to a recording. */
#pragma once

#include "cli/files/new_file.h"
#include "rootscan.h"

/* Each of these reports its own failure. */

/* Writes the file but does not commit it. `show`, if set, gets the notes and the summary. Gives
 * EXIT_INCOMPLETE if the recording is whole but the image was not. */
enum exit_status record_write(struct rootscan_client *client, const struct new_file *file,
			      uint64_t flags,
			      void (*show)(const struct rootscan_record *record, void *view),
			      void *view);

/* Opens, writes and commits `path`, and prints nothing else. A name in .zst is compressed. */
bool record_to_path(struct rootscan_client *client, const char *path);
