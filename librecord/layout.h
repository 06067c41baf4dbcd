/* Where everything goes in a recording, and the head of the file that says so. */
#pragma once

#include "librecord/format.h"
#include "librecord/gather.h"

struct rs_layout {
	struct rs_bytes head; /* the ELF header, the program headers and the first notes */
	struct {
		RS_ARRAY_OF(struct rs_extent_entry);
	} extents;
	uint64_t attachments_at; /* they follow one another, each at a multiple of 8 */
	uint64_t seal_at;
};

/* Free the layout after a failure too. */
int rs_layout_make(struct rs_layout *layout, struct rs_subject *subject,
		   const struct rs_gathering *gathering, const struct rs_process_entry *process,
		   struct rs_error *err);
void rs_layout_free(struct rs_layout *layout);
