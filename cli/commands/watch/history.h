/* The audits of a watched process, from which it follows what grows. However long the watch, it
 * keeps MOST_MOMENTS of them, spread over its whole time. */
#pragma once

#include "cli/show/growth/causes.h"

enum audit_mode {
	AUDIT_AUTO,
	AUDIT_ALWAYS,
	AUDIT_NEVER
};

struct history {
	enum audit_mode mode;
	struct census moments[MOST_MOMENTS]; /* the oldest first */
	size_t count;
	struct causes causes; /* as of the last */
	uint64_t audits;      /* with those that were dropped */
	uint64_t due_us;
	uint64_t first_bytes; /* the heap and resident memory of the first scan, together */
	unsigned failures;    /* in a row */
};

/* Whether a complete scan is to go on to an audit. `last` says that no scan will follow. */
bool history_wants_audit(struct history *history, const struct rootscan_summary *scan,
			 uint64_t elapsed_us, bool last);
/* Whether a heap of so many blocks gets no audit before it has grown. */
bool history_awaits_growth(const struct history *history, uint64_t blocks);
/* Takes over the census. */
void history_add(struct history *history, struct census census, uint64_t took_us);
void history_note_failure(struct history *history, uint64_t elapsed_us);
void history_free(struct history *history);

static inline bool history_is_sure(const struct history *history)
{
	return history->count >= FEWEST_SURE_MOMENTS;
}
