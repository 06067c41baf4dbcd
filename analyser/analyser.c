#include "analyser/analyser.h"

#include <string.h>

#include "analyser/analysis.h"
#include "analyser/recapture.h"
#include "analyser/remote_source.h"
#include "base/open_files.h"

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

static int conclude(struct rs_answer *answer, int status)
{
	struct rs_channel *link = answer->analysis->handover->link;

	/* The kernel drops a descriptor that we have no room for, and with it a module's names. */
	if (status == RS_OK)
		status = rs_open_files_need(link->fd, 1, &answer->err);
	if (rs_answer_end(answer, status) < 0)
		return answer->err.code;
	return rs_link_send(link, RS_LINK_DONE, &(struct rs_link_done){ status }, &answer->err);
}

static int answer_question(struct rs_analysis *analysis)
{
	struct rs_answer answer;
	struct rs_message question;

	rs_answer_begin(&answer, analysis);
	if (rs_channel_receive(analysis->handover->link, RS_WAIT_FOREVER, &question, &answer.err) <
	    0)
		return answer.err.code;
	/* Fetching pages and files reuses the link's buffer, which the options would point into. */
	RS_AUTO_FREE void *kept = malloc(question.length);

	if (!kept)
		return conclude(&answer, rs_fail_memory(&answer.err));
	question.bytes = memcpy(kept, question.bytes, question.length);
	return conclude(&answer, dispatch(&answer, &question));
}

/* Answers the request that made the image, unless a better one is asked for instead. */
static int answer_handover(struct rs_analysis *analysis)
{
	const struct rootscan_open_opts *open = analysis->handover->open;
	struct rs_answer answer;

	rs_answer_begin(&answer, analysis);
	int status = open ? rs_answer_open(&answer, open) : rs_capture_judge(&answer);

	return status == RS_ASKED_FOR_ANOTHER ? status : conclude(&answer, status);
}

void rs_analyser_serve(const struct rs_handover *handover)
{
	struct rs_remote_source remote;
	struct rs_analysis analysis = { .subject.image = handover->image,
					.handover = handover,
					.capture = handover->summary,
					.progress = handover->progress,
					.jobs = handover->jobs,
					.source = &remote.source,
					.held = handover->held,
					.some_threads = handover->some_threads };

	rs_remote_source_init(&remote, handover->link);
	handover->image->source = analysis.source;
	int status = answer_handover(&analysis);

	while (status >= 0)
		status = answer_question(&analysis);
	handover->image->source = NULL;
}
