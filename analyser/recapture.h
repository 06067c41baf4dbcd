/* When an image will do, and when to ask the tracer for another capture. */
#pragma once

#include "analyser/analysis.h"

enum {
	RS_ASKED_FOR_ANOTHER = 1
};

/* Completes a new image as far as it can. Gives RS_OK if the client is to have this one. */
int rs_capture_judge(struct rs_answer *answer);
