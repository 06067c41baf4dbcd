/* The analyser: the process that interprets an image, with no privilege. */
#pragma once

#include <stdbool.h>

#include "analyser/analysis.h"

/* Runs in a child of the tracer, whose socket is `link`. Confines itself, answers the capture or,
 * if it may, asks for a better one; then answers questions until the link closes. Returns an exit
 * status. */
int rs_analyser_serve(struct rs_analysis *analysis, int link, bool may_recapture);
