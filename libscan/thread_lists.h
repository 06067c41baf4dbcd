/* The TCBs that the C library keeps, also of threads that have ended or not begun. */
#pragma once

#include "libscan/subject.h"

struct rs_listed {
	RS_ARRAY_OF(uint64_t);   /* sorted, and each once */
	struct rs_ranges wanted; /* what an image needs to give this list */
	bool lacking;            /* this one is without some of that */
};

/* What to do about a page that the image lacks. */
enum rs_reach {
	RS_REACH_IMAGE, /* nothing */
	RS_REACH_FETCH, /* add it to the image, as a hold allows */
	RS_REACH_PEEK,  /* go by what it holds now, and want it */
};

/* Those that no thread of the image runs on, but for some of joined threads. Needs no modules.
 * These give false if memory ran out. */
bool rs_list_absent_threads(struct rs_image *image, enum rs_reach reach, struct rs_listed *listed);

/* Likewise but none left out, in an image of all memory whose modules are open. */
bool rs_list_all_threads(struct rs_subject *subject, struct rs_listed *listed);

void rs_listed_free(struct rs_listed *listed);
