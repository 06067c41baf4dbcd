/* Reading an image from a recording, or from a core file of the kernel's or of gdb's. */
#pragma once

#include "base/progress.h"
#include "librecord/format.h"

struct rs_file_facts {
	bool recording;
	struct rs_provenance provenance;
	uint64_t content_hash; /* the same however the file is compressed */
};

struct rs_file_plan {
	int fd;
	uint64_t room; /* for the image and its analysis; if it would not do, the image is streamed
			*/
	size_t jobs;
	struct rs_progress *progress; /* or NULL */
	/* If set, gives an empty file on a disk that nobody else can reach, or -1. */
	int (*open_scratch)(void *context);
	void *context;
};

/* Fills an empty image. Free it after a failure too. */
int rs_file_read(const struct rs_file_plan *plan, struct rs_image *image,
		 struct rs_file_facts *facts, struct rs_error *err);

/* The note that says what the image's file has lost, or NULL. */
const struct rs_note *rs_file_loss(const struct rs_image *image);
