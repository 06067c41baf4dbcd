/* A .NET runtime in an image, and its memory.
 *
 * Nothing read here is trusted. A read that fails gives 0 and counts in `faults`, so a caller reads
 * a whole structure and then compares that count with the one before. */
#pragma once

#include "libclr/formats/input.h"
#include "libclr/layout.h"
#include "libscan/subject.h"

enum rs_clr_reach {
	RS_CLR_EXACT, /* only memory as it was at the image's instant */
	/* What the image lacks is read from the process as it runs on. That will do for code, GC
	 * info and names, which stay as they are until their assembly is unloaded. */
	RS_CLR_LATER,
};

enum {
	RS_CLR_RECENT_PAGES = 512
};

struct rs_clr {
	struct rs_subject *subject;
	struct rs_clr_layout layout;
	uint64_t dac_table; /* the address of g_dacTable, or 0 */
	uint64_t faults;
	uint64_t fetched; /* how many pages came from the tracer */
	bool out_of_memory;
	struct rs_ranges consulted; /* the pages that have been read; not normal */

	/* The rest is private. */
	enum rs_clr_reach reach;
	struct rs_image later; /* only its memory is used */
	struct rs_clr_page {
		uint64_t address;
		const uint8_t *bytes; /* NULL if it cannot be had */
	} recent[RS_CLR_RECENT_PAGES];
	struct rs_clr_assemblies *assemblies;
	struct rs_clr_names *names;
};

/* By the names of its mappings alone, so it costs nothing. */
bool rs_clr_is_in(const struct rs_image *image);

/* RS_EUNSUPPORTED: no runtime, or another release. RS_EMISSING: the image lacks its contract. */
int rs_clr_open(struct rs_subject *subject, enum rs_clr_reach reach, struct rs_clr **clr,
		struct rs_error *err);
void rs_clr_close(struct rs_clr **clr);

/* All of it, or false. */
bool rs_clr_copy(struct rs_clr *clr, uint64_t address, void *into, size_t length);
/* `width` is 8 at most. */
uint64_t rs_clr_number(struct rs_clr *clr, uint64_t address, size_t width);
/* For the decoders in formats/. */
struct rs_input rs_clr_input(struct rs_clr *clr);

static inline uint64_t rs_clr_word(struct rs_clr *clr, uint64_t address)
{
	return rs_clr_number(clr, address, sizeof address);
}

static inline uint64_t rs_clr_offset(const struct rs_clr *clr, enum rs_clr_field field)
{
	return clr->layout.fields[field].offset;
}

/* A member of the structure at `address`. */
static inline uint64_t rs_clr_get(struct rs_clr *clr, uint64_t address, enum rs_clr_field field)
{
	return rs_clr_number(clr, address + rs_clr_offset(clr, field),
			     clr->layout.fields[field].width);
}

static inline uint64_t rs_clr_global(const struct rs_clr *clr, enum rs_clr_global global)
{
	return clr->layout.globals[global];
}

/* The value of a global that is a pointer. */
static inline uint64_t rs_clr_variable(struct rs_clr *clr, enum rs_clr_global global)
{
	return rs_clr_word(clr, rs_clr_global(clr, global));
}
