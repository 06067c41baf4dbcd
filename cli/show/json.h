/* Records as JSON Lines, as their rows in protocol/records.c say. Fields are only ever added. */
#pragma once

#include "rootscan.h"

/* For struct question. It needs no view. */
void show_json(const struct rootscan_record *record, void *view);
/* A record without its end, so that further fields can follow. */
void show_json_begin(uint32_t type, const void *body);

/* For the records of `diff` and `watch`: how large a process was, and when. */
void show_json_footprint(const struct rootscan_summary *summary);
