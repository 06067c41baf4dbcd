/* Writing an image as a recording. */
#pragma once

#include "base/progress.h"
#include "librecord/format.h"
#include "libscan/subject.h"

struct rs_recording_plan {
	int fd;
	const char *release; /* of the program that writes */
	bool only_roots;
	size_t zstd_jobs; /* 0 for no compression */
	struct rs_provenance provenance;
	struct rs_progress *progress;
	struct rs_notes *notes; /* gets what was left out */
};

int rs_recording_write(struct rs_subject *subject, const struct rs_recording_plan *plan,
		       uint64_t *written, struct rs_error *err);
