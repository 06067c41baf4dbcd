/* The recordings in a folder, and which of them a selection such as 1-5,9 names. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "cli/output/status.h"

#define RESULTS_SUFFIX ".results"

enum {
	HASH_DIGITS = 16
};

struct names {
	RS_ARRAY_OF(char *);
};

struct selector {
	uint64_t first; /* counted from 1; 0 with a hash */
	uint64_t last;
	char hash[HASH_DIGITS + 1];
	bool found;
};

/* An empty one selects all. */
struct selection {
	RS_ARRAY_OF(struct selector);
};

/* These three report their own failure. */

/* In byte order, so that their numbers are the same everywhere. */
enum exit_status collection_list(const char *folder, struct names *names);
enum exit_status selection_parse(const char *text, size_t recordings, struct selection *selection);
enum exit_status selection_check_found(const struct selection *selection);

void collection_free(struct names *names);

/* Whether the recording is selected, or could be by its hash. */
bool selection_may_have(const struct selection *selection, size_t number);
bool selection_has(struct selection *selection, size_t number, const char *hash);
