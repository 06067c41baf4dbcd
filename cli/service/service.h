/* One question about each process of a running service, and then one report of them all. */
#pragma once

#include "cli/service/members.h"
#include "cli/session/session.h"

struct service_view {
	bool is_audit; /* or else it is about leaks */
	bool silent;   /* standard output is for something else */
	uint64_t top;  /* 0 for the default */
};

/* As session_run(). `show` gets each process's record and then the answer about it, and is to print
 * only JSON. */
enum exit_status service_run(const struct question *question, struct service_view view);
