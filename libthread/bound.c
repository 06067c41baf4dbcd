#include "libthread/bound.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/arch.h"
#include "libthread/headroom.h"
#include "libthread/proc.h"

#define MOST_KEPT_FREE (64 * RS_MIB)

/* Most of a sanitized process is the sanitizer's. */
#ifdef __SANITIZE_ADDRESS__
#define COUNTED_OF_PAGE 0
#else
#define COUNTED_OF_PAGE RS_PAGE
#endif

enum {
	MARGIN_SHARE = 12,
	KEPT_FREE_SHARE = 32 /* for page tables, and for the others that live there */
};

uint64_t rs_bound_held_by(int statm)
{
	char text[160];
	ssize_t length = pread(statm, text, sizeof text, 0);
	struct rs_cursor in = rs_cursor_over(text, length > 0 ? (size_t)length : 0);
	uint64_t pages[3] = { 0 }; /* mapped; resident; of those, in files */

	for (size_t i = 0; i < RS_COUNT(pages) && rs_cursor_number(&in, 10, &pages[i]); i++)
		rs_cursor_literal(&in, " ");
	return (pages[1] - rs_min(pages[1], pages[2])) * COUNTED_OF_PAGE;
}

static void narrow(struct rs_room *room, enum rs_limiter limiter, uint64_t limit, uint64_t beside)
{
	uint64_t bytes = limit - rs_min(limit, beside);

	if (bytes < room->bytes)
		*room = (struct rs_room){ bytes, limiter, limit, beside };
}

struct rs_room rs_bound_room(const struct rs_bound *bound, uint64_t held, bool within_free)
{
	struct rs_room room = { .bytes = UINT64_MAX };

	if (within_free) {
		RS_AUTO_CLOSE int self = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/self");
		uint64_t free = rs_min(rs_memory_headroom(self), INT64_MAX) + held;

		narrow(&room, RS_BY_FREE_MEMORY, free,
		       rs_min(free / KEPT_FREE_SHARE, MOST_KEPT_FREE));
	}
	if (bound->account.ledger)
		narrow(&room, RS_BY_DAEMON, rs_account_limit(bound->account), RS_CONNECTION_BYTES);
	if (bound->most != 0) {
		RS_AUTO_CLOSE int statm =
			bound->client ? rs_proc_open(AT_FDCWD, 0, "/proc/%d/statm", bound->client)
				      : -1;

		narrow(&room, RS_BY_REQUEST, bound->most,
		       RS_CONNECTION_BYTES + rs_bound_held_by(statm));
	}
	return room;
}

size_t rs_room_jobs(uint64_t room, size_t jobs)
{
	return room == 0 ? jobs : rs_max(rs_min(room / (MARGIN_SHARE * RS_JOB_MARGIN), jobs), 1);
}

uint64_t rs_room_for_image(struct rs_room room, size_t jobs)
{
	uint64_t margin = rs_room_jobs(room.bytes, jobs) * RS_JOB_MARGIN;

	return room.bytes == UINT64_MAX ? 0 : rs_max(room.bytes, margin + 1) - margin;
}

bool rs_bound_claim(const struct rs_bound *bound, uint64_t bytes)
{
	return rs_account_claim(bound->account, bytes + RS_CONNECTION_BYTES);
}

void rs_bound_settle(const struct rs_bound *bound, uint64_t bytes)
{
	rs_account_lower(bound->account, bytes + RS_CONNECTION_BYTES);
}

static uint64_t in_mib(uint64_t bytes)
{
	return bytes / RS_MIB + (bytes % RS_MIB != 0);
}

int rs_bound_refuse(struct rs_room room, const char *subject, uint64_t least, uint64_t ample,
		    const char *outcome, const char *other_ways, struct rs_error *err)
{
	static const struct {
		const char *limit;
		const char *fix;
	} words[] = {
		[RS_BY_FREE_MEMORY] = { "the machine and rootscan's control group have room for",
					"free some, or leave this control group" },
		[RS_BY_REQUEST] = { "--max-memory allows", "raise --max-memory" },
		[RS_BY_DAEMON] = { "the daemon's max_memory, less its other connections, leaves",
				   "try again later, raise max_memory, or use --private" },
	};
	char enough[64] = "";

	if (ample != 0)
		snprintf(enough, sizeof enough, "%" PRIu64 " MiB should do: ",
			 in_mib(rs_max(ample, least) + room.beside + RS_MIB));
	return rs_fail(err, RS_ELIMIT,
		       "%s needs at least %" PRIu64
		       " MiB of memory, and %s %.1f MiB, so %s; %s%s%s%s",
		       subject, in_mib(least + room.beside), words[room.limiter].limit,
		       (double)room.limit / RS_MIB, outcome, enough, words[room.limiter].fix,
		       *other_ways ? "; or " : "", other_ways);
}
