/* When an image will do, and when to ask the tracer for another capture. */
#include <poll.h>

#include "analyser/analysis.h"
#include "base/clock.h"
#include "libheap/runtimes/calls.h"
#include "libscan/stacks.h"
#include "libscan/thread_lists.h"

enum {
	MOST_CAPTURES_OF_STACKS = 4,
	MOST_CAPTURES_OF_HEAP = 24,
	MOST_ALIKE = 3, /* a heap that stays unsettled at one address is corrupt */
	MOST_PRECISE_HOLDS = 4,
	LONGEST_RESPITE_MS = 100,
	MOST_CAPTURES_FOR_CALLS = 2 /* the second is a hold, as are any that follow it */
};

#define LONGEST_FETCH_OF_CALLS (50 * RS_MILLISECOND)
/* A hold fails at the pause limit, and lasts while an analyser waits for its turn on a CPU. */
#define LEAST_LEASE_FOR_CALLS (10 * LONGEST_FETCH_OF_CALLS)

/* Of the request's earlier captures. Each had an analyser of its own, so it travels as the memo. */
union history {
	struct {
		uint16_t captures;
		uint16_t holds;        /* that were asked for */
		uint16_t for_calls;    /* of the captures */
		uint16_t alike;        /* how many in a row were unsettled at one address */
		uint64_t unsettled_at; /* in the last capture, as struct rs_heap has it */
		struct rs_interpreter_site interpreter;
	};
	struct rs_memo memo;
};

_Static_assert(sizeof(union history) == sizeof(struct rs_memo), "the memo holds all of it");

struct next_capture {
	union history history;
	struct rs_ranges wanted; /* pages to copy in addition */
};

static int ask_for_another(struct rs_answer *answer, struct next_capture *next, bool hold)
{
	struct rs_link_recapture request = { .ranges = next->wanted.at,
					     .range_count = rs_min(next->wanted.count,
								   RS_LINK_MOST_RANGES),
					     .memo = &next->history.memo,
					     .memo_count = 1,
					     .hold = hold };

	next->history.captures++;
	next->history.holds += hold;
	if (rs_link_send(answer->analysis->handover->link, RS_LINK_RECAPTURE, &request,
			 &answer->err) < 0)
		return answer->err.code;
	return RS_ASKED_FOR_ANOTHER;
}

