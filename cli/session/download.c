#include "cli/session/download.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/output/status.h"
#include "cli/session/debuginfod.h"
#include "cli/session/progress.h"

/* libdebuginfod's own default is three tries of 90 s for each file. */
#define DEFAULT_TIMEOUT_S "15"
#define TICK_US (200 * RS_MILLISECOND)
#define WORTH_A_LINE_US RS_SECOND
#define REST_US (600 * RS_SECOND)

static struct debuginfod debuginfod;

static struct download {
	struct rootscan_client *client;
	const char *what;
	const char *name;
	int abandon_fd;
	uint64_t began_us;
	uint64_t ticked_us;
	uint64_t connect_us; /* the longest wait for a first byte, or 0 */
	bool announced;
	int given_up; /* why, as an errno value */
} current;

/* A server that has failed would cost its timeout again for every file. */
static uint64_t resting_until_us;

bool download_wanted(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " ")];
}

static int on_progress(debuginfod_client *client, long done, long total)
{
	uint64_t now = rs_now_us();
	char phase[40];

	if (now - current.ticked_us < TICK_US)
		return 0;
	current.ticked_us = now;
	snprintf(phase, sizeof phase, "downloading %s", current.name);
	if (progress_wanted()) {
		progress_draw(&(struct rootscan_progress){ phase, (uint64_t)done,
							   total > 0 ? (uint64_t)total : 0 });
	} else if (!current.announced && now - current.began_us >= WORTH_A_LINE_US) {
		current.announced = true;
		fail(EXIT_DONE, "downloading %s%s from DEBUGINFOD_URLS", current.what,
		     current.name);
	}
	/* The library's timeout does not cover connecting. */
	if (!debuginfod.get_url(client) && current.connect_us > 0 &&
	    now - current.began_us > current.connect_us)
		current.given_up = ETIME;
	if (poll(&(struct pollfd){ .fd = current.abandon_fd, .events = POLLIN }, 1, 0) > 0 ||
	    rootscan_fetching(current.client) < 0)
		current.given_up = ECANCELED;
	return current.given_up;
}

const char *download_obstacle(void)
{
	if (debuginfod.client)
		return NULL;
	const char *obstacle = debuginfod_load(&debuginfod);

	if (obstacle)
		return obstacle;
	setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, DEFAULT_TIMEOUT_S, false);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
	debuginfod.client = must_get(debuginfod.begin());
	debuginfod.set_progressfn(debuginfod.client, on_progress);
	return NULL;
}

static int give_up(const char *reason, const char *fix)
{
	/* A URL may hold a password, so none is shown. */
	fail(EXIT_DONE, "cannot download %s%s: %s; going on without it; %s", current.what,
	     current.name, reason, fix);
	return -1;
}

/* The library has one error for a file that no server has and for a cache that it cannot make. */
static bool has_cache(void)
{
	static const char *const places[] = { DEBUGINFOD_CACHE_PATH_ENV_VAR, "XDG_CACHE_HOME",
					      "HOME" };

	for (size_t i = 0; i < RS_COUNT(places); i++) {
		const char *folder = getenv(places[i]);

		if (folder && *folder)
			return access(folder, F_OK) == 0;
	}
	return true;
}

int download_file(struct rootscan_client *client, const struct rootscan_wanted_file *file,
		  void *context)
{
	const char *slash = strrchr(file->path, '/');
	uint64_t now = rs_now_us();

	if (now < resting_until_us)
		return -1;
	current = (struct download){ .client = client,
				     .what = file->binary ? "" : "the debug file of ",
				     .name = slash ? slash + 1 : file->path,
				     .abandon_fd = *(const int *)context,
				     .began_us = now,
				     .ticked_us = now };
	const char *obstacle = download_obstacle();

	progress_erase();
	if (obstacle) {
		resting_until_us = UINT64_MAX;
		return give_up(obstacle, "unset DEBUGINFOD_URLS to silence this");
	}
	const char *given = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
	long timeout_s = given ? strtol(given, NULL, 10) : 0;

	/* Well after the library's, since it takes a download that we end for a missing file. */
	current.connect_us = timeout_s > 0 ? ((uint64_t)timeout_s + 5) * RS_SECOND : 0;
	int fd = (file->binary ? debuginfod.find_executable : debuginfod.find_debuginfo)(
		debuginfod.client, file->build_id, (int)file->build_id_size, NULL);
	int reason = current.given_up ? current.given_up : -fd;

	progress_erase();
	if (fd >= 0 || (reason == ENOENT && has_cache()) || reason == ECANCELED)
		return fd;
	if (reason == EFBIG)
		return give_up("it is too large", "raise DEBUGINFOD_MAXSIZE");
	resting_until_us = rs_now_us() + REST_US;
	if (reason == ETIME)
		return give_up("the server is too slow",
			       "raise DEBUGINFOD_TIMEOUT, or check DEBUGINFOD_URLS");
	return give_up(strerror(reason), "check DEBUGINFOD_URLS and DEBUGINFOD_CACHE_PATH");
}
