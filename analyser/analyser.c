#include "analyser/analyser.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "analyser/remote_source.h"
#include "daemon/open_files.h"
#include "daemon/sandbox.h"
#include "libscan/stacks.h"
#include "libscan/thread_lists.h"
#include "protocol/analyser_link.h"

/* The target is more urgent than our report on it, unless it is waiting for that. */
enum {
	NICENESS = 5
};

/* With the daemon's stderr, an analyser could forge lines of the log. A sanitizer reports there. */
#ifdef __SANITIZE_ADDRESS__
#define FIRST_CLOSED (STDERR_FILENO + 1)
#else
#define FIRST_CLOSED 0
#endif

/* The tracer's other descriptors would let us read the live target. */
static int keep_only_own_descriptors(const struct rs_analysis *analysis, int link,
				     struct rs_error *err)
{
	const struct rs_mapped_files *files = &analysis->subject.image->files;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges kept = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges others = { 0 };
	bool listed = true;

	for (size_t i = 0; listed && i < files->count + 2; i++) {
		uint64_t fd = (uint64_t)(i == 0   ? link
					 : i == 1 ? analysis->client->fd
						  : files->at[i - 2].fd);

		listed = rs_ranges_add(&kept, (struct rs_range){ fd, fd + 1 });
	}
	rs_ranges_normalise(&kept);
	if (!listed ||
	    !rs_ranges_add_outside(&others, (struct rs_range){ FIRST_CLOSED, INT32_MAX }, &kept))
		return rs_fail_memory(err);
	for (size_t i = 0; i < others.count; i++)
		if (close_range((unsigned)others.at[i].start, (unsigned)others.at[i].end - 1, 0) <
		    0)
			return rs_fail_os(err, errno,
					  "the analyser cannot close the tracer's descriptors");
	return RS_OK;
}

static int confine(const struct rs_analysis *analysis, int link, struct rs_error *err)
{
	pid_t tracer = getppid();

	signal(SIGXFSZ, SIG_IGN); /* so that it is an error like a full disk */
	if (keep_only_own_descriptors(analysis, link, err) < 0)
		return err->code;
	if (!analysis->held && getpriority(PRIO_PROCESS, 0) < NICENESS)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	if (rs_sandbox_drop_privileges(RS_ANALYSER, err) < 0)
		return err->code;
	/* Only now, since a change of user clears it. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != tracer)
		return rs_fail_os(err, errno, "the analyser cannot follow its tracer");
	return rs_sandbox_filter_calls(RS_ANALYSER, 0, err);
}

static int dispatch(struct rs_answer *answer, const struct rs_message *question)
{
	union {
		struct rootscan_threads_opts threads;
		struct rootscan_roots_opts roots;
		struct rootscan_leaks_opts leaks;
		struct rs_read_request read;
		struct rootscan_record_opts record;
		struct rootscan_heap_opts heap;
		struct rootscan_why_opts why;
		struct rootscan_gcinfo_opts gcinfo;
		uint8_t any[RS_MAX_BODY];
	} opts;

	if (rs_message_decode(question, question->type, &opts, &answer->err) < 0)
		return answer->err.code;
	switch (question->type) {
	case RS_MESSAGE_THREADS:
		return rs_answer_threads(answer, &opts.threads);
	case RS_MESSAGE_ROOTS:
		return opts.roots.flags & ROOTSCAN_ASK_PRECISE
			       ? rs_answer_precise_roots(answer, &opts.roots)
			       : rs_answer_roots(answer, &opts.roots);
	case RS_MESSAGE_LEAKS:
		return rs_answer_leaks(answer, &opts.leaks);
	case RS_MESSAGE_READ:
		return rs_answer_read(answer, opts.read.address, opts.read.size);
	case RS_MESSAGE_RECORD:
		return rs_answer_record(answer, &opts.record);
	case RS_MESSAGE_HEAP:
		return rs_answer_heap(answer, &opts.heap);
	case RS_MESSAGE_WHY:
		return rs_answer_why(answer, &opts.why);
	case RS_MESSAGE_GCINFO:
		return rs_answer_gcinfo(answer, &opts.gcinfo);
	default:
		return rs_fail(&answer->err, RS_EPROTOCOL, "message %u is no question",
			       question->type);
	}
}

static int conclude(struct rs_answer *answer, int status, struct rs_channel *link)
{
	/* The kernel drops a descriptor that we have no room for, and with it a module's names. */
	if (status == RS_OK)
		status = rs_open_files_need(link->fd, 1, &answer->err);
	if (rs_answer_end(answer, status) < 0)
		return answer->err.code;
	return rs_link_send(link, RS_LINK_DONE, &(struct rs_link_done){ status }, &answer->err);
}

static int answer_question(struct rs_analysis *analysis, struct rs_channel *link)
{
	struct rs_answer answer;
	struct rs_message question;

	rs_answer_begin(&answer, analysis);
	if (rs_channel_receive(link, RS_WAIT_FOREVER, &question, &answer.err) < 0)
		return answer.err.code;
	/* Fetching pages and files reuses the link's buffer, which the options would point into. */
	RS_AUTO_FREE void *kept = malloc(question.length);

	if (!kept)
		return conclude(&answer, rs_fail_memory(&answer.err), link);
	question.bytes = memcpy(kept, question.bytes, question.length);
	return conclude(&answer, dispatch(&answer, &question), link);
}

