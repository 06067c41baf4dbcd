/* What the folder of one runtime defines. A runtime takes memory from an allocator or from the
 * kernel, and deals it out again. */
#pragma once

#include <stdbool.h>

struct rs_runtime {
	const char *name;
	/* Any of these gives it away. */
	const char *libraries[2]; /* how their names begin */
	const char *symbol;       /* of a program that has it linked in */
	const char *section;      /* of any module */
	bool needs_no_malloc;     /* so a program that has it linked in may lack one */
};