/* During a hold, what is missing can simply be had. One stack may lead to another. */
static int fetch_stacks(struct rs_analysis *analysis, struct rs_error *err)
{
	struct rs_subject *subject = &analysis->subject;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges missing = { 0 };
	bool fetched = true;

	for (int round = 0; fetched && round < RS_STACKS_MAX; round++) {
		missing.count = 0;
		if (rs_stacks_missing(subject, &missing, &analysis->stacks, err) < 0)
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

/* Another capture may have the stacks that this one lacks, or find the allocator at rest. */
static int judge_plain(struct rs_answer *answer, struct next_capture *next)
{
	struct rs_analysis *analysis = answer->analysis;
	const struct rs_handover *handover = analysis->handover;
	union history *history = &next->history;
	bool all_memory = handover->image->all_memory;
	unsigned most = all_memory ? MOST_CAPTURES_OF_HEAP : MOST_CAPTURES_OF_STACKS;
	struct rs_error *err = &answer->err;

	if ((analysis->held && fetch_stacks(analysis, err) < 0) ||
	    seek_absent_threads(analysis, &next->wanted, err) < 0)
		return err->code;
	/* The pause limit is on all stops together, so another must be likely to fit in the rest.
	 */
	if (!handover->may_recapture || history->captures + 1U >= most ||
	    history->alike >= MOST_ALIKE || handover->pause_left_us <= 2 * handover->paused_us)
		return RS_OK;
	if ((all_memory ? rs_analysis_read_heap(analysis, err)
			: rs_stacks_missing(&analysis->subject, &next->wanted, &analysis->stacks,
					    err)) < 0)
		return err->code;
	uint64_t unsettled_at = analysis->heap.unsettled_at;

	if (next->wanted.count == 0 && unsettled_at == 0)
		return RS_OK;
	if (unsettled_at == 0 || unsettled_at != history->unsettled_at)
		history->alike = 0;
	history->alike++;
	history->unsettled_at = unsettled_at;
	return ask_for_another(answer, next, history->for_calls == MOST_CAPTURES_FOR_CALLS);
}

/* Ends our own hold, and gives the time that is left for further stops. */
static int release(struct rs_answer *answer, uint64_t *pause_left_us)
{
	struct rs_analysis *analysis = answer->analysis;
	struct rs_channel *link = analysis->handover->link;
	struct rs_link_release body = { 0 };
	struct rs_message reply;

	if (rs_link_send(link, RS_LINK_RELEASE, &body, &answer->err) < 0 ||
	    rs_channel_receive(link, RS_WAIT_FOREVER, &reply, &answer->err) < 0 ||
	    rs_link_decode(&reply, RS_LINK_RELEASE, &body, &answer->err) < 0)
		return answer->err.code;
	analysis->held = false;
	analysis->source.may_download = true;
	answer->summary.pause_us = analysis->capture.pause_us = body.pause_us;
	*pause_left_us = body.pause_left_us;
	return RS_OK;
}

/* An interpreter's frames lie outside the stacks. We learn where from the process as it runs on,
 * and another capture has them if its threads stayed where they were. If not, it takes a hold. */
static int judge_calls(struct rs_answer *answer, struct next_capture *next)
{
	const struct rs_handover *handover = answer->analysis->handover;
	RS_CLEANUP(rs_probe_free)
	struct rs_probe probe = { .subject = &answer->analysis->subject, .reach = RS_REACH_PEEK };
	RS_CLEANUP(rs_calls_free) struct rs_calls calls = { 0 };
	union history *history = &next->history;
	bool hold = history->for_calls > 0;
	int status = judge_plain(answer, next);

	if (status != RS_OK || !(handover->may_hold_for & ROOTSCAN_CAPTURE_CALLS) ||
	    !handover->may_recapture || history->for_calls >= MOST_CAPTURES_FOR_CALLS ||
	    handover->pause_left_us <= 4 * handover->paused_us + (hold ? LEAST_LEASE_FOR_CALLS : 0))
		return status;
	if (rs_interpreter_find(&probe, &history->interpreter))
		rs_calls_list(&probe, &history->interpreter, &calls);
	if (probe.failed)
		return rs_fail_memory(&answer->err);
	if (!probe.lacking || history->interpreter.version == 0)
		return RS_OK;
	rs_ranges_normalise(&probe.pages);
	for (size_t i = 0; i < probe.pages.count; i++)
		if (!rs_ranges_add(&next->wanted, probe.pages.at[i]))
			return rs_fail_memory(&answer->err);
	history->for_calls++;
	return ask_for_another(answer, next, hold);
}

/* Walking the calls adds their pages to the image. All else waits until the process runs. */
static int fetch_calls(struct rs_answer *answer, struct next_capture *next)
{
	RS_CLEANUP(rs_probe_free)
	struct rs_probe probe = { .subject = &answer->analysis->subject,
				  .reach = RS_REACH_FETCH,
				  .deadline_us = rs_now_us() + LONGEST_FETCH_OF_CALLS };
	RS_CLEANUP(rs_calls_free) struct rs_calls calls = { 0 };
	uint64_t pause_left_us;

	rs_calls_list(&probe, &next->history.interpreter, &calls);
	if (seek_absent_threads(answer->analysis, &next->wanted, &answer->err) < 0 ||
	    release(answer, &pause_left_us) < 0)
		return answer->err.code;
	return judge_plain(answer, next);
}

/* Precise roots take two stops or more. After the first the process runs on, and we learn which
 * pages the walk reads. */
static int rehearse(struct rs_answer *answer, struct next_capture *next)
{
	struct rs_analysis *analysis = answer->analysis;

	if (rs_dotnet_rehearse(&analysis->dotnet, &analysis->subject, &next->wanted, &answer->err) <
	    0)
		return answer->err.code;
	return next->wanted.count > 0 ? ask_for_another(answer, next, true)
				      : judge_calls(answer, next);
}

/* The later stops copy those pages, and the rest can be had until we release the process. */
static int judge_hold(struct rs_answer *answer, struct next_capture *next)
{
	struct rs_analysis *analysis = answer->analysis;
	const struct rs_handover *handover = analysis->handover;
	struct rs_error *err = &answer->err;
	uint64_t pause_left_us = 0;

	if (fetch_stacks(analysis, err) < 0 ||
	    rs_dotnet_begin_roots(&analysis->dotnet, &analysis->subject, err) < 0 ||
	    release(answer, &pause_left_us) < 0)
		return err->code;
	uint64_t pause_us = analysis->capture.pause_us;
	uint64_t held_us =
		handover->paused_us + pause_us - rs_min(pause_us, handover->summary.pause_us);

	if (!handover->may_recapture || next->history.holds >= MOST_PRECISE_HOLDS ||
	    pause_left_us <= 3 * held_us)
		return RS_OK;
	if (rs_dotnet_plan_retry(&analysis->dotnet, &next->wanted, err) < 0)
		return err->code;
	if (next->wanted.count == 0)
		return RS_OK;
	/* The process gets more time than it lost, and a collection time to end. */
	poll(NULL, 0,
	     (int)rs_min((held_us / RS_MILLISECOND + 1) << next->history.holds,
			 LONGEST_RESPITE_MS));
	return ask_for_another(answer, next, true);
}

int rs_capture_judge(struct rs_answer *answer)
{
	const struct rs_handover *handover = answer->analysis->handover;
	struct next_capture next = { .history.memo = handover->memo };
	bool precise =
		(handover->may_hold_for & ROOTSCAN_CAPTURE_PRECISE) && !next.history.for_calls;
	int status;

	if (handover->wants_probes)
		status = rs_capture_ask_for_probes(answer);
	else if (handover->sampled)
		status = rs_capture_note_unwatched(answer);
	else if (handover->held && handover->may_hold_for)
		status = precise ? judge_hold(answer, &next) : fetch_calls(answer, &next);
	else
		status = precise ? rehearse(answer, &next) : judge_calls(answer, &next);
	rs_ranges_free(&next.wanted);
	return status;
}
