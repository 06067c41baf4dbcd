/* Reading an image from a recording, or from a core file of the kernel's or of gdb's. */
#pragma once

#include "base/progress.h"
#include "librecord/format.h"

struct rs_file_facts {
	bool recording;
	struct rs_provenance provenance;
	uint64_t content_hash; /* the same however the file is compressed */
};

/* Fills an empty image, which then takes at most about `most_bytes`. Free it after a failure too.
 */
int rs_file_read(int fd, uint64_t most_bytes, struct rs_progress *progress, struct rs_image *image,
		 struct rs_file_facts *facts, struct rs_error *err);

/* The note that says what the image's file has lost, or NULL. */
const struct rs_note *rs_file_loss(const struct rs_image *image);
