/* The program whose garbage is collected. It tells the collector nothing about its threads, and
 * ends the process with status 1 as soon as it finds that a live cell was freed. */
#pragma once

#include "heap.h"

/* Starts threads and fibers that make, change, trade and drop lists until `finished` is set.
 * Gives a list for the calling thread to keep. */
struct cell *mutators_start(struct heap *shared);
void mutators_join(void);

void list_check(const struct cell *list);
