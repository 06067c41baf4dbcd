/* The BPF program that the kernel runs at a probe. It only reads the process, and feeds us. */
#pragma once

#include "libthread/sampler/feed.h"

/* The values that the program for a role reads, as rs_landing_find() wants them. */
unsigned rs_program_needs(unsigned role);

/* Gives its descriptor, or -1 and errno. `index` is what its hits call the probe. */
int rs_program_load(const struct rs_feed *feed, const struct rs_probe *probe, size_t index);
