/* Taking turns at a process, which can have only one tracer. */
#pragma once

#include "libthread/target.h"

/* Waits until no other rootscan, of whatever daemon, is stopping the process. Gives a descriptor
 * whose closing ends our turn, or RS_EBUSY after `patience_us`. */
int rs_turn_take(const struct rs_target *target, uint64_t patience_us, struct rs_error *err);

/* The same with the descriptor that rs_turn_end() has left in `*kept`, unless that is -1. */
int rs_turn_take_again(const struct rs_target *target, int *kept, uint64_t patience_us,
		       struct rs_error *err);
void rs_turn_end(int *turn, int *kept);

/* Takes the descriptor, and closes it once the calling thread has ended and so freed its tracees.
 * That thread must be about to end. */
void rs_turn_end_after_thread(int *turn);
