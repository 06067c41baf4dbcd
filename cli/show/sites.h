/* The whole answer about where blocks were allocated, and its report in text. */
#pragma once

#include "cli/show/copies.h"

/* A zeroed one is empty. */
struct sites {
	RS_ARRAY_OF(struct rootscan_site);
	struct notes notes;
	struct rootscan_summary summary;
	struct copies copies;
};

struct sites_view {
	uint64_t top;                /* of each kind */
	uint64_t depth;              /* of each stack */
	struct rootscan_range sizes; /* that were sampled, both ends included; zeros for any */
};

/* For struct question, with a struct sites. */
void sites_take(const struct rootscan_record *record, void *view);
void sites_free(struct sites *sites);

void show_sites(const struct sites *sites, const struct sites_view *view);
