/* Answers about an image that a test holds itself, and so may change or stream. */
#pragma once

#include "analyser/analysis.h"
#include "base/bytes.h"
#include "tests/support/target.h"

enum holding {
	WHOLE,
	STREAMED,
	WITHOUT_LINKS, /* no room for them */
	LOST
};

/* For an `ask`, which has an `int status`. */
#define ASK(answer, question, ...)                                                           \
	(rs_answer_begin(answer, (answer)->analysis),                                        \
	 status = rs_answer_##question(answer,                                               \
				       &(struct rootscan_##question##_opts){ __VA_ARGS__ }), \
	 rs_answer_end(answer, status) == RS_OK && status == RS_OK)

struct rs_image *new_image(void);
/* With all memory. */
struct rs_image *image_of(const struct target *started);

/* The messages that `ask` brings about. */
const struct rs_bytes *records_of(struct rs_image *image, enum holding holding,
				  bool (*ask)(struct rs_answer *));
/* Asserts that they are the same if the image is streamed. */
void compare_holdings(struct rs_image *image, bool (*ask)(struct rs_answer *));
