/* What a recording keeps of the modules' files, so that it needs none of them. */
#pragma once

#include "base/bytes.h"
#include "libscan/subject.h"

struct rs_gathering {
	/* The image's memory and the modules' pages. Present ones without bytes are still to be
	 * read. */
	struct rs_memory memory;
	struct rs_attachments attachments;
	struct {
		RS_ARRAY_OF(struct rs_bytes);
	} made; /* what some of those point into */
};

/* With `only_roots`, keeps what the questions about threads and roots read. Free after a failure
 * too. */
int rs_gather(struct rs_gathering *gathering, struct rs_subject *subject, bool only_roots,
	      struct rs_notes *notes, struct rs_error *err);
void rs_gathering_free(struct rs_gathering *gathering);
