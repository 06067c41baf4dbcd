/* What a sample of memory tells of itself with no types: its text, and where its pointers lead. */
#pragma once

#include "libheap/findings/finding.h"

enum {
	RS_TELLING_CLUES = 64,
	RS_QUOTE_SIZE = 41
};

/* Those that differ only in their numbers or their ends are one. */
struct rs_quote {
	char text[RS_QUOTE_SIZE];
	char stem[12];
	bool cut;
	bool doubtful; /* chance could have made it, unless it comes again */
	uint32_t variety;
	uint32_t count;
};

struct rs_destination {
	const struct rs_module *module;
	const char *symbol; /* or NULL */
	uint32_t count;
};

/* A zeroed one is empty. */
struct rs_telling {
	struct rs_quote quotes[RS_TELLING_CLUES];
	size_t quote_count;
	struct rs_destination destinations[RS_TELLING_CLUES];
	size_t destination_count;
};

/* Looks at the beginning of `range`. */
void rs_telling_add(struct rs_telling *telling, const struct rs_heap *heap, struct rs_range range);

/* Likewise, but of a runtime's object it takes the value: its header and slack are no text. */
void rs_telling_add_block(struct rs_telling *telling, const struct rs_inquiry *inquiry,
			  uint64_t start);

/* The library that most pointers lead into, but for allocators and those that any C or C++
 * code uses; or NULL. */
const struct rs_module *rs_telling_library(const struct rs_telling *telling);

/* Keys, hashes and card numbers tell nothing of a structure, and reports get passed around. */
void rs_mask_secrets(char *text);

/* Each adds a line of evidence, if there is something to tell. */
void rs_tell_text(struct rs_inquiry *inquiry, struct rs_finding *finding,
		  struct rs_telling *telling);
void rs_tell_pointers(struct rs_inquiry *inquiry, struct rs_finding *finding,
		      struct rs_telling *telling);
