/* One scan of a watched process, or of all those of a service. */
#pragma once

#include "cli/commands/watch/history.h"
#include "cli/commands/watch/recordings.h"
#include "cli/service/members.h"

struct scan {
	uint64_t elapsed_us; /* since the watch began */
	bool last;           /* no other will follow */
	bool succeeded;
	bool comparable; /* with the earlier ones, so that it counts for what grows */
	struct rootscan_summary summary;
	struct copies copies;        /* has what the summary points to */
	const char *recording;       /* the last file that it wrote, or NULL */
	const char *recording_error; /* or NULL */
	struct census census;        /* empty unless it was audited */
	bool audited;                /* and the history has taken that census */
	uint64_t audit_us;
	const char *audit_error; /* or NULL */
};

/* Asks for the leaks, and records if that is due. The answer's notes go to `member`, or are shown
 * if that is NULL. These report their own failure. */
enum exit_status scan_image(struct rootscan_client *client, struct recordings *recordings,
			    struct scan *scan, struct member *member);
/* Adds to the census. The scan's figures stand if this fails. */
void scan_audit(struct rootscan_client *client, struct scan *scan, bool alone);
void scan_free(struct scan *scan);
