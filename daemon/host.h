/* What the daemon asks of systemd and the name service. Both take shared libraries, so the single
 * file has standalone/host.c in place of this one's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum {
	RS_PASSED_SOCKET = 3
};

/* 1 if systemd has passed RS_PASSED_SOCKET, a Unix socket of this type, and 0 if it has passed
 * nothing. Otherwise it fails with `fix`. */
int rs_host_take_socket(int type, const char *fix, struct rs_error *err);
/* Gives the watchdog's period, or 0. */
int rs_host_join(uint64_t *watchdog_us, struct rs_error *err);
void rs_host_notify(const char *state);

/* False if there is no group with that name. */
bool rs_host_find_group(const char *name, gid_t *id);
