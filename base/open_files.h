/* The limit on open files. Most of a tracer takes a file in /proc that it cannot open for one that
 * is gone, so the limit is checked before and after its work. */
#pragma once

#include "base/error.h"

enum {
	RS_OPEN_FILES_OF_TRACER = 24, /* beside one for each library of its target */
	RS_OPEN_FILES_OF_STEP = 8     /* more than any step opens for a moment */
};

/* Fails unless `count` more files can be opened, at most RS_OPEN_FILES_OF_TRACER. `any` is open.
 */
int rs_open_files_need(int any, int count, struct rs_error *err);
