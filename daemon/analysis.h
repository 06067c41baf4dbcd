/* What the analyser knows of its image, and one answer in the making. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "libclient/rootscan.h"
#include "libscan/subject.h"

struct rs_channel;

struct rs_analysis {
	struct rs_subject subject;
	struct rs_channel *client;
	struct rootscan_summary capture;      /* what every summary says of the capture */
	const struct rs_frames *eager_frames; /* one for each thread of the image, or NULL */
};

struct rs_answer {
	struct rs_analysis *analysis;
	/* Both start as the capture's, and are sent when the answering function has succeeded. */
	struct rs_notes notes;
	struct rootscan_summary summary;
	struct rs_error err; /* sent instead if it fails */
};

void rs_answer_begin(struct rs_answer *answer, struct rs_analysis *analysis);

/* Sends the notes and the summary, or the error if `status` is negative. Fails if it cannot. */
int rs_answer_end(struct rs_answer *answer, int status);

/* Queues a record: `body` is the public struct of `type`. */
int rs_answer_put(struct rs_answer *answer, enum rootscan_record_type type, const void *body);

int rs_answer_threads(struct rs_answer *answer, const struct rootscan_threads_opts *opts);
int rs_answer_roots(struct rs_answer *answer, const struct rootscan_roots_opts *opts);
