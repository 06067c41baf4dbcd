#include "daemon/renewal.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/open_files.h"
#include "daemon/analyser_process.h"
#include "libthread/files.h"
#include "libthread/summons.h"

enum {
	PLAIN_FLAGS = ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS | ROOTSCAN_CAPTURE_DEBUG_REGISTERS |
		      ROOTSCAN_CAPTURE_PRECISE | ROOTSCAN_CAPTURE_CALLS
};

bool rs_renewal_suits(const struct rs_capture_request *request)
{
	return request->hold && !(request->opts.flags & ~(uint64_t)PLAIN_FLAGS) &&
	       request->opts.snapshot != ROOTSCAN_SNAPSHOT_FORK;
}

bool rs_renewal_continues(const struct rs_session *session,
			  const struct rs_capture_request *request)
{
	/* A process keeps its PID until it ends, and an analyser at rest says nothing. */
	struct pollfd ended[] = { { .fd = session->target.pidfd, .events = POLLIN },
				  { .fd = session->link.fd, .events = POLLIN } };

	return session->renewal.repeat.room && session->analyser != 0 && !session->hold.begun &&
	       !session->draining && rs_renewal_suits(request) &&
	       request->pid == session->target.known_as &&
	       request->opts.max_memory == session->bound.most &&
	       poll(ended, RS_COUNT(ended), 0) == 0 && rs_space_lives(&session->space);
}

static bool append(struct rs_fingerprint *print, const void *bytes, size_t size)
{
	if (!rs_array_reserve(print, print->count + size))
		return false;
	memcpy(print->at + print->count, bytes, size);
	print->count += size;
	return true;
}

static bool append_mapping(struct rs_fingerprint *print, const struct rs_mapping *mapping)
{
	const uint64_t words[] = { mapping->range.start, mapping->range.end, mapping->access,
				   mapping->offset,      mapping->device,    mapping->inode };

	return append(print, words, sizeof words) &&
	       append(print, mapping->name, strlen(mapping->name) + 1);
}

/* While it is open, no other file gets its inode. But it may be written between two loads. */
static bool append_file(struct rs_fingerprint *print, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && append(print, &status.st_size, sizeof status.st_size) &&
	       append(print, &status.st_ctim, sizeof status.st_ctim);
}

/* Of all that an analyser's modules come from. Clears `*whole` if some code has no open file. */
static bool take_fingerprint(struct rs_fingerprint *print, const struct rs_image *image,
			     const struct rs_mapped_files *files, bool *whole)
{
	bool taken = append(print, image->auxv, sizeof image->auxv);

	for (size_t i = 0; taken && i < image->mappings.count; i++) {
		const struct rs_mapping *mapping = &image->mappings.at[i];
		bool has_file = rs_mapping_has_file(mapping);

		if ((mapping->access & RS_SHARED) ||
		    (!has_file && strcmp(mapping->name, "[vdso]") != 0))
			continue;
		bool known = !has_file || rs_mapped_files_find(files, mapping) >= 0;

		if (!known && !(mapping->access & RS_EXECUTE))
			continue;
		*whole &= known;
		taken = append_mapping(print, mapping);
	}
	for (size_t i = 0; taken && i < files->count; i++)
		taken = append_file(print, files->at[i].fd);
	return taken;
}

static bool has_same_code(const struct rs_renewal *renewal, const struct rs_image *image,
			  bool *whole)
{
	RS_AUTO_FREE struct rs_fingerprint now = { 0 };

	return take_fingerprint(&now, image, &renewal->files, whole) &&
	       now.count == renewal->code.count && memcmp(now.at, renewal->code.at, now.count) == 0;
}

/* Where the copy lies in the room; NULL if it does not fit. */
static void *share(struct rs_renewal *renewal, const void *items, size_t size)
{
	uint8_t *copy = rs_arena_take(&renewal->repeat.rest, size);

	return copy && size > 0 ? memcpy(copy, items, size) : copy;
}

#define SHARE(renewal, array) \
	((array)->at = share(renewal, (array)->at, (array)->count * sizeof *(array)->at))

