/* Records as JSON Lines. docs/output.md specifies them; fields are only ever added. */
#pragma once

#include "rootscan.h"

/* For struct question. It needs no view. */
void show_json(const struct rootscan_record *record, void *view);
/* Its part for the records of `heap` and `why`. */
void show_json_of_heap(const struct rootscan_record *record);

/* For records with further fields: a note without its end, and how large a process was and when. */
void show_json_begin_note(const struct rootscan_note *note);
void show_json_footprint(const struct rootscan_summary *summary);
void show_json_state(uint32_t state, uint32_t reason);
