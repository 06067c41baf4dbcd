/* The paths of retention as a profiler's stacks: an owner is the outermost frame. */
#pragma once

#include "cli/show/audit.h"

struct stack_frame {
	char *name;                       /* a label */
	const struct stack_frame *parent; /* an earlier one, or NULL */
	size_t depth;                     /* 1 without a parent */
	uint64_t blocks;                  /* of the stack that ends here */
	uint64_t bytes;
};

struct heap_stacks {
	struct stack_frame *at;
	size_t count;
};

struct heap_stacks heap_stacks_of(const struct audit *audit);
void heap_stacks_free(struct heap_stacks *stacks);
