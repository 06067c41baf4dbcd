/* A captured process, for inputs that are edits to its heap. */
#pragma once

#include "libheap/heap.h"

struct specimen {
	struct rs_image image;
	struct rs_subject subject;
	struct rs_addresses sites; /* the words that are worth editing */
};

/* Runs a target, with `variable` or nothing as its environment, until it is ready. */
void specimen_capture(struct specimen *specimen, const char *const argv[], const char *variable);
/* Those of so many words that are not zero. */
void specimen_add_sites(struct specimen *specimen, uint64_t start, uint64_t words);
void specimen_add_seeds(size_t index);

/* The input chooses a specimen and edits its sites. The image then goes through every stage of a
 * leak check and perhaps of an audit, and the last edit is shown. */
void specimen_check(struct specimen *specimens, size_t count, const uint8_t *data, size_t size);
