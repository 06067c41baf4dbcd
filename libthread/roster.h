/* The threads that a process had at its last hold, each with its file "comm" open. Such a file
 * belongs to one thread for good, so that to read it both names the thread and shows that its id
 * has not passed to another. */
#pragma once

#include "libthread/target.h"

struct rs_roster_entry {
	pid_t tid;
	pid_t known_as;
	int comm; /* or -1 */
};

struct rs_roster {
	RS_ARRAY_OF(struct rs_roster_entry); /* by id */
};

/* Names the threads, gives them the client's ids, and makes them the roster. RS_EAGAIN, without a
 * message, if one has ended. */
int rs_roster_call(struct rs_roster *roster, const struct rs_target *target,
		   struct rs_threads *threads);
void rs_roster_free(struct rs_roster *roster);
