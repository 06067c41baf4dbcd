/* Keeps a process within a bound on memory, whatever code it runs. Another process measures it, and
 * permits it to run for as long as it could not reach the bound in. A timer interrupts each thread,
 * which then waits if the permit has run out. So a late measurement costs time, never memory. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	RS_LEASH_GRACE_US = 125, /* for which a thread may run on any fresh permit */
	RS_LEASH_FRESH_US = 100000
};

/* In memory that both share. Times are those of rs_now_us(). */
struct rs_permit {
	_Atomic uint64_t renew_us; /* from when to ask for the next */
	_Atomic uint64_t until_us;
	_Atomic uint32_t serial; /* a futex */
	atomic_bool asked;       /* a byte is on its way through the bell */
	atomic_bool refused;     /* the process then exits */
	_Atomic uint64_t forecast;
	_Atomic uint64_t more;
};

/* For the one that measures: lets those go on that wait for the permit's new values. */
void rs_permit_issue(struct rs_permit *permit);

/* Leashes the process, and its only thread. False, with errno, if it cannot. The others do nothing
 * without this. */
bool rs_leash_attach(struct rs_permit *permit, int bell);
/* For each further thread, which must do nothing if that fails. */
bool rs_leash_thread_begin(void);
void rs_leash_thread_end(void);

/* Between true and false, the calling thread takes no memory, and is neither woken nor ended. */
void rs_leash_rest(bool resting);

/* How much memory would do for the whole work, should the process be refused any. */
void rs_leash_forecast(uint64_t bytes);
/* Adds what no forecast includes. */
void rs_leash_expect_more(uint64_t bytes);
