/* When a watch scans, and what ends its waiting. */
#pragma once

#include <sys/types.h>

#include "cli/commands/watch/report.h"

struct pace {
	/* Options set these three. */
	uint64_t period_us;
	uint64_t pause_ppm; /* the most of the time that any process may be stopped; or 0 */
	bool stagger;

	/* Both stay open until the program ends. */
	int process; /* a pidfd, which a later process with the same id does not fool; or -1 */
	int signals;
	uint64_t start_us;
	uint64_t round_us;  /* when the round in hand was due */
	uint64_t rested_us; /* when the last pause will be paid for */
};

/* The watch is to end with `process`, unless that is 0. It reports its own failure. */
enum exit_status pace_begin(struct pace *pace, pid_t process);
/* These return early with what ends the watch. The first waits for one of a round's scans. */
enum ending pace_await_turn(const struct pace *pace, size_t index, size_t count);
enum ending pace_wait(const struct pace *pace, uint64_t microseconds);
void pace_charge(struct pace *pace, uint64_t pause_us);
void pace_end_round(struct pace *pace);
