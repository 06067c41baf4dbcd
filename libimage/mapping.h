/* The mappings of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/range.h"

enum rs_access {
	RS_READ = 1,
	RS_WRITE = 2,
	RS_EXECUTE = 4,
	RS_SHARED = 8
};

struct rs_mapping {
	struct rs_range range;
	uint32_t access; /* of enum rs_access */
	uint64_t offset;
	uint64_t device;
	uint64_t inode; /* 0 for private anonymous memory */
	/* As the kernel shows it: a path, perhaps ending in " (deleted)"; "[stack]"; or "". */
	const char *name;
};

struct rs_mappings {
	RS_ARRAY_OF(struct rs_mapping); /* sorted and disjoint */
};

/* Replaces `mappings` by those in the text of /proc/PID/maps. The names point into `text`, whose
 * line ends are overwritten. */
int rs_mappings_parse(struct rs_mappings *mappings, char *text, size_t length,
		      struct rs_error *err);

const struct rs_mapping *rs_mappings_find(const struct rs_mappings *mappings, uint64_t address);
const struct rs_mapping *rs_mappings_named(const struct rs_mappings *mappings, const char *name);

/* The writable mappings that adjoin one another around `address`, as far as they have its
 * mapping's name: mlock and madvise split one stack or heap into several. Empty if none. */
struct rs_range rs_mappings_area(const struct rs_mappings *mappings, uint64_t address);

static inline bool rs_mapping_has_file(const struct rs_mapping *mapping)
{
	return mapping->name[0] == '/' || mapping->inode != 0;
}

/* Private memory whose untouched pages are zero. */
bool rs_mapping_is_anonymous(const struct rs_mapping *mapping);
/* Of a file that is backed by no disk. */
bool rs_mapping_is_memory_file(const struct rs_mapping *mapping);
/* Of such a file that neither a path nor a descriptor leads to. */
bool rs_mapping_is_nameless_memory(const struct rs_mapping *mapping);
/* Plain memory of the kernel's, through which the process passes it pointers to keep. */
bool rs_mapping_is_queue(const struct rs_mapping *mapping);
/* A file of .NET code, which that runtime maps shared though nobody writes it. */
bool rs_mapping_is_assembly(const struct rs_mapping *mapping);
/* Whether reading might have an effect or block for good: device memory and the kernel's own. */
bool rs_mapping_is_device(const struct rs_mapping *mapping);
/* Two kinds of those: of memfd_secret, and a ring of samples or packets, which owns no block. */
bool rs_mapping_is_secret(const struct rs_mapping *mapping);
bool rs_mapping_is_feed(const struct rs_mapping *mapping);
