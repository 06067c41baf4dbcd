/* Answers in the formats of other programs (docs/guides/heap.md). A failure to write is left in
 * the stream. */
#pragma once

#include <stdio.h>

#include "cli/show/audit.h"
#include "cli/show/formats/profile.h"

/* The paths of retention as stacks: an owner is the outermost frame. */
struct profile profile_of_audit(const struct audit *audit);

void write_folded(FILE *stream, const struct profile *profile);
void write_pprof(FILE *stream, const struct profile *profile);
void write_page(FILE *stream, const struct audit *audit);
