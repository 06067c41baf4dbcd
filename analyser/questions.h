/* What can be asked of an image. Each question is a file in answers/, and a row here. */
#pragma once

#include "protocol/wire.h"

struct rs_answer;

/* The message, the function that answers it, and the message's body. */
#define RS_QUESTIONS(ROW)                                                        \
	ROW(RS_MESSAGE_THREADS, rs_answer_threads, struct rootscan_threads_opts) \
	ROW(RS_MESSAGE_ROOTS, rs_answer_roots, struct rootscan_roots_opts)       \
	ROW(RS_MESSAGE_LEAKS, rs_answer_leaks, struct rootscan_leaks_opts)       \
	ROW(RS_MESSAGE_READ, rs_answer_read, struct rs_read_request)             \
	ROW(RS_MESSAGE_RECORD, rs_answer_record, struct rootscan_record_opts)    \
	ROW(RS_MESSAGE_HEAP, rs_answer_heap, struct rootscan_heap_opts)          \
	ROW(RS_MESSAGE_WHY, rs_answer_why, struct rootscan_why_opts)             \
	ROW(RS_MESSAGE_GCINFO, rs_answer_gcinfo, struct rootscan_gcinfo_opts)    \
	ROW(RS_MESSAGE_SHOW, rs_answer_show, struct rootscan_show_opts)          \
	ROW(RS_MESSAGE_SITES, rs_answer_sites, struct rootscan_sites_opts)

#define RS_DECLARE_ANSWER(message, function, body) \
	int function(struct rs_answer *answer, const body *opts);
RS_QUESTIONS(RS_DECLARE_ANSWER)

/* The part of LEAKS that applies suppressions, to the summary too. Needs the verdicts, and gives
 * a copy of their states, with the suppressed blocks marked so. The caller frees it. */
int rs_answer_suppress(struct rs_answer *answer, const char *suppressions, uint8_t **states);

/* The part of ROOTS that a runtime answers. */
int rs_answer_precise_roots(struct rs_answer *answer, const struct rootscan_roots_opts *opts);

/* These two are no questions, but come with the handover. OPEN makes the image. CAPTURE completes
 * it as far as it can, and gives RS_OK if the client is to have this one. */
int rs_answer_open(struct rs_answer *answer, const struct rootscan_open_opts *opts);
int rs_capture_judge(struct rs_answer *answer);
/* What that does with the images before and after a window of sampling. */
int rs_capture_ask_for_probes(struct rs_answer *answer);
int rs_capture_note_unwatched(struct rs_answer *answer);

enum {
	RS_ASKED_FOR_ANOTHER = 1
};
