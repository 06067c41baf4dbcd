/* All that passes between a tracer and its analyser: the handover, and then the messages beside the
 * client's that the tracer passes on. The tracer trusts none of them: an analyser has parsed a
 * target's memory. */
#pragma once

#include "base/progress.h"
#include "base/range.h"
#include "protocol/channel.h"
#include "protocol/probe_points.h"

struct rs_frames;
struct rs_image;

/* What an analyser leaves for that of the next capture. The tracer keeps it unread. */
struct rs_memo {
	uint64_t words[4];
};

/* What an analyser inherits by fork. */
struct rs_handover {
	struct rs_image *image;
	struct rs_channel *client;
	struct rs_channel *link;
	struct rs_progress progress;
	size_t jobs;      /* the most threads to work on */
	int child_memory; /* the descriptor that a fork's image is streamed through; or -1 */

	/* If set, the image is empty, and is to be read from the client's file. */
	const struct rootscan_open_opts *open;

	struct rootscan_summary summary;      /* of all captures so far */
	const struct rs_frames *eager_frames; /* one for each thread of the image, or NULL */
	bool held;                            /* the capture began a hold */
	bool some_threads;                    /* only those that were selected are in the image */

	bool wants_probes;  /* the image is only for finding them: send RS_LINK_PROBES */
	bool sampled;       /* the image ends the window that followed */
	bool may_recapture; /* the tracer would grant RS_LINK_RECAPTURE */
	/* What the client asked for, of ROOTSCAN_CAPTURE_PRECISE and _CALLS, and only a hold may
	 * give. If anything, that is granted with `hold` too. */
	uint64_t may_hold_for;
	uint64_t paused_us;     /* for this capture */
	uint64_t pause_left_us; /* for all further ones together */
	struct rs_memo memo;    /* zero at the first capture */
};

/* An analyser's main function, which runs in the sandbox. */
typedef void rs_analyser_main(const struct rs_handover *handover);

enum rs_link_type {
	/* struct rs_link_done: the answer has been sent in full */
	RS_LINK_DONE = RS_MESSAGE_INTERNAL,
	RS_LINK_RECAPTURE, /* struct rs_link_recapture, instead of the answer to a capture */
	RS_LINK_FETCH,     /* struct rs_range, of at most RS_LINK_MOST_BYTES */
	RS_LINK_PAGES,     /* struct rs_link_pages: the tracer's reply to that */
	RS_LINK_PEEK,      /* as RS_LINK_FETCH, but of the process as it runs on */
	RS_LINK_RELEASE,   /* struct rs_link_release, both ways: ends the analyser's own hold */
	RS_LINK_LOST,      /* struct rs_link_done, instead of an answer: the child cannot be read */
	RS_LINK_RENEW,     /* struct rs_link_renew, from the tracer: answered as a capture is */
	RS_LINK_PROBES,    /* struct rs_link_probes, instead of the answer to a capture */
};

enum {
	RS_LINK_MOST_BYTES = RS_MAX_MESSAGE / 2,
	RS_LINK_MOST_RANGES = 32768
};

struct rs_link_done {
	int32_t status;
};

struct rs_link_recapture {
	const struct rs_range *ranges; /* to copy in addition */
	size_t range_count;
	const struct rs_memo *memo;
	size_t memo_count; /* 1 */
	uint32_t hold;     /* 1 if the process is to stay stopped until RS_LINK_RELEASE */
};

struct rs_link_probes {
	const struct rs_probe_point *points;
	size_t point_count;
	const struct rs_memo *memo;
	size_t memo_count; /* 1 */
};

struct rs_link_release {
	uint64_t pause_us; /* of all stops so far */
	uint64_t pause_left_us;
};

/* The image of another hold. It lies in memory that both have at one address. */
struct rs_link_renew {
	uint64_t handover;     /* the address of one, whose `image` has no files */
	uint32_t same_modules; /* 1 if no module can have changed */
};

struct rs_link_pages {
	const uint8_t *bytes;
	size_t size;
	uint32_t hold_ended;
};

int rs_link_send(struct rs_channel *link, enum rs_link_type type, const void *body,
		 struct rs_error *err);
int rs_link_decode(const struct rs_message *message, enum rs_link_type type, void *body,
		   struct rs_error *err);
