/* The modules of this process. dlsym would allocate, and so change the heap that we watch. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct code_owner {
	const uint8_t *frame_index; /* its .eh_frame_hdr, or NULL */
	uint32_t module;            /* the name of a struct rs_table_module, or 0 */
	bool is_ours;
};

/* All zero for generated code. False if the table is full. */
bool module_find(uint64_t pc, struct code_owner *owner);

typedef void any_function(void);

/* What the name would be bound to without us, and where that is defined; or NULL. */
any_function *module_next_function(const char *name, const struct link_map **definer);
bool module_defines(const struct link_map *module, const char *name);

/* From now on, the loader does not find our definition of that name. */
void module_withdraw(const char *name);
