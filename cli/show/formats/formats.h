/* An audit in the formats of other programs (docs/guides/heap.md). A failure to write is left in
 * the stream. */
#pragma once

#include <stdio.h>

#include "cli/show/audit.h"

void write_folded(FILE *stream, const struct audit *audit);
void write_pprof(FILE *stream, const struct audit *audit);
void write_page(FILE *stream, const struct audit *audit);
