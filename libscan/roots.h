/* Conservative roots: the references in a thread's registers and in runs of memory. */
#pragma once

#include "libimage/image.h"
#include "libscan/area.h"

struct rs_root {
	uint64_t value;
	uint64_t slot;             /* 0 in a register */
	const char *register_name; /* "" in memory; lasts for the visit */
	uint32_t lane;
};

/* A negative result ends the scan and is its result. */
typedef int rs_root_visit(void *context, const struct rs_root *root);

struct rs_root_scan {
	const struct rs_image *image;
	const struct rs_area_scanner *scanner;
	rs_root_visit *visit;
	void *context;
	struct rs_notes *notes; /* gets a gap for memory that the image lacks; may be NULL */
};

int rs_scan_registers(const struct rs_root_scan *scan, const struct rs_thread *thread);

/* Scans the aligned words within `range`. `tid` is for the note, and may be 0. */
int rs_scan_memory(const struct rs_root_scan *scan, struct rs_range range, pid_t tid);

/* The default targets of a scan. False if memory ran out. */
bool rs_writable_ranges(const struct rs_mappings *mappings, struct rs_ranges *writable);
