/* libdebuginfod, loaded when it is needed: linked, it and its 30 libraries would add 8 ms to every
 * run. The single file has standalone/debuginfod.c in place of this one's. */
#pragma once

#include <elfutils/debuginfod.h>

struct debuginfod {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_find_executable) *find_executable;
	__typeof__(debuginfod_get_url) *get_url; /* NULL until the first byte */
	debuginfod_client *client;
};

/* Fills in the functions. Gives NULL, or the cause of a failure and its fix. */
const char *debuginfod_load(struct debuginfod *calls);
