/* The address space of a live process: its mappings, which pages exist, and their bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "libimage/mapping.h"
#include "libthread/identity.h"

/* The text of the maps file, which parsed mappings point into. */
struct rs_maps_text {
	RS_ARRAY_OF(char);
};

/* The descriptors stay bound to this address space, even if the process replaces its program. */
struct rs_space {
	pid_t tid; /* any live thread: a dead main thread has no address space */
	int dir;   /* /proc/TID */
	int memory;
	int pagemap;
	int maps;                         /* or -1, to open it for each reading */
	const struct rs_identity *reader; /* as struct rs_target has it */
	struct rs_maps_text maps_text;
	struct rs_mappings mappings; /* as last read */
	struct rs_ranges unpinned;   /* normal: where the page map is not enough to allow a pin */
	bool seemed_forkable;        /* all of smaps was read, and nothing there spoke against it */
};

#define RS_NO_SPACE ((struct rs_space){ .dir = -1, .memory = -1, .pagemap = -1, .maps = -1 })

/* 0, or a negative errno value. Close the space after a failure too. */
int rs_space_open(struct rs_space *space, pid_t tid);
void rs_space_close(struct rs_space *space);

/* Gives a space that was just opened what `earlier` has learnt, in room that is faulted in. */
void rs_space_inherit(struct rs_space *space, struct rs_space *earlier);

/* Reads a file such as "maps"; leaves `text` empty if the thread has ended. */
int rs_space_read_text(const struct rs_space *space, const char *name, struct rs_maps_text *text,
		       struct rs_error *err);
/* Gives each line of "smaps", which can be larger than the process, to `take` until that fails.
 * There are none if the thread has ended. */
int rs_space_read_details(const struct rs_space *space,
			  int (*take)(void *context, struct rs_cursor line, struct rs_error *err),
			  void *context, struct rs_error *err);

/* Leaves the space's mappings empty if the thread has ended. */
int rs_space_read_mappings(struct rs_space *space, struct rs_error *err);

/* Copies the readable prefix, whatever its protection, and returns its length. This leaves the
 * process as it is (reading.c), while the second gives it any page that it lacked. */
size_t rs_space_read(const struct rs_space *space, uint64_t address, void *into, size_t length);
size_t rs_space_touch(const struct rs_space *space, uint64_t address, void *into, size_t length);

/* False once the process has ended or replaced its program. */
bool rs_space_lives(const struct rs_space *space);
