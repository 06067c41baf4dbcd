#include "analyser/analyser.h"

#include <string.h>

#include "analyser/analysis.h"
#include "base/leash.h"
#include "base/open_files.h"

#define CASE(message, function, body) \
	case message:                 \
		return function(answer, opts);

static int dispatch(struct rs_answer *answer, const struct rs_message *question)
{
	/* Fetching pages and files reuses the link's buffer, which the options would point into. */
	RS_AUTO_FREE void *bytes = malloc(question->length);
	RS_AUTO_FREE void *opts = malloc(RS_MAX_BODY);
	struct rs_message kept = *question;

	if (!bytes || !opts)
		return rs_fail_memory(&answer->err);
	kept.bytes = memcpy(bytes, question->bytes, question->length);
	if (rs_message_decode(&kept, kept.type, opts, &answer->err) < 0)
		return answer->err.code;
	switch (kept.type) {
		RS_QUESTIONS(CASE)
	default:
		return rs_fail(&answer->err, RS_EPROTOCOL, "message %u is no question", kept.type);
	}
}

static int conclude(struct rs_answer *answer, int status)
{
	const struct rs_handover *handover = answer->analysis->handover;
	struct rs_channel *link = handover->link;

	/* Only the tracer knows why, so it tells the client. */
	if (handover->child_memory >= 0 &&
	    rs_image_check_store(handover->image, &answer->err) < 0) {
		if (rs_channel_flush(handover->client, &answer->err) == RS_OK)
			rs_link_send(link, RS_LINK_LOST, &(struct rs_link_done){ 0 }, &answer->err);
		return answer->err.code;
	}
	/* The kernel drops a descriptor that we have no room for, and with it a module's names. */
	if (status == RS_OK)
		status = rs_open_files_need(link->fd, 1, &answer->err);
	if (rs_answer_end(answer, status) < 0)
		return answer->err.code;
	return rs_link_send(link, RS_LINK_DONE, &(struct rs_link_done){ status }, &answer->err);
}

static int renew(struct rs_answer *answer, const struct rs_message *message)
{
	int status = rs_analysis_renew(answer->analysis, message, &answer->err);

	if (status < 0)
		return status;
	rs_answer_begin(answer, answer->analysis);
	return rs_capture_judge(answer);
}

static int await_question(struct rs_channel *link, struct rs_message *question,
			  struct rs_error *err)
{
	rs_leash_rest(true);
	int status = rs_channel_receive(link, RS_WAIT_FOREVER, question, err);

	if (status == RS_OK)
		rs_leash_rest(false);
	return status;
}

void rs_analyser_serve(const struct rs_handover *handover)
{
	struct rs_analysis analysis = { .subject = { .image = handover->image,
						     .jobs = handover->jobs },
					.handover = handover,
					.capture = handover->summary,
					.progress = handover->progress,
					.jobs = handover->jobs,
					.source = rs_remote_source(handover->link),
					.held = handover->held,
					.some_threads = handover->some_threads };
	struct rs_answer answer;
	struct rs_message question;

	analysis.source.may_download = !handover->held;
	handover->image->source = &analysis.source;
	rs_answer_begin(&answer, &analysis);
	int status = handover->open ? rs_answer_open(&answer, handover->open)
				    : rs_capture_judge(&answer);

	if (status != RS_ASKED_FOR_ANOTHER)
		status = conclude(&answer, status);
	while (status >= 0 && await_question(handover->link, &question, &answer.err) == RS_OK) {
		rs_answer_begin(&answer, &analysis);
		status = conclude(&answer, question.type == RS_LINK_RENEW
						   ? renew(&answer, &question)
						   : dispatch(&answer, &question));
	}
	handover->image->source = NULL;
}