/* During a hold, what is missing can simply be had. One stack may lead to another. */
static int fetch_stacks(struct rs_subject *subject, struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges missing = { 0 };
	bool fetched = true;

	for (int round = 0; fetched && round < RS_STACKS_MAX; round++) {
		missing.count = 0;
		if (rs_stacks_missing(subject, &missing, err) < 0)
			return err->code;
		fetched = false;
		for (size_t i = 0; i < missing.count; i++)
			fetched |= rs_image_fetch(subject->image, missing.at[i]);
	}
	return RS_OK;
}

/* Gets the TCBs of threads that have ended or not begun, or else lists their pages. */
static int seek_absent_threads(struct rs_analysis *analysis, struct rs_ranges *missing,
			       struct rs_error *err)
{
	struct rs_image *image = analysis->subject.image;
	RS_CLEANUP(rs_listed_free) struct rs_listed absent = { 0 };

	if (analysis->some_threads || image->all_memory)
		return RS_OK;
	bool done = rs_list_absent_threads(image, analysis->held ? RS_REACH_FETCH : RS_REACH_PEEK,
					   &absent);

	for (size_t i = 0; done && absent.lacking && i < absent.wanted.count; i++)
		done = rs_ranges_add(missing, absent.wanted.at[i]);
	/* If there is another capture, this image is dropped with its note. */
	if (absent.lacking)
		rs_notes_gap(&image->notes, "memory-not-captured", 0, 0,
			     "the control block of a thread that has ended or not begun was not "
			     "captured, and may hold a root; try again, or raise --max-pause");
	return done ? RS_OK : rs_fail_memory(err);
}

static int release_hold(struct rs_analysis *analysis, struct rs_channel *link, struct rs_error *err)
{
	struct rs_link_release release = { 0 };
	struct rs_message reply;

	if (rs_link_send(link, RS_LINK_RELEASE, &release, err) < 0 ||
	    rs_channel_receive(link, RS_WAIT_FOREVER, &reply, err) < 0 ||
	    rs_link_decode(&reply, RS_LINK_RELEASE, &release, err) < 0)
		return err->code;
	analysis->held = false;
	analysis->capture.pause_us = release.pause_us;
	analysis->dotnet.may_retry &= release.time_left != 0;
	return RS_OK;
}

/* Lists the pages with which to begin a hold; none if this image will do. */
static int capture_precisely(struct rs_analysis *analysis, struct rs_channel *link,
			     struct rs_ranges *pages, struct rs_error *err)
{
	struct rs_subject *subject = &analysis->subject;

	if (analysis->dotnet.stage == RS_PRECISE_REHEARSAL)
		return rs_dotnet_rehearse(&analysis->dotnet, subject, pages, err);
	if (fetch_stacks(subject, err) < 0 ||
	    rs_dotnet_begin_roots(&analysis->dotnet, subject, err) < 0 ||
	    release_hold(analysis, link, err) < 0)
		return err->code;
	return rs_dotnet_plan_retry(&analysis->dotnet, pages, err);
}

static int answer_capture(struct rs_analysis *analysis, struct rs_channel *link, bool may_recapture)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges missing = { 0 };
	struct rs_answer answer;

	rs_answer_begin(&answer, analysis);
	int status = RS_OK;

	if (analysis->open)
		return conclude(&answer, rs_answer_open(&answer, analysis->open), link);
	if (analysis->dotnet.stage != RS_PRECISE_NOT_ASKED) {
		status = capture_precisely(analysis, link, &missing, &answer.err);
		answer.summary.pause_us = analysis->capture.pause_us;
	} else if (analysis->held) {
		status = fetch_stacks(&analysis->subject, &answer.err);
	}
	bool hold = missing.count > 0;

	if (status == RS_OK && !hold && analysis->dotnet.stage != RS_PRECISE_HOLD)
		status = seek_absent_threads(analysis, &missing, &answer.err);
	if (!hold && !may_recapture)
		return conclude(&answer, status, link);
	if (status == RS_OK && !hold)
		status = analysis->subject.image->all_memory
				 ? rs_analysis_read_heap(analysis, &answer.err)
				 : rs_stacks_missing(&analysis->subject, &missing, &answer.err);
	struct rs_link_recapture better = { missing.at, rs_min(missing.count, RS_LINK_MOST_RANGES),
					    analysis->heap.unsettled_at, hold };

	if (status < 0 || (better.range_count == 0 && better.unsettled_at == 0))
		return conclude(&answer, status, link);
	return rs_link_send(link, RS_LINK_RECAPTURE, &better, &answer.err);
}

int rs_analyser_serve(struct rs_analysis *analysis, int link_fd, bool may_recapture)
{
	struct rs_remote_source source;
	struct rs_channel link;
	struct rs_error err;

	if (rs_channel_open(&link, link_fd, &err) < 0)
		return EXIT_FAILURE;
	if (confine(analysis, link_fd, &err) < 0) {
		rs_channel_send_error(analysis->client, &err, &err);
		rs_link_send(&link, RS_LINK_DONE, &(struct rs_link_done){ err.code }, &err);
		return EXIT_FAILURE;
	}
	rs_remote_source_init(&source, &link);
	analysis->source = analysis->subject.image->source = &source.source;
	int status = answer_capture(analysis, &link, may_recapture);

	while (status == RS_OK)
		status = answer_question(analysis, &link);
	analysis->source = analysis->subject.image->source = NULL;
	return EXIT_SUCCESS;
}
