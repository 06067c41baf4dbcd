/* Deep copies of records, for what outlasts the next one. A zeroed list is empty. */
#pragma once

#include "base/array.h"
#include "cli/output/status.h"
#include "rootscan.h"

struct copies {
	RS_ARRAY_OF(void *);
};

struct notes {
	RS_ARRAY_OF(struct rootscan_note);
};

/* Makes new memory the list's, and passes it on. NULL ends the program. */
void *copies_own(struct copies *copies, void *memory);
/* Gives a copy of the record's body, which lasts until the list is freed. */
const void *copies_keep(struct copies *copies, const struct rootscan_record *record);
void copies_free(struct copies *copies);

/* Appends such a copy to an array of the record's struct. */
#define copies_push(copies, array, record) \
	need_memory(rs_array_push(array,   \
				  *(const __typeof__(*(array)->at) *)copies_keep(copies, record)))
