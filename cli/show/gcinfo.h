/* The answer of `gcinfo`, for people and as JSON. */
#pragma once

#include "cli/show/gcinfo_table.h"

struct gcinfo_view {
	bool bytes;
	struct gc_table table;
	uint64_t methods;

	/* Of the text. */
	uint32_t last_type;
	struct rootscan_gc_event last_event;
	size_t column; /* 0 unless a line is open */
};

/* For struct question, with a struct gcinfo_view. */
void show_gcinfo(const struct rootscan_record *record, void *context);
void show_gcinfo_json(const struct rootscan_record *record, void *context);
