#include "daemon/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "libthread/proc.h"

#define LONGEST_PERMIT_US (50 * RS_MILLISECOND)
#define ROOM_LASTS_US (10 * RS_MILLISECOND)
#define FIRST_SLACK (16 * RS_MIB) /* if nobody has looked at what is free */

enum {
	/* .assume.fault-rate: a thread gets no more bytes of fresh pages in a microsecond. Were it
	 * faster, it could pass the bound for a moment. */
	FASTEST_GROWTH = 16384,
	IDLE_MS = (LONGEST_PERMIT_US + RS_LEASH_FRESH_US) / RS_MILLISECOND,
	CLAIMED_SHARE = 8 /* of what a daemon has left, so that others can begin too */
};

_Static_assert((uint64_t)RS_LEASH_GRACE_US *FASTEST_GROWTH + RS_HUGE_PAGE <= RS_JOB_MARGIN,
	       "the margin covers a thread's grace");

static uint64_t margin_of(const struct rs_warden *warden)
{
	return warden->jobs * RS_JOB_MARGIN;
}

static uint64_t measure(const struct rs_warden *warden)
{
	return rs_bound_held_by(warden->statm[0]) + rs_bound_held_by(warden->statm[1]);
}

static void permit_growth(struct rs_warden *warden, uint64_t from_us, uint64_t slack)
{
	uint64_t us = rs_min(slack / (warden->jobs * FASTEST_GROWTH), LONGEST_PERMIT_US);

	warden->permit->until_us = from_us + us;
	warden->permit->renew_us = from_us + us - rs_min(us / 2, RS_MILLISECOND);
}

/* False if the room, as last found, has nothing left. */
static bool renew(struct rs_warden *warden)
{
	uint64_t now_us = rs_now_us();
	uint64_t needed = measure(warden) + margin_of(warden);

	if (needed > warden->room.bytes)
		return false;
	uint64_t slack = warden->room.bytes - needed;

	if (warden->bound.account.ledger)
		slack /= CLAIMED_SHARE;
	if (!rs_bound_claim(&warden->bound, needed + slack))
		return false;
	permit_growth(warden, now_us, slack);
	return true;
}

static void refuse(struct rs_warden *warden)
{
	uint64_t held = measure(warden);
	uint64_t least = rs_max(held + margin_of(warden), warden->room.bytes + 1);
	uint64_t forecast = rs_max(warden->permit->forecast, least) + warden->permit->more;

	/* Of what has outgrown its forecast, we know no more than its size so far. */
	if (forecast < least + least / 4)
		forecast = 2 * least + FIRST_SLACK;
	rs_bound_refuse(warden->room, "the analysis", least, forecast, "it was ended",
			warden->streaming_helps
				? "stream the image, from --snapshot fork or from a file"
				: "analyse a recording elsewhere",
			&warden->refusal);
	warden->permit->refused = true;
}

static bool renew_with_fresh_room(struct rs_warden *warden)
{
	/* Another connection may claim the same bytes at the same moment. */
	for (int tries = 0; tries < 3; tries++) {
		warden->room = rs_bound_room(&warden->bound, measure(warden), true);
		warden->room_found_us = rs_now_us();
		if (renew(warden))
			return true;
	}
	return false;
}

static void *guard(void *argument)
{
	struct rs_warden *warden = argument;
	struct pollfd ear = { .fd = warden->ear, .events = POLLIN };
	char rung;

	/* Of this thread alone, if we may: the analyser waits whenever it is late. */
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	for (;;) {
		/* No permit is fresh by then, so the analyser must ask before it grows. */
		if (poll(&ear, 1, IDLE_MS) == 0)
			rs_bound_settle(&warden->bound, measure(warden) + margin_of(warden));
		if (read(warden->ear, &rung, 1) <= 0)
			return NULL;
		bool stale = rs_now_us() - warden->room_found_us > ROOM_LASTS_US;

		if (warden->refusal.code == RS_OK && (stale || !renew(warden)) &&
		    !renew_with_fresh_room(warden))
			refuse(warden);
		rs_permit_issue(warden->permit);
	}
}

int rs_warden_prepare(struct rs_warden *warden, const struct rs_bound *bound,
		      const struct rs_image *image, size_t jobs, struct rs_error *err)
{
	struct rs_permit *permit = mmap(NULL, sizeof *permit, PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ends[2] = { -1, -1 };

	if (permit == MAP_FAILED)
		return rs_fail_memory(err);
	int paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);

	*warden = (struct rs_warden){ .permit = permit,
				      .bell = ends[1],
				      .bound = *bound,
				      .jobs = jobs,
				      .streaming_helps = !image->store &&
							 rs_memory_present_size(&image->memory) >
								 image->room / 4,
				      .ear = ends[0],
				      .statm = { -1, -1 } };
	if (image->room == 0)
		permit_growth(warden, rs_now_us(), FIRST_SLACK);
	return paired < 0 ? rs_fail_os(err, errno, "cannot make a socket for the analyser") : RS_OK;
}

void rs_warden_await(struct rs_warden *warden)
{
	char go;

	rs_close(&warden->ear);
	if (read(warden->bell, &go, 1) != 1)
		_exit(EXIT_FAILURE);
}

int rs_warden_start(struct rs_warden *warden, pid_t analyser, struct rs_image *image,
		    struct rs_error *err)
{
	rs_close(&warden->bell);
	warden->statm[0] = rs_proc_open(AT_FDCWD, 0, "/proc/%d/statm", analyser);
	warden->statm[1] = rs_proc_open(AT_FDCWD, 0, "/proc/self/statm");
	if (warden->statm[0] < 0 || warden->statm[1] < 0 ||
	    send(warden->ear, "", 1, MSG_NOSIGNAL) < 0)
		return rs_fail_os(err, errno, "cannot measure the analyser's memory");
	rs_image_free(image);
	int failure = pthread_create(&warden->thread, NULL, guard, warden);

	warden->started = failure == 0;
	return failure ? rs_fail_os(err, failure, "cannot watch the analyser's memory") : RS_OK;
}

void rs_warden_end(struct rs_warden *warden)
{
	if (!warden->permit)
		return;
	if (warden->started)
		pthread_join(warden->thread, NULL);
	rs_close(&warden->bell);
	rs_close(&warden->ear);
	rs_close(&warden->statm[0]);
	rs_close(&warden->statm[1]);
	munmap(warden->permit, sizeof *warden->permit);
	warden->permit = NULL;
}
