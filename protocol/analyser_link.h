/* The messages between a tracer and its analyser, beside the client's that the tracer passes on.
 * The tracer trusts none of them: an analyser has parsed a target's memory. */
#pragma once

#include "base/range.h"
#include "protocol/channel.h"

enum rs_link_type {
	RS_LINK_DONE =
		RS_MESSAGE_INTERNAL, /* struct rs_link_done: the answer has been sent in full */
	RS_LINK_RECAPTURE, /* struct rs_link_recapture, instead of the answer to a capture */
	RS_LINK_FETCH,     /* struct rs_range, of at most RS_LINK_MOST_BYTES */
	RS_LINK_PAGES,     /* struct rs_link_pages: the tracer's reply to that */
	RS_LINK_PEEK,      /* as RS_LINK_FETCH, but of the process as it runs on */
	RS_LINK_RELEASE, /* struct rs_link_release: ends a hold that the analyser asked for; and the
			    reply */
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
	uint64_t unsettled_at; /* or 0: as struct rs_heap has it */
	uint32_t hold;         /* 1 if the process is to stay stopped until RS_LINK_RELEASE */
};

struct rs_link_release {
	uint64_t pause_us;  /* of all stops so far */
	uint32_t time_left; /* 1 if another such hold fits in the pause limit */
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
