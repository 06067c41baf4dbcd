/* The answer of `rootscan show` as text for people. */
#pragma once

#include <stdbool.h>

#include "rootscan.h"

struct object_view {
	uint64_t address; /* that was asked about */
	uint64_t start;   /* of the object */
	bool cut;
};

/* For struct question, with a struct object_view. */
void show_object(const struct rootscan_record *record, void *view);
