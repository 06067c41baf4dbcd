#include "cli/commands/watch/history.h"

#include "base/clock.h"

enum {
	FEW_BLOCKS = 1000000, /* whose audit takes about 70 MB, and under a second */
	EAGER_AUDITS = 10,
	REST_PER_AUDIT = 20, /* times its own length */
	MOST_DOUBLINGS = 10
};

#define LONGEST_GAP_US (3600 * RS_SECOND)
#define FIRST_RETRY_US (60 * RS_SECOND)

bool history_awaits_growth(const struct history *history, uint64_t blocks)
{
	return history->mode == AUDIT_AUTO && blocks > FEW_BLOCKS;
}

bool history_wants_audit(struct history *history, const struct rootscan_summary *scan,
			 uint64_t elapsed_us, bool last)
{
	uint64_t bytes = scan->bytes + scan->resident_bytes;

	if (history->mode != AUDIT_AUTO)
		return history->mode == AUDIT_ALWAYS;
	if (!history->first_bytes)
		history->first_bytes = bytes;
	if (history->count > 0)
		return elapsed_us >= history->due_us || (last && !history->failures);
	/* A large heap costs no audit until the process has grown by a thousandth. */
	return !last && elapsed_us >= history->due_us &&
	       (!history_awaits_growth(history, scan->blocks) ||
		bytes > history->first_bytes + history->first_bytes / 1000);
}

/* The one whose neighbours are closest, which is never the first or the last. */
static void drop_one(struct history *history, uint64_t next_us)
{
	struct census *moments = history->moments;
	uint64_t closest = UINT64_MAX;
	size_t chosen = 1;

	for (size_t i = 1; i < history->count; i++) {
		uint64_t gap = (i + 1 < history->count ? moments[i + 1].at_us : next_us) -
			       moments[i - 1].at_us;

		if (gap < closest) {
			closest = gap;
			chosen = i;
		}
	}
	census_free(&moments[chosen]);
	memmove(&moments[chosen], &moments[chosen + 1],
		(--history->count - chosen) * sizeof *moments);
}

void history_add(struct history *history, struct census census, uint64_t took_us)
{
	causes_free(&history->causes);
	if (history->count == MOST_MOMENTS)
		drop_one(history, census.at_us);
	history->moments[history->count++] = census;
	history->causes = causes_find(history->moments, history->count, true);
	history->failures = 0;
	history->due_us = census.at_us;
	/* More than the history keeps would be wasted. */
	if (++history->audits >= EAGER_AUDITS)
		history->due_us +=
			rs_max(took_us * REST_PER_AUDIT,
			       rs_min((census.at_us - history->moments->at_us) / MOST_MOMENTS,
				      LONGEST_GAP_US));
}

/* The likely cause is a lack of memory, which another try makes worse. */
void history_note_failure(struct history *history, uint64_t elapsed_us)
{
	history->due_us =
		elapsed_us + (FIRST_RETRY_US << rs_min(history->failures++, MOST_DOUBLINGS));
}

void history_free(struct history *history)
{
	causes_free(&history->causes);
	while (history->count > 0)
		census_free(&history->moments[--history->count]);
}
