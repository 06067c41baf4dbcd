#include "analyser/analysis.h"

#include <inttypes.h>
#include <stdio.h>

void rs_answer_begin(struct rs_answer *answer, struct rs_analysis *analysis)
{
	const struct rs_image *image = analysis->subject.image;

	answer->analysis = analysis;
	answer->notes.count = image->notes.count;
	answer->notes.dropped = image->notes.dropped;
	answer->notes.incomplete = image->notes.incomplete;
	memcpy(answer->notes.at, image->notes.at, image->notes.count * sizeof *image->notes.at);
	answer->summary = analysis->capture;
	answer->summary.captured_at_us = image->captured_at_us;
	answer->summary.resident_bytes =
		image->residence.anonymous + image->residence.files + image->residence.shared;
}

int rs_answer_put(struct rs_answer *answer, enum rootscan_record_type type, const void *body)
{
	/* What follows the loss of a store would be made of zeroes. */
	if (rs_image_check_store(answer->analysis->subject.image, &answer->err) < 0)
		return answer->err.code;
	return rs_channel_put(answer->analysis->handover->client, type, body, &answer->err);
}

int rs_answer_get_file(struct rs_answer *answer, enum rs_need_kind kind)
{
	struct rs_image_source *client = &answer->analysis->source;
	struct rs_found_file found;
	int fd = client->open(client, &(struct rs_need_file){ .kind = kind }, &found);

	return fd >= 0 ? fd
		       : rs_fail(&answer->err, RS_EPROTOCOL,
				 "the client sent no file; see docs/reference/protocol.md");
}

int rs_check_range_order(const struct rootscan_range *ranges, size_t count, struct rs_error *err)
{
	for (size_t i = 0; i < count; i++)
		if (ranges[i].start > ranges[i].end)
			return rs_fail(err, RS_EINVAL,
				       "the range 0x%" PRIx64 "-0x%" PRIx64
				       " ends before it starts; swap its ends",
				       ranges[i].start, ranges[i].end);
	return RS_OK;
}

static int put_notes(struct rs_answer *answer)
{
	const struct rs_notes *notes = &answer->notes;
	char more[64];

	for (size_t i = 0; i < notes->count; i++) {
		const struct rs_note *note = &notes->at[i];
		struct rootscan_note record = { .code = note->code,
						.message = note->message,
						.incomplete = note->gap,
						.tid = note->tid,
						.address = note->address };

		if (rs_answer_put(answer, ROOTSCAN_RECORD_NOTE, &record) < 0)
			return answer->err.code;
	}
	if (notes->dropped == 0)
		return RS_OK;
	snprintf(more, sizeof more, "%zu more notes like these were left out", notes->dropped);
	return rs_answer_put(answer, ROOTSCAN_RECORD_NOTE,
			     &(struct rootscan_note){ .code = "more-notes",
						      .incomplete = notes->incomplete,
						      .message = more });
}

int rs_answer_end(struct rs_answer *answer, int status)
{
	struct rs_channel *client = answer->analysis->handover->client;

	if (answer->analysis->subject.modules)
		rs_modules_note_files(answer->analysis->subject.modules, &answer->notes);
	if (rs_image_check_store(answer->analysis->subject.image, &answer->err) < 0 || status < 0 ||
	    put_notes(answer) < 0)
		return rs_channel_send_error(client, &answer->err, &answer->err);
	answer->summary.complete = !answer->notes.incomplete;
	return rs_channel_send(client, ROOTSCAN_RECORD_SUMMARY, &answer->summary, -1, &answer->err);
}
