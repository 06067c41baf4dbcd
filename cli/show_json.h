/* Records as JSON Lines. docs/output.md specifies them; fields are only ever added. */
#pragma once

#include "rootscan.h"

/* For struct question. It needs no view. */
void show_json(const struct rootscan_record *record, void *view);
