/* Records as text for people. */
#pragma once

#include <stdbool.h>

#include "rootscan.h"

struct text_view {
	bool registers;     /* whether to show each thread's */
	bool frames;        /* whether roots have a column for theirs */
	bool of_process;    /* whether the roots that no thread owns have begun */
	uint32_t last_type; /* of the record shown last, or 0 */
};

/* For struct question, with a struct text_view. */
void show_text(const struct rootscan_record *record, void *view);

void show_note(const struct rootscan_note *note);

/* The parts that every summary has. The first leaves the style of a heading on. */
void show_process_name(const struct rootscan_summary *summary);
void show_capture_cost(const struct rootscan_summary *summary);
void show_interrupted_waits(const struct rootscan_summary *summary); /* a part of that cost */
/* A summary in one line, which names the process and says what was `found` in it. */
void show_totals(const struct rootscan_summary *summary, const char *found);
/* Ends a report's last sentence with what was not checked, so that nobody takes it for more than it
 * is. `unchecked_heaps` is the summary's. */
void show_caveats(const char *unchecked_heaps, bool complete);
