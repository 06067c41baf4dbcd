/* Answers in the formats of other programs (docs/guides/heap.md). A failure to write is left in
 * the stream. */
#pragma once

#include <stdio.h>

#include "cli/show/audit.h"
#include "cli/show/formats/profile.h"
#include "cli/show/sites.h"

/* The paths of retention as stacks: an owner is the outermost frame. */
struct profile profile_of_audit(const struct audit *audit);
/* The stacks of allocation, each below its verdict or owner. */
struct profile profile_of_sites(const struct sites *sites);

void write_folded(FILE *stream, const struct profile *profile);
void write_pprof(FILE *stream, const struct profile *from);
void write_page(FILE *stream, const struct audit *audit);
