/* Giving the analyser of one hold the image of the next, in place of starting another. It only
 * ever sees one program in one process, and the client is judged for each hold as for the first. */
#pragma once

#include "libthread/repeat.h"
#include "protocol/analyser_link.h"

struct rs_session;

struct rs_fingerprint {
	RS_ARRAY_OF(uint8_t);
};

/* A zeroed one keeps nothing. */
struct rs_renewal {
	struct rs_repeat repeat;      /* open if the analyser can take another image */
	struct rs_mapped_files files; /* as the analyser has them */
	struct rs_fingerprint code;   /* of the process, when that was started */
	struct rs_thread *offered;    /* the threads of the image that it was sent; or NULL */
	bool learning;                /* what it fetches now, it may need for each image */
};

/* Whether a request is of the kind that leaves anything for the next. */
bool rs_renewal_suits(const struct rs_capture_request *request);

/* Whether it can use what the last has left. If not, the session must be reset. */
bool rs_renewal_continues(const struct rs_session *session,
			  const struct rs_capture_request *request);

/* Sends the analyser the image of a repeated hold, if it can take that. Does not wait for it. */
void rs_renewal_offer(struct rs_session *session, struct rs_handover handover,
		      const struct rs_image *image);

/* rs_analyser_start() for such a request, unless the analyser has taken the offer. */
int rs_renewal_hand_over(struct rs_session *session, struct rs_handover handover,
			 struct rs_image *image, struct rs_error *err);

void rs_renewal_free(struct rs_renewal *renewal);
