/* The daemon's log: one line an event on standard error. */
#pragma once

/* Bytes that are not printable ASCII are written as \xNN, since a target chooses its names. Gives
 * 0, or the errno value with which the line was lost. */
int rs_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
