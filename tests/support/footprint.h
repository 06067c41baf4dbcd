/* A process's memory, seen from outside: how much it uses, and its address space. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "libthread/space.h"

struct footprint {
	uint64_t resident_kib;
	uint64_t private_kib; /* that it has written, and shares with no other process */
};

struct footprint footprint_of(pid_t pid);

/* Asserts that neither figure has grown by more than a hundredth, and `spare_kib`. */
void assert_no_growth(pid_t pid, struct footprint before, uint64_t spare_kib);

/* With its mappings read. */
struct rs_space *space_of(pid_t tid);
