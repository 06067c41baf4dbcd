/* The walk from frame to frame that lazy and eager unwinding share. */
#pragma once

#include <libunwind.h>

#include "arch/arch.h"
#include "base/map.h"
#include "libscan/unwind.h"

/* Where memory and call frame information come from. */
struct rs_walk_source {
	unw_addr_space_t space; /* only its access_mem and find_proc_info are called */
	void *argument;
	bool (*is_code)(const struct rs_walk_source *self, uint64_t address);
	/* False outside of modules. Only a walker with `rules` calls it. */
	bool (*module_code)(const struct rs_walk_source *self, uint64_t address,
			    struct rs_code *code);
	struct rs_managed_code *managed; /* or NULL */
};

struct rs_walker {
	struct rs_walk_source source;
	unw_addr_space_t space; /* the source's memory, with the registers of the frame at hand */
	struct rs_map *rules; /* if set, remembers by call site how to step, which is far quicker */
	bool from_entry;      /* the walk begins at the first instruction of a function */
};

int rs_walker_open(struct rs_walker *walker, const struct rs_walk_source *source,
		   struct rs_error *err);
void rs_walker_close(struct rs_walker *walker);

/* Replaces `frames`. Fails only for lack of memory. */
int rs_walk(const struct rs_walker *walker, const struct rs_context *context,
	    struct rs_frames *frames, struct rs_error *err);
