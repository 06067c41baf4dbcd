/* Words that findings of several kinds need. */
#pragma once

#include "libheap/findings/finding.h"

enum {
	RS_LINK_NAME_SIZE = 256
};

/* Of a type's name without a shape, which needs a legend, or a remark on how it was made. */
int rs_plain_length(const struct rs_type *type);

/* "Session::input", or else what the blocks are. */
void rs_link_name(const struct rs_link *link, char name[RS_LINK_NAME_SIZE]);

/* The pointer in one block that leads to another: "Session::on_error", or "40-byte block+8". */
void rs_pointer_name(struct rs_types *types, uint64_t from, uint64_t to,
		     char name[RS_LINK_NAME_SIZE]);

/* A line of evidence on what the owner is. `threads` have one each. */
void rs_say_owner(struct rs_inquiry *inquiry, struct rs_finding *finding,
		  const struct rs_owner *owner, uint32_t threads);

/* A line of evidence, if much more is allocated than the finding has resident. */
void rs_say_unwritten(struct rs_inquiry *inquiry, struct rs_finding *finding,
		      uint64_t allocated_bytes);