/* Their names too, which lie in `text`. */
static bool share_mappings(struct rs_renewal *renewal, const struct rs_maps_text *text,
			   struct rs_mappings *mappings)
{
	const struct rs_mapping *ours = mappings->at;
	const char *names = share(renewal, text->at, text->count);

	if (!names || !SHARE(renewal, mappings))
		return false;
	for (size_t i = 0; i < mappings->count; i++)
		mappings->at[i].name = names + (ours[i].name - text->at);
	return true;
}

/* The bytes of the image lie in the room already. Gives where its threads do, or NULL. */
static struct rs_thread *send_image(struct rs_session *session, struct rs_handover handover,
				    const struct rs_image *image, bool same_modules)
{
	struct rs_renewal *renewal = &session->renewal;
	struct rs_threads threads = image->threads;
	struct rs_mappings mappings = image->mappings;
	struct rs_memory memory = image->memory;
	struct rs_error ignored;

	handover.image = (void *)rs_arena_take(&renewal->repeat.rest, sizeof *image);
	struct rs_link_renew renew = { (uintptr_t)share(renewal, &handover, sizeof handover),
				       same_modules };

	if (!handover.image || !renew.handover || !SHARE(renewal, &threads) ||
	    !share_mappings(renewal, &session->space.maps_text, &mappings) ||
	    !SHARE(renewal, &memory))
		return NULL;
	rs_image_assign(handover.image, image);
	handover.image->threads = threads;
	handover.image->mappings = mappings;
	handover.image->memory = memory;
	return rs_link_send(&session->link, RS_LINK_RENEW, &renew, &ignored) == RS_OK ? threads.at
										      : NULL;
}

void rs_renewal_offer(struct rs_session *session, struct rs_handover handover,
		      const struct rs_image *image)
{
	bool whole = true;

	session->renewal.offered = NULL;
	/* Once the analyser answers, nothing of ours may fail: the client would get two answers. */
	if (!rs_array_reserve(&session->readable, image->mappings.count) ||
	    !rs_array_reserve(&session->unchanging, image->mappings.count) ||
	    !has_same_code(&session->renewal, image, &whole))
		return;
	if (image->threads.count < RS_MANY_THREADS)
		rs_analyser_summon(session);
	session->link.send_timeout_ms = 0; /* an analyser that does not read is replaced */
	session->renewal.offered = send_image(session, handover, image, whole);
	session->link.send_timeout_ms = RS_WAIT_FOREVER;
}

/* While the analyser looks for the stacks: it needs no name before the first question. Without
 * memory for that, they stay nameless. */
static void name_threads(struct rs_session *session, struct rs_image *image)
{
	struct rs_thread *shared = session->renewal.offered;

	if (session->target.pid_depth == 0) /* or else the stop has, as it changed their ids */
		rs_roster_call(&session->renewal.repeat.roster, &session->target, &image->threads);
	for (size_t i = 0; shared && i < image->threads.count; i++)
		memcpy(shared[i].name, image->threads.at[i].name, sizeof shared[i].name);
}

int rs_renewal_hand_over(struct rs_session *session, struct rs_handover handover,
			 struct rs_image *image, struct rs_error *err)
{
	struct rs_renewal *renewal = &session->renewal;

	if (renewal->repeat.room) {
		name_threads(session, image);
		renewal->learning = renewal->offered != NULL;
		if (renewal->learning)
			return RS_OK;
		rs_analyser_end(session);
		rs_mapped_files_free(&renewal->files);
		rs_files_open(&session->space, image);
		if (rs_open_files_need(session->client.fd, RS_OPEN_FILES_OF_STEP, err) < 0)
			return err->code;
	} else if (!rs_repeat_open(&renewal->repeat, image)) {
		return rs_analyser_start(session, handover, image, err);
	}
	renewal->code.count = 0;
	if (!take_fingerprint(&renewal->code, image, &image->files, &(bool){ true }))
		renewal->code.count = 0; /* which matches none */
	renewal->files = image->files;
	image->files.borrowed = true;
	return rs_analyser_start(session, handover, image, err);
}

void rs_renewal_free(struct rs_renewal *renewal)
{
	rs_repeat_close(&renewal->repeat);
	rs_mapped_files_free(&renewal->files);
	rs_array_free(&renewal->code);
	renewal->learning = false;
}
